"""Project an area in longitude and latitude onto a tile grid."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
import shapely
from pyproj import Transformer
from shapely import MultiPolygon, Polygon
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.lonlat import (
    LONLAT,
    RING_STEPS,
    is_geographic,
    metres_per_unit,
    period_of,
    polygons_of,
    transformer,
)
from geo_assets.core.grid import Grid

Shape = TypeVar("Shape", bound=BaseGeometry)

_STEP = 0.25
"""The longest edge, in degrees, that is projected as a straight line."""
_MOST_PER_DEGREE = 30 * 111_000
"""An edge that is stretched to more metres per degree has crossed one of the projection's cuts."""
_SMALLEST_PIECE = 4
"""A piece of this many degrees is left out if it still holds a cut or a singular point."""
_ROUND_TRIP = 0.05
"""A point that is projected and back must return within this many degrees.

A regional datum shift stays within it. A point outside the valid area of the CRS does not.
"""
_SHORT_OF_THE_POLES = shapely.box(-180, -89.9, 180, 89.9)


def on_grid(extent: BaseGeometry, grid: Grid) -> MultiPolygon:
    """Return the part of an area in longitude and latitude that lies on the grid, in its CRS."""
    if period := period_of(grid.crs):
        inside = extent if is_geographic(grid.crs) else extent & _SHORT_OF_THE_POLES
        flat = projected(_dense(polygons_of(inside)), transformer(LONLAT, grid.crs, unwrapped=True))
        (west, _, east, _), (left, _, right, _) = flat.bounds, grid.matrices.bounds
        shifts = [x for x in (-period, 0, period) if west + x < right and east + x > left]
        pieces = [translate(shapely.make_valid(flat), shift) for shift in shifts]
    else:
        pieces = [piece for part in polygons_of(extent).geoms for piece in _pieces(part, grid.crs)]
    whole = shapely.box(*grid.matrices.bounds)
    return polygons_of(shapely.union_all([polygons_of(piece & whole) for piece in pieces]))


def _pieces(area: Polygon, crs: str) -> Iterator[BaseGeometry]:
    """Project an area, and halve it until each piece projects without a cut or a fold."""
    flat = projected(dense := _dense(area), transformer(LONLAT, crs))
    ring, points = (shapely.get_coordinates(shape.exterior) for shape in (dense, flat))
    if np.isfinite(shapely.get_coordinates(flat)).all():
        degrees, units = (np.hypot(*np.diff(line, axis=0).T) for line in (ring, points))
        _, back = transformer(crs, LONLAT).transform(*points.T)
        centre = projected(area.point_on_surface(), transformer(LONLAT, crs))
        if (
            (units * metres_per_unit(crs) <= _MOST_PER_DEGREE * degrees + 1).all()
            and np.abs(back - ring[:, 1]).max() < _ROUND_TRIP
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


def projected(shape: Shape, to: Transformer) -> Shape:
    return shapely.transform(shape, lambda points: np.column_stack(to.transform(*points.T)))


def _dense(area: Shape) -> Shape:
    return area.segmentize(min(_STEP, area.length / RING_STEPS) or _STEP)
