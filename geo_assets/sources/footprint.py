"""The ground that a raster covers, on the globe and on the grid."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from pyproj import CRS, Transformer
from shapely import MultiPolygon, Polygon
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from geo_assets.grid import Grid, Tile

Coordinates = NDArray[np.float64]

_LONLAT = "EPSG:4326"
_WORLD = shapely.box(-180, -90, 180, 90)


@cache
def transformer(source: str, target: str) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


@cache
def period_of(crs: str) -> float | None:
    """How far x runs once round the world, if the CRS is cylindrical."""
    system = CRS(crs)
    if system.is_geographic:
        return round(2 * math.pi / system.axis_info[0].unit_conversion_factor, 6)
    project = Transformer.from_crs(system.geodetic_crs, system, always_xy=True, force_over=True)
    x, _ = project.transform([-180, 180, -180, 180], [0, 0, 40, 40])
    at_equator, further_north = x[1] - x[0], x[3] - x[2]
    cylindrical = 1 < at_equator < math.inf and math.isclose(at_equator, further_north)
    return float(at_equator) if cylindrical else None


@dataclass(frozen=True, slots=True)
class Georeference:
    """Where a raster's pixels lie."""

    crs: str
    transform: Affine
    width: int
    height: int

    def extent(self) -> MultiPolygon:
        """In longitude and latitude, split at the antimeridian. Empty if it is off the globe."""
        longitudes, latitudes = self._lonlat(*self._outline())
        if not np.isfinite([longitudes, latitudes]).all():
            return self._sampled_extent()
        return ring_extent(longitudes, latitudes, holds_north_pole=self._contains(0, 90))

    def pixel_sizes(self, grid: Grid) -> tuple[float, float] | None:
        """The short side of a typical pixel and the long side of the largest, in grid units."""
        columns, rows = self._lattice(17)
        lonlat = [self._lonlat(columns + dx, rows + dy) for dx, dy in ((0, 0), (0.1, 0), (0, 0.1))]
        project = transformer(_LONLAT, grid.crs).transform
        here, right, below = (np.array(project(*points)) for points in lonlat)
        _, south, _, north = grid.geographic_bounds
        with np.errstate(invalid="ignore"):
            sides = 10 * np.array([np.hypot(*(right - here)), np.hypot(*(below - here))])
            # A step across the antimeridian looks like one across the whole grid.
            usable = (sides < grid.width).all(axis=0) & (sides > 0).all(axis=0)
        on_grid = usable & (south <= lonlat[0][1]) & (lonlat[0][1] <= north)
        sides = sides[:, on_grid if on_grid.any() else usable]
        return (float(np.median(sides.min(axis=0))), float(sides.max())) if sides.size else None

    def _outline(self) -> tuple[Coordinates, Coordinates]:
        """A closed ring of pixel coordinates, dense enough to stay true when it bends."""
        steps = max(32, 2 * math.isqrt(max(self.width, self.height)))
        position = np.linspace(0, 4, 4 * steps + 1)
        return (
            np.interp(position, range(5), [0, self.width, self.width, 0, 0]),
            np.interp(position, range(5), [0, 0, self.height, self.height, 0]),
        )

    def _lattice(self, side: int) -> tuple[Coordinates, Coordinates]:
        fractions = (np.arange(side) + 0.5) / side
        columns, rows = np.meshgrid(fractions * self.width, fractions * self.height)
        return columns.ravel(), rows.ravel()

    def _lonlat(self, columns: Coordinates, rows: Coordinates) -> tuple[Coordinates, Coordinates]:
        a, b, c, d, e, f = self.transform[:6]
        longitudes, latitudes = transformer(self.crs, _LONLAT).transform(
            a * columns + b * rows + c, d * columns + e * rows + f
        )
        return longitudes, latitudes

    def _contains(self, longitude: float, latitude: float) -> bool:
        x, y = transformer(_LONLAT, self.crs).transform(longitude, latitude)
        column, row = ~self.transform @ (x, y)
        return bool(0 <= column <= self.width and 0 <= row <= self.height)

    def _sampled_extent(self) -> MultiPolygon:
        """For a raster whose corners lie off the globe: the 2° cells in and next to it."""
        inside = np.column_stack(self._lonlat(*self._lattice(129)))
        longitudes, latitudes = np.meshgrid(np.arange(-179.0, 180, 2), np.arange(-89.0, 90, 2))
        centres = np.column_stack([longitudes.ravel(), latitudes.ravel()])
        points = [*inside[np.isfinite(inside).all(axis=1)]]
        points += [centre for centre in centres if self._contains(*centre)]
        x, y = np.unique(np.reshape(points, (-1, 2)) // 2 * 2, axis=0).T
        return polygons_of(shapely.union_all(shapely.box(x - 2, y - 2, x + 4, y + 4)) & _WORLD)


def ring_extent(
    longitudes: Coordinates, latitudes: Coordinates, *, holds_north_pole: bool
) -> MultiPolygon:
    """The ground inside a dense, closed ring, split at the antimeridian."""
    longitudes = np.unwrap(longitudes, period=360)
    ring = list(zip(longitudes, latitudes, strict=True))
    if abs(longitudes[-1] - longitudes[0]) > 180:  # It winds round a pole.
        pole = 90.0 if holds_north_pole else -90.0
        ring += [(longitudes[-1], pole), (longitudes[0], pole)]
    unwrapped = shapely.make_valid(Polygon(ring))
    turns = range(
        math.floor((longitudes.min() + 180) / 360), math.ceil((longitudes.max() + 180) / 360)
    )
    pieces = [translate(unwrapped, -360 * turn) & _WORLD for turn in turns]
    return polygons_of(shapely.union_all(pieces))


def on_grid(extent: MultiPolygon, grid: Grid) -> MultiPolygon:
    """The part of an extent that the grid covers, in the grid's CRS."""
    inside = polygons_of(extent & shapely.box(*grid.geographic_bounds))
    project = transformer(_LONLAT, grid.crs).transform
    projected = shapely.transform(inside, lambda points: np.column_stack(project(*points.T)))
    return polygons_of(shapely.make_valid(projected))


def lonlat_bounds(tiles: Sequence[Tile], grid: Grid) -> Coordinates:
    """West, south, east and north of each tile."""
    west, south, east, north = np.reshape([grid.bounds(tile) for tile in tiles], (-1, 4)).T
    project = transformer(grid.crs, _LONLAT).transform
    return np.column_stack([*project(west, south), *project(east, north)])


def extent_of(tiles: Collection[Tile], grid: Grid) -> MultiPolygon:
    """The ground under the deepest of the tiles, in longitude and latitude."""
    deepest = max(tiles).z
    boxes = shapely.box(*lonlat_bounds([tile for tile in tiles if tile.z == deepest], grid).T)
    return polygons_of(shapely.make_valid(shapely.coverage_union_all(boxes)).simplify(0))


def polygons_of(geometry: BaseGeometry) -> MultiPolygon:
    """Without the points and lines that clipping leaves."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return MultiPolygon([part for part in parts if isinstance(part, Polygon) and part.area])
