"""Describe coordinate systems, and convert areas to longitude and latitude.

An area that crosses the antimeridian is split there.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS, Transformer
from shapely import LinearRing, MultiPolygon, Polygon
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

Coordinates = NDArray[np.float64]

LONLAT = "EPSG:4326"
WORLD = shapely.box(-180, -90, 180, 90)
RING_STEPS = 512
"""A ring is divided into this many segments before it is projected, because its edges bend."""


@cache
def transformer(source: str, target: str, *, unwrapped: bool = False) -> Transformer:
    """Return a transformer with x first. With `unwrapped`, longitudes may go beyond 180°."""
    return Transformer.from_crs(source, target, always_xy=True, force_over=unwrapped)


@cache
def is_geographic(crs: str) -> bool:
    return CRS(crs).is_geographic


@cache
def is_on_earth(crs: str) -> bool:
    return CRS(crs).is_geographic or CRS(crs).is_projected


@cache
def metres_per_unit(crs: str) -> float:
    return CRS(crs).axis_info[0].unit_conversion_factor


@cache
def period_of(crs: str) -> float | None:
    """Return the change in x for one turn round the world, if the CRS is cylindrical."""
    system = CRS(crs)
    if system.is_geographic:
        return round(2 * math.pi / system.axis_info[0].unit_conversion_factor, 6)
    project = Transformer.from_crs(system.geodetic_crs, system, always_xy=True, force_over=True)
    x, _ = project.transform([-180, 180, -180, 180], [0, 0, 40, 40])
    at_equator, further_north = x[1] - x[0], x[3] - x[2]
    cylindrical = 1 < at_equator < math.inf and math.isclose(at_equator, further_north)
    return float(at_equator) if cylindrical else None


def to_lonlat(polygon: Polygon, crs: str) -> BaseGeometry:
    """Convert a polygon to longitude and latitude. Raise ValueError if it is off the Earth."""
    north_pole = shapely.Point(transformer(LONLAT, crs).transform(0, 90))

    def inside(ring: LinearRing) -> MultiPolygon:
        dense = shapely.get_coordinates(ring.segmentize(ring.length / RING_STEPS))
        longitudes, latitudes = trace(dense.T, transformer(crs, LONLAT).transform)
        if not np.isfinite(longitudes).all() or not (abs(latitudes) <= 90).all():
            raise ValueError(f"it lies off the Earth in {CRS(crs).name}")
        holds = Polygon(ring).dwithin(north_pole, ring.length * 1e-9)
        return ring_extent(longitudes, latitudes, holds_north_pole=holds)

    return inside(polygon.exterior) - shapely.union_all([*map(inside, polygon.interiors)])


def trace(
    ring: Coordinates, lonlat: Callable[..., tuple[Coordinates, Coordinates]]
) -> tuple[Coordinates, Coordinates]:
    """Convert a ring of the shape (2, n) with `lonlat`, and add points where it nears a pole."""
    for _ in range(12):
        longitudes, latitudes = lonlat(*ring)
        if not np.isfinite(longitudes).all():
            break
        (swift,) = np.nonzero(np.abs((np.diff(longitudes) + 180) % 360 - 180) > 0.5)
        if not len(swift):
            break
        ring = np.insert(ring, swift + 1, (ring[:, swift] + ring[:, swift + 1]) / 2, axis=1)
    return longitudes, latitudes


def ring_extent(
    longitudes: Coordinates, latitudes: Coordinates, *, holds_north_pole: bool
) -> MultiPolygon:
    """Return the area inside a closed ring of many points, split at the antimeridian."""
    longitudes = np.unwrap(longitudes, period=360)
    ring = np.column_stack([longitudes, latitudes])
    if abs(longitudes[-1] - longitudes[0]) > 180:  # It winds round a pole.
        pole = 90.0 if holds_north_pole else -90.0
        ring = np.vstack([ring, [(longitudes[-1], pole), (longitudes[0], pole)]])
    unwrapped = shapely.make_valid(Polygon(ring))
    turns = range(
        math.floor((longitudes.min() + 180) / 360), math.ceil((longitudes.max() + 180) / 360)
    )
    pieces = [translate(unwrapped, -360 * turn) & WORLD for turn in turns]
    return polygons_of(shapely.union_all(pieces))


def polygons_of(geometry: BaseGeometry) -> MultiPolygon:
    """Return the polygons of a geometry, without the points and lines that clipping leaves."""
    parts = (
        [geometry]
        if isinstance(geometry, Polygon)
        else shapely.get_parts(shapely.get_parts(geometry))
    )
    kept = [part for part in parts if isinstance(part, Polygon) and part.area]
    return shapely.multipolygons(kept) if kept else MultiPolygon()
