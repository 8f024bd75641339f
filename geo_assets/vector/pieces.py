"""Cut a large geometry down to each of its tiles, so that no tile costs as much as the whole."""

import threading
from collections import OrderedDict

import shapely
from shapely.errors import GEOSException
from shapely.geometry.base import BaseGeometry

from geo_assets.core.grid import Grid, Tile
from geo_assets.sql import Connection, query

LARGE = 5_000
"""A geometry is cut down if it has more vertices than this."""
_KEPT_VERTICES = 6_000_000


class Pieces:
    """Cuts a tile's piece from that of its parent, and keeps the recent ones. Threads may share it.

    Every piece comes from the same chain of cuts, so it does not depend on what is kept.
    """

    def __init__(self, layer_name: str, grid: Grid) -> None:
        self._layer_name, self._grid, self._lock = layer_name, grid, threading.RLock()
        self._kept, self._vertices = OrderedDict[tuple[int, Tile | None], BaseGeometry](), 0

    def wkb(self, connection: Connection, id_: int, tile: Tile) -> bytes:
        """Return the part of a feature's geometry that lies in a tile, its buffer and a margin."""
        with self._lock:
            return self._piece(connection, id_, tile).wkb

    def _piece(self, connection: Connection, id_: int, tile: Tile | None) -> BaseGeometry:
        if (piece := self._kept.get(key := (id_, tile))) is not None:
            self._kept.move_to_end(key)
            return piece
        if tile is None:
            where = {"layer": self._layer_name, "ids": [id_]}
            (row,) = connection.execute(query("feature_shapes"), where, binary=True)
            piece = shapely.from_wkb(row.shape)
        else:
            piece = self._cut(
                self._piece(connection, id_, tile.ancestor(tile.z - 1) if tile.z else None), tile
            )
        self._kept[key] = piece
        self._vertices += _weight(piece)
        while self._vertices > _KEPT_VERTICES and len(self._kept) > 1:
            self._vertices -= _weight(self._kept.popitem(last=False)[1])
        return piece

    def _cut(self, shape: BaseGeometry, tile: Tile) -> BaseGeometry:
        box = shapely.box(*self._grid.reach(tile)).buffer(
            self._grid.buffer(tile.z), join_style="mitre"
        )
        if shape.is_empty or box.covers(shape.envelope):
            return shape
        try:
            return shapely.clip_by_rect(shape, *box.bounds)
        except GEOSException:  # The quick method fails on a few degenerate rings.
            return shapely.make_valid(shape, method="structure") & box


def _weight(piece: BaseGeometry) -> int:
    return 100 + int(shapely.get_num_coordinates(piece))
