"""Work out which part of a scene a tile needs, and where each of the tile's pixels falls in it.

A lattice of points over the tile is projected into the scene. The pixels between them are placed by
an affine map if that is accurate enough, or else by a polynomial. If neither is, as near a pole,
every pixel is projected. The result depends only on the tile and the scene.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from geo_assets.core.grid import Bounds, Grid, Tile
from geo_assets.core.keys import Resampling
from geo_assets.raster.render.pixels import Mask
from geo_assets.raster.render.warp import Matrix, Shift, Warp
from geo_assets.raster.render.window import Window

KERNEL_RADIUS: dict[Resampling, float] = {"nearest": 0.25, "bilinear": 1, "cubic": 2}
"""How far a sample reaches, in the larger of a source pixel and a tile pixel."""

_LATTICE = np.linspace(0, 1, 9)
_DEGREE = 6
_AFFINE_ERROR = 1 / 16
"""The error allowed at the lattice, in tile pixels. It keeps the error elsewhere under 1/8."""
_POLYNOMIAL_ERROR = 1 / 64
_PRECISE_ERROR = 1e-4
_MAX_WINDOW = 4.7
"""The longest side of a window, in tiles. A larger one is reduced while it is read."""
_NOWHERE = -1e5

_BASIS = np.array([np.tile(_LATTICE, 9), np.repeat(_LATTICE, 9), np.ones(81)])
_AFFINE_FIT = np.linalg.pinv(_BASIS)


@dataclass(frozen=True, slots=True)
class Frame:
    """Describes where a scene's pixels lie on the grid."""

    pixels: Window
    locate: Callable[[Matrix, Matrix], Matrix]
    """Maps x and y on the grid to the scene's columns and rows, which are NaN outside its CRS."""
    lap: tuple[float, float] | None
    """The shift in columns and rows for one turn round the world, if the CRS wraps."""
    bounds: Bounds
    """The bounds of the scene's footprint and margin, in the grid's CRS."""


class Canvas(NamedTuple):
    """The square of pixels that is rendered for a tile, including any border around it."""

    left: float
    top: float
    pixel_size: float
    size: int

    @classmethod
    def of(cls, tile: Tile, grid: Grid, halo: int = 0) -> "Canvas":
        left, _, _, top = grid.bounds(tile)
        pixel = grid.pixel_size(tile.z)
        return cls(left - halo * pixel, top + halo * pixel, pixel, grid.tile_size + 2 * halo)

    def points(self, columns: Matrix, rows: Matrix) -> tuple[Matrix, Matrix]:
        return self.left + columns * self.pixel_size, self.top - rows * self.pixel_size


@dataclass(frozen=True, slots=True)
class Placement:
    """Describes how one window of a scene maps onto a canvas."""

    window: Window
    """The pixels to read. It may extend past the scene's edge, where the weights are 0."""
    factors: tuple[int, int]
    """How many columns and rows of the window are merged into one pixel before the warp."""
    scale: float
    """The number of scene pixels per canvas pixel, along a diagonal."""
    whole: bool
    """Whether all of the canvas is known to fall in the window."""
    size: int
    """The side of the canvas in pixels."""
    warp: Callable[[], Warp]
    """Creates the warp. This is deferred, because it may hold a position for every pixel."""


class _Fit(NamedTuple):
    points: Matrix
    """Positions in the scene, of the shape (2, n), whose bounds contain every needed pixel."""
    reduction: Matrix
    whole: bool
    mapping: Callable[[], Matrix]
    """Returns the mapping for a `Warp`, relative to the whole scene instead of a window."""


def place(
    frame: Frame, canvas: Canvas, resampling: Resampling, *, precise: bool = False
) -> Iterator[Placement]:
    """Yield the placements of a scene on a canvas.

    There is usually one. There is none if the scene is out of reach, and more than one where a
    scene meets itself at the antimeridian.
    """
    fit = _fit_lattice(frame, canvas, precise) or _fit_pixels(frame, canvas)
    if fit is None:
        return
    reduction = fit.reduction.tolist()
    axes = [_Axis.of(*each, resampling) for each in zip(frame.pixels[2:], reduction, strict=True)]
    for laps in (0, -1, 1) if frame.lap else (0,):
        points, offset = fit.points, (0.0, 0.0)
        if laps and frame.lap:
            offset = laps * frame.lap[0], laps * frame.lap[1]
            points = points + np.array(offset)[:, None]
        if not fit.whole:
            near = [axis.is_near(along) for axis, along in zip(axes, points, strict=True)]
            if not (points := points[:, near[0] & near[1]]).size:
                continue
        ends = zip(axes, points.min(axis=1).tolist(), points.max(axis=1).tolist(), strict=True)
        columns, rows = (axis.span(first, last, canvas.size) for axis, first, last in ends)
        if columns and rows:
            window = Window(columns.start, rows.start, columns.stop, rows.stop)
            shift, factors = (
                (offset[0] - window.left, offset[1] - window.top),
                (columns.step, rows.step),
            )
            warp = partial(_warp, fit.mapping, shift, factors, reduction, canvas.size)
            yield Placement(window, factors, math.hypot(*reduction), fit.whole, canvas.size, warp)


class _Axis(NamedTuple):
    """The columns or the rows of a scene. Plain numbers are far quicker here than small arrays."""

    extent: int
    least_factor: int
    pad: int

    @classmethod
    def of(cls, extent: int, reduction: float, resampling: Resampling) -> "_Axis":
        least, reach = 1, 0
        if resampling != "nearest":
            # Box averaging does most of a large reduction, and leaves 2 to 4 to the kernel.
            least = max(int(reduction // 2), 1)
            reach = math.ceil(KERNEL_RADIUS[resampling] * reduction / least)
        return cls(extent, least, max((reach + 2) * least, math.ceil(reduction / 4) + 2))

    def is_near(self, positions: Matrix) -> Mask:
        return (-self.pad < positions) & (positions < self.extent + self.pad)

    def span(self, first: float, last: float, size: int) -> range | None:
        """Return the pixels to read for these positions, in steps of the factor to reduce by."""
        low = max(math.floor(first), -self.pad) - self.pad
        high = min(math.ceil(last), self.extent + self.pad) + self.pad
        if low >= self.extent or high <= 0:
            return None
        factor = max(math.ceil((high - low) / (_MAX_WINDOW * size)), self.least_factor)
        return range(low // factor * factor, -(-high // factor) * factor, factor)


def _warp(
    whole: Callable[[], Matrix],
    offset: Shift,
    factors: tuple[int, int],
    reduction: list[float],
    size: int,
) -> Warp:
    if (mapping := whole()).ndim == 2:
        rows = zip(mapping.tolist(), offset, factors, strict=True)
        mapping = np.array([[a / n, b / n, (c + shift) / n] for (a, b, c), shift, n in rows])
    else:
        mapping = (mapping + np.array(offset)[:, None, None]) / np.array(factors)[:, None, None]
        mapping = np.nan_to_num(mapping, nan=_NOWHERE).clip(_NOWHERE, -_NOWHERE)
    return Warp(mapping, size, (reduction[0] / factors[0], reduction[1] / factors[1]))


def _fit_lattice(frame: Frame, canvas: Canvas, precise: bool) -> _Fit | None:
    """Fit an affine map or a polynomial to the lattice. Return None if neither is accurate."""
    points = frame.locate(*canvas.points(*_BASIS[:2] * canvas.size))
    if not np.isfinite(points).all():
        return None
    if frame.lap:
        points = _unwrapped(points, frame)
    affine = points @ _AFFINE_FIT
    linear = affine[:, :2] / canvas.size
    a, b, c, d = linear.ravel().tolist()

    def follows(fitted: Matrix, tolerance: float) -> bool:
        errors = np.array([[d, -b], [-c, a]]) @ (fitted - points)
        allowed = _PRECISE_ERROR if precise else tolerance
        return bool(np.abs(errors).max() < allowed * abs(a * d - b * c))

    if follows(affine @ _BASIS, _AFFINE_ERROR):
        matrix = affine / (canvas.size, canvas.size, 1)
        return _Fit(points, np.hypot(*linear.T), True, lambda: matrix)
    lattice = points.reshape(2, 9, 9)
    if not follows(_interpolated(lattice, None).reshape(2, -1), _POLYNOMIAL_ERROR):
        return None
    down, across = (np.gradient(lattice, canvas.size / 8, axis=axis) for axis in (1, 2))
    reduction = np.hypot(across, down).max(axis=(1, 2))
    return _Fit(points, reduction, True, partial(_interpolated, lattice, canvas.size))


def _unwrapped(points: Matrix, frame: Frame) -> Matrix:
    """Remove the jump at the antimeridian, and shift the points to the turn nearest the scene."""
    turns = _turns(points, frame).reshape(9, 9)
    smooth = turns
    if np.ptp(turns) > 0.5:
        smooth = np.unwrap(np.unwrap(turns, period=1, axis=1), period=1, axis=0)
    laps = np.rint(smooth - turns) - np.rint(smooth[4, 4])
    return np.asarray(points + np.outer(frame.lap or (), laps))


def _turns(points: Matrix, frame: Frame) -> Matrix:
    """Return how many turns round the world each point lies from the scene's centre."""
    assert frame.lap is not None
    (x, y), (_, _, width, height) = frame.lap, frame.pixels
    return np.asarray(((points[0] - width / 2) * x + (points[1] - height / 2) * y) / (x**2 + y**2))


def _interpolated(lattice: Matrix, size: int | None) -> Matrix:
    """Evaluate the best polynomial at `size` × `size` pixel centres, or else at the lattice."""
    weights, centre = _weights(size), lattice[:, 4:5, 4:5]
    return np.asarray(weights @ (lattice - centre) @ weights.T + centre)


@cache
def _weights(size: int | None) -> Matrix:
    at = _LATTICE if size is None else (np.arange(size) + 0.5) / size
    fit = np.linalg.pinv(chebvander(2 * _LATTICE - 1, _DEGREE))
    return np.asarray(chebvander(2 * at - 1, _DEGREE) @ fit)


def _fit_pixels(frame: Frame, canvas: Canvas) -> _Fit | None:
    """Project every pixel. Return None if none of them falls near the scene."""
    positions = _project_pixels(frame, canvas)
    corner = positions[:, 1:, 1:]
    steps = np.hypot(corner - positions[:, 1:, :-1], corner - positions[:, :-1, 1:])
    extent = np.array(frame.pixels[2:])[:, None, None]
    near = ((corner + steps > 0) & (corner - steps < extent)).all(axis=0)
    if frame.lap:  # A step across the antimeridian says nothing about the scale.
        near &= np.hypot(*steps) < np.hypot(*frame.lap) / 2
    if not near.any():
        return None
    reduction = np.median(steps[:, near], axis=1)
    return _Fit(positions.reshape(2, -1), reduction, False, partial(_project_pixels, frame, canvas))


def _project_pixels(frame: Frame, canvas: Canvas) -> Matrix:
    """Project only the pixels near the footprint.

    Outside its area of use, a CRS can map two places to one point.
    """
    centres = np.arange(canvas.size) + 0.5
    x, y = canvas.points(*np.meshgrid(centres, centres))
    west, south, east, north = frame.bounds + 2 * canvas.pixel_size * np.array([-1, -1, 1, 1])
    near = (west < x) & (x < east) & (south < y) & (y < north)
    positions = np.full((2, *near.shape), np.nan)
    positions[:, near] = frame.locate(x[near], y[near])
    if frame.lap:
        positions -= np.multiply.outer(frame.lap, np.rint(_turns(positions, frame)))
    return positions
