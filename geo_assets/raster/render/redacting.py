"""Pixelate or fill the redacted part of a top-zoom tile.

Every lower zoom and every output is made from these pixels, so none of them holds more detail.
"""

import math
from typing import NamedTuple

import numpy as np
from affine import Affine
from rasterio.features import geometry_mask
from shapely.geometry.base import BaseGeometry

from geo_assets.core.colours import parse_colour
from geo_assets.core.errors import ProjectError
from geo_assets.core.geometry.scale import ground_scales
from geo_assets.core.grid import Grid, Tile
from geo_assets.core.keys import sha256
from geo_assets.core.redaction import Redaction
from geo_assets.core.styles import AnyStyle, Classes, Hillshade, Rgb
from geo_assets.raster.render.downsample import reducer_for
from geo_assets.raster.render.mosaic import Mosaic
from geo_assets.raster.render.pixels import Image, Mask, Pixels


class TileRedaction(NamedTuple):
    """What is redacted in one tile."""

    area: BaseGeometry
    """The area in the grid's CRS, with the margin into which resampling spreads its detail."""
    method: Redaction

    def digest(self) -> bytes:
        return sha256(self.area.wkb + self.method.model_dump_json().encode())


def square_side(grid: Grid, tile: Tile, method: Redaction) -> int:
    """Return the side of the squares in pixels. It is a power of two, so that they fit in tiles.

    Raises:
        ProjectError: If a square would be larger than the tile.
    """
    west, south, east, north = grid.bounds(tile)
    scales = ground_scales(grid.crs, np.array([west, east]), np.array([south, north]))
    metres = float(scales.min()) * grid.pixel_size(tile.z)
    side = 1 << max(math.ceil(math.log2(method.size / metres)), 1)
    if side > grid.tile_size and method.mode == "pixelate":
        raise ProjectError(
            f"redact.size = {method.size:g} is more than the {metres * grid.tile_size:,.0f} m of "
            f'tile {tile}.\nGive a smaller size, or set mode = "fill".'
        )
    return min(side, grid.tile_size)


def redact(
    mosaic: Mosaic, grid: Grid, tile: Tile, redaction: TileRedaction, style: AnyStyle
) -> Mosaic:
    """Replace each pixel that the area touches. Its transparency is coarsened too."""
    west, _, _, north = grid.bounds(tile)
    pixel, size = grid.pixel_size(tile.z), grid.tile_size
    transform = Affine(pixel, 0, west, 0, -pixel, north)
    inside = geometry_mask([redaction.area], (size, size), transform, all_touched=True, invert=True)
    side, coarse = square_side(grid, tile, redaction.method), mosaic.pixels
    for _ in range(side.bit_length() - 1):
        coarse = reducer_for(style)(coarse)

    def enlarged(image: Image) -> Image:
        return image.repeat(side, axis=0).repeat(side, axis=1)

    def coarsened(mask: Mask) -> Mask:
        squares = mask.reshape(size // side, side, size // side, side).any(axis=(1, 3))
        return np.where(inside, enlarged(np.asarray(squares)), mask)

    values, alpha = mosaic.pixels.values, mosaic.pixels.alpha
    if alpha is not None:
        alpha = np.where(inside, coarsened(alpha > 0) * np.uint8(255), alpha)
    is_fill = redaction.method.mode == "fill"
    cover = _fill(redaction.method, style, values) if is_fill else enlarged(coarse.values)
    values = np.where((inside if alpha is None else inside & (alpha > 0))[..., None], cover, values)
    masks = {
        scene: None if mask is None else coarsened(mask)
        for scene, mask in mosaic.contributions.items()
    }
    return Mosaic(
        Pixels(values) if alpha is None else Pixels.of(values, alpha), masks, mosaic.weights
    )


def _fill(method: Redaction, style: AnyStyle, like: Image) -> Image:
    """Return the values of one pixel that the style draws as the fill."""
    colour = np.array(parse_colour(method.colour))
    match style:
        case Classes():
            values = np.append(colour[:3], 255)
        case Rgb():
            low, high = np.array(style.stretch or [[0, 255]]).T
            values = low + (high - low) * (colour[:3] / 255) ** style.gamma
        case Hillshade():
            values = np.array([0, 0, method.value])
        case _:
            values = np.array([method.value])
    return np.asarray(np.rint(values) if like.dtype == np.uint8 else values, like.dtype)
