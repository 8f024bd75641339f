"""Convert the extents that users give to longitude and latitude, and compute their bounds."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError
from shapely import MultiPolygon
from shapely.errors import ShapelyError
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.lonlat import RING_STEPS, period_of, polygons_of, to_lonlat
from geo_assets.core.grid import Bounds

MAX_RADIUS = 5_000_000


def lonlat_extent(extent: Any, crs: Any) -> MultiPolygon:
    """Convert bounds, a shapely geometry or GeoJSON. Raise ValueError with the cause if invalid."""
    try:
        system = CRS(crs).to_wkt()
        parts = [to_lonlat(part, system) for part in _area(extent, system).geoms]
    except ProjError:
        raise ValueError(f"{crs!r} is not a coordinate system of the Earth") from None
    return polygons_of(shapely.union_all(parts).simplify(0))


def circle(longitude: float, latitude: float, metres: float) -> BaseGeometry:
    """Return the area within a distance of a point on the ellipsoid, to 1 part in 50,000."""
    if not metres:
        return shapely.Point(longitude, latitude)
    centred = f"+proj=aeqd +lon_0={longitude} +lat_0={latitude} +datum=WGS84"
    return lonlat_extent(shapely.Point(0, 0).buffer(metres, quad_segs=RING_STEPS // 4), centred)


def bounds_of(extents: Iterable[BaseGeometry]) -> Bounds | None:
    """Return the smallest box around the extents, or None if there are none.

    As in GeoJSON, west is greater than east if the box crosses the antimeridian.
    """
    boxes = shapely.bounds(shapely.get_parts(list(extents)))
    if not len(boxes):
        return None
    wests, souths, easts, norths = boxes[boxes[:, 0].argsort()].T
    reached = np.maximum.accumulate(easts)
    widest = int((np.append(wests[0] + 360, wests[1:]) - np.roll(reached, 1)).argmax())
    west, east = wests[widest], reached[widest - 1]  # The box leaves out the widest gap.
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
