"""From the globe to a grid, for scenes; and back, for tiles."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import TypeVar

import numpy as np
import shapely
from affine import Affine
from pyproj import CRS, Transformer
from shapely import MultiPolygon, Polygon
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from geo_assets.grid import Grid, Tile
from geo_assets.sources.georeference import Georeference
from geo_assets.sources.globe import (
    LONLAT,
    RING_STEPS,
    Coordinates,
    period_of,
    polygons_of,
    to_lonlat,
    transformer,
)

Shape = TypeVar("Shape", bound=BaseGeometry)

_STEP = 0.25
"""In degrees: the longest edge that is projected as a straight line."""
_MOST_PER_DEGREE = 30 * 111_000
"""In metres. An edge that a projection stretches further has crossed one of its cuts."""
_SMALLEST_PIECE = 4
"""In degrees. Such a piece that holds a cut or a singular point is left out."""
_SHORT_OF_THE_POLES = shapely.box(-180, -89.9, 180, 89.9)


def on_grid(extent: BaseGeometry, grid: Grid) -> MultiPolygon:
    """The part of an area in longitude and latitude that the grid covers, in the grid's CRS."""
    if period := period_of(grid.crs):
        inside = extent if _is_geographic(grid.crs) else extent & _SHORT_OF_THE_POLES
        flat = _projected(
            _dense(polygons_of(inside)), transformer(LONLAT, grid.crs, unwrapped=True)
        )
        pieces = [translate(shapely.make_valid(flat), laps * period) for laps in (-1, 0, 1)]
    else:
        pieces = [piece for part in polygons_of(extent).geoms for piece in _pieces(part, grid.crs)]
    whole = shapely.box(*grid.matrices.bounds)
    return polygons_of(shapely.union_all([polygons_of(piece & whole) for piece in pieces]))


def _pieces(area: Polygon, crs: str) -> Iterator[BaseGeometry]:
    """Projected. It is cut in halves until those parts are found that the CRS can hold."""
    flat = _projected(dense := _dense(area), transformer(LONLAT, crs))
    ring, points = (shapely.get_coordinates(one.exterior) for one in (dense, flat))
    if np.isfinite(shapely.get_coordinates(flat)).all():
        degrees, units = (np.hypot(*np.diff(one, axis=0).T) for one in (ring, points))
        _, back = transformer(crs, LONLAT).transform(*points.T)
        centre = _projected(area.point_on_surface(), transformer(LONLAT, crs))
        if (
            (units * _metres_per_unit(crs) <= _MOST_PER_DEGREE * degrees + 1).all()
            and np.abs(back - ring[:, 1]).max() < 1e-3
            and (valid := shapely.make_valid(flat)).intersects(centre)
        ):
            yield valid
            return
    west, south, east, north = area.bounds
    if max(east - west, north - south) > _SMALLEST_PIECE:
        wide = east - west > north - south
        half = shapely.box(
            west, south, *(((west + east) / 2, 90) if wide else (180, (south + north) / 2))
        )
        for part in (*polygons_of(area & half).geoms, *polygons_of(area - half).geoms):
            yield from _pieces(part, crs)


def _projected(shape: Shape, to: Transformer) -> Shape:
    return shapely.transform(shape, lambda points: np.column_stack(to.transform(*points.T)))


def _dense(area: Shape) -> Shape:
    return area.segmentize(min(_STEP, area.length / RING_STEPS) or _STEP)


@cache
def _is_geographic(crs: str) -> bool:
    return CRS(crs).is_geographic


@cache
def _metres_per_unit(crs: str) -> float:
    return CRS(crs).axis_info[0].unit_conversion_factor


@cache
def has_square_tiles(grid: Grid) -> bool:
    """Whether every tile is a box in longitude and latitude too."""
    west, south, east, north = grid.matrices.bounds
    x, y = np.meshgrid(np.linspace(west, east, 5), np.linspace(south, north, 5))
    longitudes, latitudes = transformer(grid.crs, LONLAT).transform(x, y)
    return bool(
        np.isfinite(longitudes).all()
        and np.ptp(longitudes, axis=0).max() + np.ptp(latitudes, axis=1).max() < 1e-9
        and (np.diff(longitudes) > 0).all()
        and np.abs(longitudes).max() < 180 + 1e-6
    )


def lonlat_bounds(tiles: Sequence[Tile], grid: Grid) -> Coordinates:
    """West, south, east and north of each tile, on a grid that has square tiles."""
    west, south, east, north = np.reshape([grid.bounds(tile) for tile in tiles], (-1, 4)).T
    project = transformer(grid.crs, LONLAT).transform
    return np.column_stack([*project(west, south), *project(east, north)])


def lonlat_outline(tile: Tile, grid: Grid) -> MultiPolygon:
    """On any grid: true to a fraction of a pixel, and split at the antimeridian."""
    left, _, _, top = grid.bounds(tile)
    pixel, size = grid.pixel_size(tile.z), grid.tile_size
    place = Georeference(grid.crs, Affine(pixel, 0, left, 0, -pixel, top), size, size)
    return polygons_of(place.extent().simplify(_degrees(pixel, grid) / 2))


def extent_of(tiles: Collection[Tile], grid: Grid) -> MultiPolygon | None:
    """The ground under the deepest of the tiles, in longitude and latitude."""
    if not tiles:
        return None
    zoom = max(tiles).z
    deepest = [tile for tile in tiles if tile.z == zoom]
    if has_square_tiles(grid):
        boxes = shapely.box(*lonlat_bounds(deepest, grid).T)
        return polygons_of(shapely.make_valid(shapely.coverage_union_all(boxes)).simplify(0))
    boxes = shapely.box(*np.transpose([grid.bounds(tile) for tile in deepest]))
    ground = polygons_of(shapely.make_valid(shapely.coverage_union_all(boxes)))
    try:
        whole = shapely.union_all([to_lonlat(part, grid.crs) for part in ground.geoms])
    except ValueError:  # A tile reaches off the Earth.
        whole = shapely.union_all([lonlat_outline(tile, grid) for tile in deepest])
    return polygons_of(whole.simplify(_degrees(grid.pixel_size(zoom), grid) / 2))


def _degrees(length: float, grid: Grid) -> float:
    """At least so many of latitude or longitude."""
    return length if _is_geographic(grid.crs) else length * _metres_per_unit(grid.crs) / 500_000
