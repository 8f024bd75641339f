"""Cutting a shape in longitude and latitude where it crosses or passes 180°."""

from typing import Any

import numpy as np
import shapely
from shapely import LineString, Point, Polygon
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.lonlat import WORLD, Coordinates

_LONGEST_EDGE = 340
"""In degrees, where a file could spell one. A longer one is taken to go the other way round."""


def split(shape: BaseGeometry, *, wraps: bool) -> BaseGeometry:
    """`wraps` says that it came from a CRS in which an edge may span most of the world."""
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
    points = all(isinstance(piece, Point) for piece in kept)
    return shapely.MultiPoint(kept) if points else shapely.GeometryCollection(kept)


def _pieces(part: BaseGeometry, longest: float) -> list[BaseGeometry] | None:
    """Of the same kind. None if it needs no cut."""
    paths = shapely.get_rings(part) if isinstance(part, Polygon) else [part]
    given = [shapely.get_coordinates(path) for path in paths]
    whole = [_unwrapped(points, longest) for points in given]
    if all(np.abs(points[:, 0]).max(initial=0) <= 180 for points in whole):
        return None
    if isinstance(part, Point):
        return [Point((part.x + 180) % 360 - 180, part.y)]
    if isinstance(part, LineString):
        return _on_the_world(LineString(whole[0]), LineString)
    outer, *holes = (shapely.union_all(_on_the_world(_area(ring), Polygon)) for ring in whole)
    return [*shapely.get_parts(outer - shapely.union_all(holes))]


def _unwrapped(points: Coordinates, longest: float) -> Coordinates:
    """An edge from -180° to 180° is the world's own, as along the pole under Antarctica."""
    steps, on_the_cut = np.diff(points[:, 0]), np.abs(points[:, 0]) == 180
    jumps = (np.abs(steps) > longest) & ~(on_the_cut[1:] & on_the_cut[:-1])
    laps = np.cumsum([0, *(-np.sign(steps) * jumps)])[: len(points)]
    return np.column_stack([points[:, 0] + 360 * laps, points[:, 1]])


def _area(ring: Coordinates) -> BaseGeometry:
    if abs(ring[-1, 0] - ring[0, 0]) > 180:  # It winds round a pole.
        pole = np.copysign(90, ring[:, 1].mean())
        ring = np.vstack([ring, (ring[-1, 0], pole), (ring[0, 0], pole)])
    return shapely.make_valid(Polygon(ring), method="structure", keep_collapsed=False)


def _on_the_world(shape: BaseGeometry, kind: type[BaseGeometry]) -> list[BaseGeometry]:
    laps = [translate(shape, 360 * lap) & WORLD for lap in (-2, -1, 0, 1, 2)]
    parts = shapely.get_parts(shapely.get_parts(laps))
    return [part for part in parts if isinstance(part, kind) and not part.is_empty]
