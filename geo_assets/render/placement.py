"""Which part of a scene a tile needs, and how to sample it.

All of it depends on the tile and the scene alone, never on what is rendered beside them.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from affine import Affine

from geo_assets.grid import Bounds, Grid, Tile
from geo_assets.keys import Resampling
from geo_assets.render.warp import MESH_CELLS, ExactWarp, FastWarp, Mesh, Warp, fit_cells

KERNEL_RADIUS: dict[Resampling, float] = {"nearest": 0.25, "bilinear": 1, "cubic": 2}
"""How far a sample reaches, in the larger of a source pixel and a tile pixel."""

MAX_FAST_REDUCTION = 1.05
"""Beyond this a kernel must widen, or the tile aliases."""
MAX_WINDOW = 1200
"""A window with a longer side is reduced as it is read, which bounds the memory for a tile."""

_SEARCH_CELLS = 64


class Window(NamedTuple):
    """Whole pixels of a scene; right and bottom lie just outside."""

    left: int
    top: int
    right: int
    bottom: int

    def __bool__(self) -> bool:
        return self.left < self.right and self.top < self.bottom

    def __and__(self, other: "Window") -> "Window":
        return Window(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def __or__(self, other: "Window") -> "Window":
        return Window(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """Where this lies in an array that holds `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )


@dataclass(frozen=True, slots=True)
class Frame:
    """Where a scene's pixels lie."""

    crs: str
    transform: Affine
    pixels: Window
    period: float | None
    bounds: Bounds
    """Of its footprint and margin, in the grid's CRS."""
    from_grid: Callable[..., tuple[Mesh, Mesh]]


@dataclass(frozen=True, slots=True)
class Placement:
    window: Window
    """It may reach past the scene's edge, where weights must fall to nothing."""
    factors: tuple[int, int]
    """How many columns and rows of the window make one pixel of what `warp` takes."""
    reduction: float
    whole: bool
    """Whether all of the tile is known to fall in the window."""
    warp: Warp


def place(frame: Frame, tile: Tile, grid: Grid, resampling: Resampling) -> Iterator[Placement]:
    """Usually one; none if the scene is out of reach; more where it meets itself at 180°."""
    bounds = grid.bounds(tile)
    projected = _project(frame, bounds, MESH_CELLS)
    for turn in (0, -frame.period, frame.period) if frame.period else (0,):
        transform = Affine.translation(turn, 0) @ frame.transform
        mesh = _apply(~transform, projected)
        cells = fit_cells(mesh, grid.tile_size) if np.isfinite(mesh).all() else None
        if cells is not None:
            linear = cells[..., :2].reshape(-1, 2, 2)
            reduction = np.hypot(linear[..., 0], linear[..., 1]).max(axis=0)
            low, high = mesh.min(axis=(0, 1)), mesh.max(axis=(0, 1))
        elif found := _search(frame, transform, bounds, grid.pixel_size(tile.z)):
            reduction, low, high = found
        else:
            continue

        pad = np.ceil(max(KERNEL_RADIUS[resampling], 1) * np.maximum(reduction, 1)) + 1
        low = np.maximum(np.floor(low), -pad) - pad
        high = np.minimum(np.ceil(high), frame.pixels[2:] + pad) + pad
        factors = np.maximum(np.ceil((high - low) / MAX_WINDOW), 1)
        low, high = np.floor(low / factors) * factors, np.ceil(high / factors) * factors
        window = Window(*map(int, low), *map(int, high))
        if not window & frame.pixels:
            continue

        left, _, _, top = bounds
        size = grid.pixel_size(tile.z)
        reduction = reduction / factors
        exact = ExactWarp(
            frame.crs,
            transform @ Affine(factors[0], 0, low[0], 0, factors[1], low[1]),
            grid.crs,
            Affine(size, 0, left, 0, -size, top),
            grid.tile_size,
            (reduction[0], reduction[1]),
        )
        warp: Warp = exact
        if cells is not None and reduction.max() <= MAX_FAST_REDUCTION and factors.max() == 1:
            cells[..., 2] -= low
            warp = FastWarp(cells, exact)
        whole = cells is not None
        yield Placement(window, (int(factors[0]), int(factors[1])), reduction.max(), whole, warp)


def _search(
    frame: Frame, transform: Affine, tile: Bounds, pixel_size: float
) -> tuple[Mesh, Mesh, Mesh] | None:
    """The reduction and the window's corners, for a tile that bends or leaves the scene's CRS."""
    west, south = map(max, tile[:2], frame.bounds[:2])
    east, north = map(min, tile[2:], frame.bounds[2:])
    if west >= east or south >= north:
        return None
    mesh = _apply(~transform, _project(frame, (west, south, east, north), _SEARCH_CELLS))
    across, down = np.diff(mesh, axis=1)[1:], np.diff(mesh, axis=0)[:, 1:]
    steps = np.abs(across) + np.abs(down)
    corner = mesh[1:, 1:]
    # A step as long as half the world is the jump at the CRS's own antimeridian.
    jump = frame.period / 2 / math.hypot(transform.a, transform.b) if frame.period else math.inf
    near = ((corner + steps > 0) & (corner - steps < frame.pixels[2:]) & (steps < jump)).all(axis=2)
    if not near.any():
        return None
    per_pixel = _SEARCH_CELLS * pixel_size
    rates = np.hypot(across[near] / (east - west), down[near] / (north - south)) * per_pixel
    low, high = (corner - steps)[near].min(axis=0), (corner + steps)[near].max(axis=0)
    return np.median(rates, axis=0), low, high


def _project(frame: Frame, bounds: Bounds, cells: int) -> Mesh:
    """A lattice over the bounds, in the scene's CRS; NaN where that does not reach."""
    west, south, east, north = bounds
    # A hair inside, so that a point on the antimeridian stays on its own side.
    fractions = np.clip(np.arange(cells + 1) / cells, 1e-9, 1 - 1e-9)
    lattice = np.empty((2, cells + 1, cells + 1))
    lattice[0] = west + (east - west) * fractions
    lattice[1] = (north + (south - north) * fractions)[:, None]
    mesh = np.dstack(frame.from_grid(*lattice))
    mesh[np.isinf(mesh)] = np.nan
    return mesh


def _apply(transform: Affine, mesh: Mesh) -> Mesh:
    a, b, c, d, e, f = transform[:6]
    return np.asarray(mesh @ np.array([[a, d], [b, e]]) + np.array([c, f]))
