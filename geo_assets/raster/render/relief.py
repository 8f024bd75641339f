"""Compute hillshades. Slopes are measured at the top zoom, and are lit at every zoom."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray
from pyproj import Geod, Transformer

from geo_assets.core.styles import AnyStyle, Hillshade, Terrain
from geo_assets.raster.render.mosaic import Mosaic
from geo_assets.raster.render.pixels import Floats, Mask, Pixels
from geo_assets.raster.render.placement import Canvas

_HALO = 1
_EARTH = Geod(ellps="WGS84")
_LATTICE = np.linspace(0, 1, 17)
_DIRECTIONS = (225, 270, 315, 360)
_INNER = np.s_[_HALO:-_HALO, _HALO:-_HALO]


def is_elevation(style: AnyStyle) -> bool:
    """Return whether a style treats the values as heights, which need exact warps and seams."""
    return isinstance(style, Hillshade | Terrain)


def halo_of(style: AnyStyle) -> int:
    """Return how many pixels beyond each side of a tile are needed to measure its slopes."""
    return _HALO if isinstance(style, Hillshade) else 0


def with_slopes(heights: Mosaic, canvas: Canvas, to_lonlat: Transformer) -> Mosaic | None:
    """Remove the halo, and return three channels: the slope rightwards, the slope upwards, height.

    Slopes are measured per metre of ground, so they are equally bright at every latitude and zoom.
    """
    height, alpha = heights.pixels.values[..., 0], heights.pixels.alpha
    valid = np.ones(height.shape, np.bool_) if alpha is None else alpha > 0
    across, down = _metres_per_pixel(canvas, to_lonlat)
    right, up = _rise(height, valid) / across, -_rise(height.T, valid.T).T / down
    values = np.dstack([right, up, height[_INNER]]).astype(np.float32)
    if alpha is None and next(iter(heights.contributions.values())) is None:
        return Mosaic(Pixels(values), heights.contributions)
    contributions = {
        scene: _spread(mask) for scene, mask in heights.contributions.items() if mask is not None
    }
    weights = heights.weights and {scene: plane[_INNER] for scene, plane in heights.weights.items()}
    pixels = Pixels(values, None if alpha is None else alpha[_INNER])
    return Mosaic(pixels, contributions, weights).masked(valid[_INNER])


def shade(slopes: Floats, style: Hillshade) -> Floats:
    """Return the brightness, which is 1 for ground that faces the light and 0 in shadow."""
    right, up = (slopes[..., channel] * np.float32(style.exaggeration) for channel in (0, 1))
    steepness = right * right + up * up
    overhead, aslant = np.sin(np.radians(style.altitude)), np.cos(np.radians(style.altitude))

    def rise_towards(azimuth: float) -> Floats:
        angle = np.radians(azimuth)
        return right * np.float32(np.sin(angle)) + up * np.float32(np.cos(angle))

    def lit(rise: Floats) -> Floats:
        return np.maximum(np.float32(overhead) - np.float32(aslant) * rise, 0)

    if style.multidirectional:  # Each light is weighted by the slope in its direction.
        rises = np.array([*map(rise_towards, _DIRECTIONS)])
        weights = rises * rises + np.float32(1e-12)
        light = (weights * lit(rises)).sum(axis=0) / weights.sum(axis=0)
    else:
        light = lit(rise_towards(style.azimuth))
    return np.asarray(light / np.sqrt(1 + steepness), np.float32)


def _rise(height: Floats, valid: Mask) -> Floats:
    """Return the rise per pixel to the right, using Horn's weights on the valid pairs of pixels."""
    pairs = (valid[:, 1:] & valid[:, :-1]).astype(np.float32)

    def total(image: Floats) -> Floats:
        both = image[:, 1:] + image[:, :-1]
        return np.asarray(both[:-2] + 2 * both[1:-1] + both[2:])

    return np.asarray(total(np.diff(height) * pairs) / np.maximum(total(pairs), 1))


def _spread(mask: Mask) -> Mask:
    """Grow a mask by one pixel, as far as a height affects slopes, and remove the halo."""
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8))[_INNER] > 0)


def _metres_per_pixel(canvas: Canvas, to_lonlat: Transformer) -> list[NDArray[np.float64]]:
    """Return the width and the height on the ground of each pixel inside the halo."""
    size = canvas.size - 2 * _HALO
    columns, rows = np.meshgrid(*[_HALO + 0.5 + (size - 1) * _LATTICE] * 2)
    sides = []
    for x, y in ((0.25, 0), (0, 0.25)):
        start, end = (
            to_lonlat.transform(*canvas.points(columns + way * x, rows + way * y))
            for way in (-1, 1)
        )
        metres = 2 * _EARTH.inv(*start, *end)[2]
        known = metres > 0  # A corner of a tile may lie off the Earth.
        metres[~known] = np.median(metres[known]) if known.any() else canvas.pixel_size
        sides.append(_between(size) @ metres @ _between(size).T)
    return sides


@cache
def _between(size: int) -> NDArray[np.float64]:
    """Return the weights that interpolate the lattice at each pixel."""
    positions = np.linspace(0, 1, size)
    return np.column_stack(
        [np.interp(positions, _LATTICE, basis) for basis in np.eye(len(_LATTICE))]
    )
