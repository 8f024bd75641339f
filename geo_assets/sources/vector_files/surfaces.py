"""Convert the geometry types that Shapely cannot read: surfaces, and curves inside a collection.

A TIN, a polyhedral surface or a triangle becomes its footprint. GDAL reads a shapefile's MultiPatch
as one of those types, or as a collection of them. All WKB here comes from pyogrio, so it is
little-endian and 2D, and its second byte is the type code.
"""

import io
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyogrio.raw
import shapely
from numpy.typing import NDArray
from pyogrio._geometry import GEOMETRY_TYPES
from shapely.errors import ShapelyError
from shapely.geometry.base import BaseGeometry

from geo_assets.sources.scene_errors import UnusableScene

_POINT, _LINE, _POLYGON, _COLLECTION, _CIRCULAR_STRING, _TRIANGLE = 1, 2, 3, 7, 8, 17
_CURVES = range(8, 13)
_SURFACES = range(15, 18)
_MAY_NEED_CONVERSION = {_COLLECTION, *_SURFACES}

# pyogrio refuses a layer that declares a type missing from this table, though it can read its WKB.
for _code in range(13, 18):
    for _dimensions in (0, 1000, 2000, 3000):
        GEOMETRY_TYPES.setdefault(_code + _dimensions, "Unknown")


def simplify_types(shapes: NDArray[Any]) -> None:
    """Replace each WKB geometry that Shapely cannot read with one that it can, in place."""
    rows = (
        row for row, wkb in enumerate(shapes.tolist()) if wkb and wkb[1] in _MAY_NEED_CONVERSION
    )
    members = {row: list(_members(shapes[row])) for row in rows}
    curves = [wkb for parts in members.values() for wkb in parts if wkb[1] in _CURVES]
    linear = dict(zip(curves, _linearized(curves), strict=True))
    for row, parts in members.items():
        if any(wkb[1] in _SURFACES or wkb in linear for wkb in parts):
            try:
                shapes[row] = _joined([linear.get(wkb, wkb) for wkb in parts]).wkb
            except ShapelyError as error:
                raise UnusableScene(
                    f"has a surface that cannot be flattened in feature {row + 1}: {error}.\n"
                    "Correct it, or save it as polygons."
                ) from None


def _joined(members: list[bytes]) -> BaseGeometry:
    """Combine WKB geometries into one. If any is a surface, all areas merge into one footprint."""
    faces = [face for wkb in members if wkb[1] in _SURFACES for face in _faces(wkb)]
    others = [wkb for wkb in members if wkb[1] not in _SURFACES]
    shapes = [shape for shape in shapely.from_wkb(others, on_invalid="fix") if shape is not None]
    if not faces:
        return shapely.GeometryCollection(shapes)
    areas = [shape for shape in shapes if shapely.get_dimensions(shape) == 2]
    rest = [shape for shape in shapes if shapely.get_dimensions(shape) < 2]
    footprint = _footprint(shapely.get_parts([*shapely.from_wkb(faces, on_invalid="fix"), *areas]))
    return shapely.GeometryCollection([footprint, *rest]) if rest else footprint


def _footprint(faces: NDArray[Any]) -> BaseGeometry:
    """Return the union of the faces in 2D. If all are vertical walls, return their lines."""
    areas = shapely.make_valid(faces, method="structure", keep_collapsed=False)
    footprint: BaseGeometry = shapely.union_all(areas)
    if footprint.is_empty:
        footprint = shapely.line_merge(shapely.union_all(shapely.boundary(faces)))
    return footprint


def _faces(surface: bytes) -> Iterator[bytes]:
    """Yield the faces of a surface as WKB polygons. A triangle needs only a new type code."""
    for face in [surface] if surface[1] == _TRIANGLE else _children(surface):
        yield struct.pack("<BI", 1, _POLYGON) + face[5:]


def _members(wkb: bytes) -> Iterator[bytes]:
    """Yield the shape itself or, for a collection, its members at any depth."""
    if wkb[1] != _COLLECTION:
        yield wkb
        return
    for child in _children(wkb):
        yield from _members(child)


def _children(wkb: bytes) -> Iterator[bytes]:
    """Yield the direct members of a WKB collection or surface."""
    start = 9
    for _ in range(_count_at(wkb, 5)):
        yield wkb[start : (start := _end_of(wkb, start))]


def _end_of(wkb: bytes, start: int) -> int:
    """Return the position after the geometry that begins at `start`."""
    kind = wkb[start + 1]
    if kind == _POINT:
        return start + 21
    count, position = _count_at(wkb, start + 5), start + 9
    if kind in (_LINE, _CIRCULAR_STRING):
        return position + 16 * count
    for _ in range(count):
        if kind in (_POLYGON, _TRIANGLE):
            position += 4 + 16 * _count_at(wkb, position)
        else:
            position = _end_of(wkb, position)
    return position


def _count_at(wkb: bytes, position: int) -> int:
    return int.from_bytes(wkb[position : position + 4], "little")


def _linearized(curves: list[bytes]) -> list[bytes]:
    """Approximate WKB curves with straight segments.

    pyogrio does this only for a feature's whole geometry, and only while reading. So each curve is
    written as a feature to a GeoPackage in memory, and read back.
    """
    if not curves:
        return []
    file, shapes = io.BytesIO(), np.array(curves, object)
    pyogrio.raw.write(file, shapes, [], [], driver="GPKG", layer="curves", geometry_type="Unknown")
    return list(pyogrio.raw.read(file.getvalue())[2])
