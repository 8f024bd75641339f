"""Map a raster's pixels to the ground, by an affine transform or by ground control points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from pyproj import Geod
from rasterio.control import GroundControlPoint
from rasterio.transform import GCPTransformer
from shapely import MultiPolygon

from geo_assets.core.geometry.lonlat import (
    LONLAT,
    WORLD,
    Coordinates,
    is_geographic,
    period_of,
    polygons_of,
    ring_extent,
    to_lonlat,
    trace,
    transformer,
)
from geo_assets.core.grid import Grid

ControlPoint = tuple[float, ...]
"""A ground control point as (column, row, x, y)."""

_EARTH = Geod(ellps="WGS84")
_FAR_BEYOND_A_POLE = 100
"""A latitude beyond this means that the coordinates are not degrees.

It is more than 90, because a row of pixels may be centred on a pole.
"""


def polynomial_through(points: Sequence[ControlPoint]) -> GCPTransformer:
    """Fit the same polynomial to control points that GDAL's warper does."""
    return GCPTransformer([GroundControlPoint(row, col, x, y) for col, row, x, y in points])


@dataclass(frozen=True)
class Georeference:
    """Says where a raster's pixels lie."""

    crs: str
    transform: Affine
    width: int
    height: int
    control_points: tuple[ControlPoint, ...] = ()
    """The ground control points. If there are any, they are used instead of the transform."""

    @property
    def lap(self) -> tuple[float, float] | None:
        """The shift in columns and rows for one turn round the world, if the CRS wraps."""
        period, inverse = period_of(self.crs), ~self.transform
        if period is None or self.control_points:
            return None
        return inverse.a * period, inverse.d * period

    def locate(self, crs: str, x: Coordinates, y: Coordinates) -> Coordinates:
        """Return the columns and rows of points in any CRS, or NaN where they have none."""
        points = np.array(transformer(crs, self.crs).transform(x, y))
        points[:, ~np.isfinite(points).all(axis=0)] = np.nan
        if not self.control_points:
            matrix = self._inverse
            return np.asarray(matrix[:, :2] @ points + matrix[:, 2:])
        known = np.array(self.control_points)[:, 2:]
        centre, reach = known.mean(axis=0), 2 * np.ptp(known, axis=0).max()
        if period := period_of(self.crs):
            points[0] -= period * np.rint((points[0] - centre[0]) / period)
        # Far from its control points a polynomial folds back, and would draw the scene twice.
        near, found = (np.abs(points.T - centre) < reach).all(axis=1), np.full_like(points, np.nan)
        if near.any():
            found[::-1, near] = self._polynomial.rowcol(*points[:, near], op=np.positive)
        return found

    def extent(self) -> MultiPolygon:
        """Return the area in longitude and latitude, which is empty if it is off the Earth."""
        longitudes, latitudes = trace(self._outline(), self._lonlat)
        if is_geographic(self.crs):
            if np.abs(latitudes).max() > _FAR_BEYOND_A_POLE:
                return MultiPolygon()
        elif not (np.isfinite(longitudes) & (np.abs(latitudes) <= 90)).all():
            return self._sampled_extent()
        holds = self._contains(np.array([0.0]), np.array([90.0]))[0]
        return ring_extent(longitudes, latitudes, holds_north_pole=holds)

    def extent_of(self, area: MultiPolygon) -> MultiPolygon:
        """Convert an area in pixels to longitude and latitude.

        Raises:
            ValueError: If a part of it is off the Earth.
        """
        dense = area.segmentize(max(self.width, self.height) / 32) if self.control_points else area
        placed = shapely.transform(dense, lambda points: np.column_stack(self._placed(*points.T)))
        parts = polygons_of(shapely.make_valid(placed)).geoms
        return polygons_of(shapely.union_all([to_lonlat(part, self.crs) for part in parts]))

    def pixel_sizes(self, grid: Grid, footprint: MultiPolygon) -> tuple[float, float] | None:
        """Return a typical pixel's short side and the largest one's long side, in grid units."""
        within = self.locate(grid.crs, *shapely.get_coordinates(footprint.point_on_surface()).T)
        pixels = np.column_stack([self._lattice(17), np.nan_to_num(within)])
        project = transformer(LONLAT, grid.crs).transform
        here, right, below = (np.array(project(*points)) for points in self._steps(pixels))
        bounds = grid.matrices.bounds
        with np.errstate(invalid="ignore"):
            sides = 10 * np.array([np.hypot(*(right - here)), np.hypot(*(below - here))])
            # A step across the antimeridian looks like one across the whole grid.
            usable = ((sides > 0) & (sides < (period_of(grid.crs) or np.inf))).all(axis=0)
        on_grid = usable & shapely.intersects_xy(shapely.box(*bounds), *here)
        sides = sides[:, on_grid if on_grid.any() else usable]
        return (float(np.median(sides.min(axis=0))), float(sides.max())) if sides.size else None

    def ground_size(self) -> float:
        """Return the long side of a typical pixel, in metres."""
        here, *beside = self._steps(self._lattice(5))
        sides = np.max([_EARTH.inv(*here, *other)[2] for other in beside], axis=0)
        return 10 * float(np.median(sides[sides > 0])) if (sides > 0).any() else 1.0

    @cached_property
    def _inverse(self) -> Coordinates:
        return np.reshape((~self.transform)[:6], (2, 3))

    @cached_property
    def _polynomial(self) -> GCPTransformer:
        return polynomial_through(self.control_points)

    def _outline(self) -> Coordinates:
        """Return the outline in pixel coordinates, with enough points to be projected."""
        steps = max(32, 2 * math.isqrt(max(self.width, self.height)))
        position = np.linspace(0, 4, 4 * steps + 1)
        corners = [0, self.width, self.width, 0, 0], [0, 0, self.height, self.height, 0]
        return np.array([np.interp(position, range(5), axis) for axis in corners])

    def _lattice(self, side: int) -> Coordinates:
        fractions = (np.arange(side) + 0.5) / side
        return np.reshape(np.meshgrid(fractions * self.width, fractions * self.height), (2, -1))

    def _steps(self, pixels: Coordinates) -> list[tuple[Coordinates, Coordinates]]:
        """Return the longitude and latitude of pixels, and of points 0.1 to the right and below."""
        return [self._lonlat(*(pixels.T + step).T) for step in ((0, 0), (0.1, 0), (0, 0.1))]

    def _lonlat(self, columns: Coordinates, rows: Coordinates) -> tuple[Coordinates, Coordinates]:
        longitudes, latitudes = transformer(self.crs, LONLAT).transform(
            *self._placed(columns, rows)
        )
        return longitudes, latitudes

    def _placed(self, columns: Coordinates, rows: Coordinates) -> tuple[Coordinates, Coordinates]:
        """Return the coordinates of pixels in the raster's own CRS."""
        if self.control_points:
            x, y = self._polynomial.xy(rows, columns, offset="ul")
            return x, y
        a, b, c, d, e, f = self.transform[:6]
        return a * columns + b * rows + c, d * columns + e * rows + f

    def _contains(self, longitudes: Coordinates, latitudes: Coordinates) -> NDArray[np.bool_]:
        pixels = self.locate(LONLAT, longitudes, latitudes).T
        return np.asarray(((pixels > -1e-6) & (pixels - 1e-6 < (self.width, self.height))).all(1))

    def _sampled_extent(self) -> MultiPolygon:
        """Approximate a raster whose corners are off the Earth by the 2° cells in and near it."""
        inside = np.column_stack(self._lonlat(*self._lattice(129)))
        centres = np.reshape(
            np.meshgrid(np.arange(-179.0, 180, 2), np.arange(-89.0, 90, 2)), (2, -1)
        )
        points = [inside[np.isfinite(inside).all(axis=1)], centres.T[self._contains(*centres)]]
        x, y = np.unique(np.vstack(points) // 2 * 2, axis=0).T
        cells = shapely.coverage_union_all(shapely.box(x, y, x + 2, y + 2))
        return polygons_of(shapely.make_valid(cells).buffer(2, join_style="mitre") & WORLD)
