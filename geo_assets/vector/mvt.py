"""Encode a layer of a Mapbox Vector Tile. The loops over its features are in `core/native`."""

from collections.abc import Iterable
from json.encoder import encode_basestring
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geo_assets.core import native
from geo_assets.core.grid import VECTOR_BUFFER, VECTOR_UNITS

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int64]

MOST_VERTICES = 1024
"""`draw` gives no commands for a geometry that has more vertices."""
_NO_KEY = 1 << 30
"""Skipping this many bytes leaves nothing of a key, so the feature gets no id."""


class Drawing(NamedTuple):
    """The drawing commands of some geometries."""

    commands: Bytes
    shapes: Offsets
    """A row for each geometry, with the start and the end of its commands, and its type."""

    def undrawn(self) -> Offsets:
        """Return the positions of the geometries that have no commands."""
        return np.flatnonzero(self.shapes[:, 0] == self.shapes[:, 1])

    def completed(self, positions: Offsets, others: "Drawing") -> "Drawing":
        """Return a drawing in which the geometries at these positions are those of `others`."""
        shapes, shift = self.shapes.copy(), len(self.commands)
        shapes[positions] = others.shapes + np.array([shift, shift, 0])
        return Drawing(np.concatenate([self.commands, others.commands]), shapes)


def draw(
    wkb: Bytes,
    spans: Offsets,
    corner: tuple[float, float],
    unit: float,
    tolerances: NDArray[np.float64],
) -> Drawing:
    """Simplify, round and clip points, lines and polygons.

    A geometry gets no commands if nothing is left of it, or if it is a polygon that may have
    become invalid. Neither does a multipoint or a collection.

    Args:
        spans: The start and the end of each geometry in `wkb`, which is little-endian.
        corner: The tile's left and top edges.
        unit: The size of one tile unit.
        tolerances: How far each geometry may be simplified, in tile units.
    """
    frame = np.array([*corner, unit, VECTOR_UNITS, VECTOR_BUFFER], np.float64)
    return _draw(wkb, spans, frame, tolerances)


def draw_unchanged(shapes: list[bytes]) -> Drawing:
    """Encode WKB geometries that are already in whole tile units. Empty bytes give no commands."""
    ends = np.cumsum([0, *map(len, shapes)])
    spans = np.column_stack([ends[:-1], ends[1:]])
    return _draw(np.frombuffer(b"".join(shapes), np.uint8), spans, 0, 0)


def _draw(
    wkb: Bytes,
    spans: Offsets,
    frame: NDArray[np.float64] | int,
    tolerances: NDArray[np.float64] | int,
) -> Drawing:
    # A vertex takes 16 bytes in WKB. Even where it is clipped, its commands take fewer.
    out = np.empty(int((spans[:, 1] - spans[:, 0]).sum()) + 1, np.uint8)
    shapes = np.empty((len(spans), 3), np.int64)
    size = native.call(
        "mvt_geometries", wkb, spans, len(spans), frame, tolerances, shapes, out, len(out)
    )
    assert size < len(out)
    return Drawing(out[:size], shapes)


def encode_layer(
    name: str,
    drawing: Drawing,
    records: Bytes,
    spans: Offsets,
    *,
    tags: int,
    key_start: int | None,
    hidden: Iterable[str],
) -> bytes:
    """Return a tile that has one layer, or no bytes if no feature is drawn.

    Args:
        spans: The start and the end of each feature's record in `records`. A record has the
            feature's key and then the JSON of its properties, each followed by NUL.
        tags: The number of properties that the features have together, or more.
        key_start: Where the part of a key begins that may be the feature's id. None gives no ids.
        hidden: The names of the properties to leave out.
    """
    if not len(drawing.commands):
        return b""
    entries, count = 2 << (2 * tags).bit_length(), len(spans)
    room = len(drawing.commands) + int((spans[:, 1] - spans[:, 0]).sum()) + 12 * tags + 32 * count
    out, names = np.empty(4 * room, np.uint8), ",".join(map(encode_basestring, hidden))
    size = native.call(
        "mvt_features",
        *(records, spans[:, 0].copy(), count, _NO_KEY if key_start is None else key_start),
        *(drawing.commands, drawing.shapes, np.frombuffer(f"{names}\0".encode(), np.uint8)),
        *(np.zeros((entries, 2), np.uint64), entries, out, room),
    )
    assert size < len(out)
    version, extent = b"\x78\x02", b"\x28" + _varint(VECTOR_UNITS)
    return _field(3, _field(1, name.encode()) + out[:size].tobytes() + extent + version)


def _field(number: int, data: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
