"""Split a geometry in longitude and latitude at the antimeridian, so that it lies within ±180°."""

from typing import Any

import numpy as np
import shapely
from shapely import LineString, Point, Polygon
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.lonlat import WORLD, Coordinates

_LONGEST_EDGE = 340
"""The most degrees of longitude that an edge may span in a geographic or cylindrical CRS.

A longer edge is assumed to take the short way, across the antimeridian.
"""


def split(shape: BaseGeometry, *, wraps: bool) -> BaseGeometry:
    """Return the geometry split at the antimeridian, or unchanged if it needs no split.

    Args:
        shape: A geometry in longitude and latitude.
        wraps: Whether the file's CRS is geographic or cylindrical, so that an edge may really span
            most of the world. In any other CRS, an edge of over 180° crosses the antimeridian.
    """
    longest = _LONGEST_EDGE if wraps else 180
    parts = shapely.get_parts(shapely.get_parts(shape)).tolist()
    pieces = [_pieces(part, longest) for part in parts]
    if all(cut is None for cut in pieces):
        return shape
    kept: list[Any] = [
        piece
        for part, cut in zip(parts, pieces, strict=True)
        for piece in ([part] if cut is None else cut)
    ]
    if all(isinstance(piece, Polygon) for piece in kept):
        return shapely.union_all(shapely.make_valid(kept, method="structure", keep_collapsed=False))
    if all(isinstance(piece, LineString) for piece in kept):
        return shapely.MultiLineString(kept)
    all_points = all(isinstance(piece, Point) for piece in kept)
    return shapely.MultiPoint(kept) if all_points else shapely.GeometryCollection(kept)


def _pieces(part: BaseGeometry, longest: float) -> list[BaseGeometry] | None:
    """Split a point, line or polygon into pieces of the same type. Return None if it needs no
    split.
    """
    paths = shapely.get_rings(part) if isinstance(part, Polygon) else [part]
    coordinates = [shapely.get_coordinates(path) for path in paths]
    unwrapped = [_unwrapped(points, longest) for points in coordinates]
    if all(np.abs(points[:, 0]).max(initial=0) <= 180 for points in unwrapped):
        return None
    if isinstance(part, Point):
        return [Point((part.x + 180) % 360 - 180, part.y)]
    if isinstance(part, LineString):
        return _wrapped_parts(LineString(unwrapped[0]), LineString)
    outer, *holes = (
        shapely.union_all(_wrapped_parts(_ring_polygon(ring), Polygon)) for ring in unwrapped
    )
    return [*shapely.get_parts(outer - shapely.union_all(holes))]


def _unwrapped(points: Coordinates, longest: float) -> Coordinates:
    """Shift longitudes by multiples of 360°, so that the path does not jump at the antimeridian.

    An edge from exactly -180° to 180° is not a jump. It follows the border of the map, as the
    southern edge of Antarctica does.
    """
    steps, on_antimeridian = np.diff(points[:, 0]), np.abs(points[:, 0]) == 180
    jumps = (np.abs(steps) > longest) & ~(on_antimeridian[1:] & on_antimeridian[:-1])
    turns = np.cumsum([0, *(-np.sign(steps) * jumps)])[: len(points)]
    return np.column_stack([points[:, 0] + 360 * turns, points[:, 1]])


def _ring_polygon(ring: Coordinates) -> BaseGeometry:
    """Return the valid polygon that an unwrapped ring encloses."""
    if abs(ring[-1, 0] - ring[0, 0]) > 180:  # The ring circles a pole, so close it there.
        pole = np.copysign(90, ring[:, 1].mean())
        ring = np.vstack([ring, (ring[-1, 0], pole), (ring[0, 0], pole)])
    return shapely.make_valid(Polygon(ring), method="structure", keep_collapsed=False)


def _wrapped_parts(shape: BaseGeometry, kind: type[BaseGeometry]) -> list[BaseGeometry]:
    """Cut an unwrapped geometry into parts within ±180°, and return the parts of type `kind`."""
    copies = [translate(shape, 360 * turns) & WORLD for turns in (-2, -1, 0, 1, 2)]
    parts = shapely.get_parts(shapely.get_parts(copies))
    return [part for part in parts if isinstance(part, kind) and not part.is_empty]
