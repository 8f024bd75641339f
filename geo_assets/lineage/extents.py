"""Extents as people give them, in any CRS, and as they are shown."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError
from shapely import LinearRing, MultiPolygon, Polygon
from shapely.errors import ShapelyError
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from geo_assets.grid import Bounds
from geo_assets.sources.footprint import period_of, polygons_of, ring_extent, transformer

LONLAT = "EPSG:4326"
MAX_RADIUS = 5_000_000

_STEPS = 512
"""Round a ring, so that an edge stays true when it bends."""


def lonlat_extent(extent: Any, crs: Any) -> MultiPolygon:
    """From bounds, a shapely geometry or GeoJSON. Raises ValueError, with the cause."""
    try:
        system = CRS(crs).to_wkt()
        parts = [_reproject(part, system) for part in _area(extent, system).geoms]
    except ProjError:
        raise ValueError(f"{crs!r} is no coordinate system of the Earth") from None
    return polygons_of(shapely.union_all(parts).simplify(0))


def circle(longitude: float, latitude: float, metres: float) -> BaseGeometry:
    """The ground within a distance on the ellipsoid, to 1 part in 50,000."""
    if not metres:
        return shapely.Point(longitude, latitude)
    centred = f"+proj=aeqd +lon_0={longitude} +lat_0={latitude} +datum=WGS84"
    return lonlat_extent(shapely.Point(0, 0).buffer(metres, quad_segs=_STEPS // 4), centred)


def bounds_of(extents: Iterable[BaseGeometry]) -> Bounds | None:
    """As in GeoJSON, west is greater than east in a box that crosses the antimeridian."""
    boxes = shapely.bounds(shapely.get_parts(list(extents)))
    if not len(boxes):
        return None
    wests, souths, easts, norths = boxes[boxes[:, 0].argsort()].T
    reached = np.maximum.accumulate(easts)
    widest = int((np.append(wests[0] + 360, wests[1:]) - np.roll(reached, 1)).argmax())
    west, east = wests[widest], reached[widest - 1]  # All but the widest gap.
    return float(west), float(souths.min()), float(east), float(norths.max())


def _area(extent: Any, crs: str) -> MultiPolygon:
    try:
        if isinstance(extent, Mapping | BaseGeometry) or not hasattr(extent, "__len__"):
            geometry = shape(extent)
        else:
            west, south, east, north = map(float, extent)
            east += (period_of(crs) or 0) if west > east else 0
            geometry = shapely.box(west, south, east, north)
            if west > east or south > north:
                raise ValueError
        area = polygons_of(shapely.make_valid(geometry))
    except (ValueError, TypeError, KeyError, AttributeError, ShapelyError):
        raise ValueError("it is neither (west, south, east, north) nor a geometry") from None
    if area.is_empty:
        raise ValueError("it has no area")
    return area


def _reproject(polygon: Polygon, crs: str) -> BaseGeometry:
    north_pole = transformer(LONLAT, crs).transform(0, 90)

    def inside(ring: LinearRing) -> MultiPolygon:
        dense = shapely.get_coordinates(ring.segmentize(ring.length / _STEPS))
        longitudes, latitudes = transformer(crs, LONLAT).transform(*dense.T)
        if not np.isfinite(longitudes).all() or not (abs(latitudes) <= 90).all():
            raise ValueError(f"it lies off the Earth in {CRS(crs).name}")
        holds = bool(shapely.contains_xy(Polygon(ring), *north_pole))
        return ring_extent(longitudes, latitudes, holds_north_pole=holds)

    return inside(polygon.exterior) - shapely.union_all([*map(inside, polygon.interiors)])
