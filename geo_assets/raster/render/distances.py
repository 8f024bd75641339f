"""Measure the ground distance from each pixel of a tile to an area.

Distances are exact on a lattice, and interpolated between its points. The lattice is the same for
all the tiles of a layer, so the distances agree where two tiles meet.
"""

import math

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.scale import ground_scales, nominal_scale
from geo_assets.core.grid import Grid, Tile
from geo_assets.raster.render.pixels import Floats

_STEPS = 8
"""The lattice has at least this many points along the longest distance that matters."""
_WIDEST_SPACING = 16
_PAIRS_AT_ONCE = 1 << 18


class Distances:
    """Measures distances over one tile and its border, up to a limit."""

    def __init__(self, grid: Grid, tile: Tile, border: int, limit: float) -> None:
        """`border` is in pixels, and `limit` is in metres."""
        self._limit, self._pixel, size = limit, grid.pixel_size(tile.z), grid.tile_size
        west, south, east, north = grid.bounds(tile)
        self._corner = np.array([west, north])
        pixels = limit / nominal_scale(grid.crs) / self._pixel
        spacing = 2 ** math.floor(math.log2(min(max(pixels / _STEPS, 2), _WIDEST_SPACING)))
        beyond = -(-border // spacing) * spacing
        along = np.arange(-beyond, size + beyond + 1, spacing)
        self._columns, self._rows = (axis.ravel() for axis in np.meshgrid(along, along))
        corners = np.array([west, east, west, east]), np.array([north, north, south, south])
        across, down = self._columns / size, self._rows / size
        shares = [
            (1 - across) * (1 - down),
            across * (1 - down),
            (1 - across) * down,
            across * down,
        ]
        self._scales = (ground_scales(grid.crs, *corners) @ shares * self._pixel).astype(np.float32)
        """The metres in a pixel at each point, across and down."""
        centres = np.arange(-border, size + border) + 0.5
        self._weights = np.maximum(1 - abs(centres[:, None] - along) / spacing, 0).astype(
            np.float32
        )

    def to(self, area: BaseGeometry) -> Floats:
        """Return each pixel's distance as a share of the limit, from 0 in the area to at most 1."""
        found = np.full(len(self._columns), 2 * self._limit, np.float32)
        if not area.is_empty:
            rings = shapely.get_rings(shapely.get_parts(area))
            points, ring = shapely.get_coordinates(rings, return_index=True)
            points = ((points - self._corner) / (self._pixel, -self._pixel)).astype(np.float32)
            segments = np.hstack([points[:-1], np.diff(points, axis=0)])[ring[:-1] == ring[1:]]
            step = max(_PAIRS_AT_ONCE // len(found), 1)
            for start in range(0, len(segments), step):
                found = np.minimum(found, self._nearest(segments[start : start + step]))
            # With a sign, the distance can be interpolated across the area's edge.
            x, y = self._corner
            x, y = x + self._columns * self._pixel, y - self._rows * self._pixel
            found[shapely.contains_xy(area, x, y)] *= -1
        lattice = (found / np.float32(self._limit)).reshape(self._weights.shape[1], -1)
        # einsum adds in a fixed order. A matrix product would depend on the processor.
        rows = np.einsum("pl,lm->pm", self._weights, lattice)
        return np.asarray(np.einsum("pm,mq->pq", rows, self._weights.T.copy()).clip(0, 1))

    def _nearest(self, segments: Floats) -> Floats:
        """Return each point's distance to the nearest of some segments, given as start and step."""
        x, y, run, rise = segments.T[..., None]
        across, down = self._scales
        x = (self._columns.astype(np.float32) - x) * across
        y = (self._rows.astype(np.float32) - y) * down
        run, rise = run * across, rise * down
        along = ((x * run + y * rise) / (run * run + rise * rise + np.float32(1e-20))).clip(0, 1)
        x, y = x - along * run, y - along * rise
        return np.asarray(np.sqrt((x * x + y * y).min(axis=0)))
