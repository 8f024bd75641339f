"""Fetch the keys, properties and geometries of features once for all the tiles of a job."""

import numpy as np

from geo_assets.sql import Connection, query
from geo_assets.vector.index import Index, is_among
from geo_assets.vector.mvt import MOST_VERTICES, Offsets

_MOST_BYTES = 64 << 20
"""Once the records take more than this, they are dropped before more are fetched."""
BYTES_PER_QUERY = 128 << 20
"""About this much is fetched at once, because a value in PostgreSQL is limited to 1 GB."""
_SIZES = np.dtype([("id", ">i8"), ("text", ">i4"), ("shape", ">i4")])


class Records:
    """The features that have been fetched so far, in the form that `vector.mvt` reads."""

    def __init__(self, connection: Connection, layer_name: str) -> None:
        self.connection, self._layer_name = connection, layer_name
        self._clear()

    def locate(self, features: Index) -> Offsets:
        """Return where in `data` each feature's record starts, and its geometry starts and ends."""
        ids = features["id"]
        if not (is_known := is_among(ids, self._ids)).all():
            if len(self.data) > _MOST_BYTES:
                self._clear()
                is_known[:] = False
            wanted, firsts = np.unique(ids[~is_known], return_index=True)
            missing = features[~is_known][firsts]
            estimates = missing["weight"] + 100 * missing["tags"].astype(np.int64) + 600
            estimates += 16 * missing["corners"].clip(max=MOST_VERTICES)
            queries = estimates.cumsum() // BYTES_PER_QUERY
            for part in np.split(wanted, np.flatnonzero(np.diff(queries)) + 1):
                self._fetch(part)
        return self._offsets[np.searchsorted(self._ids, ids)]

    def _clear(self) -> None:
        self.data = np.empty(0, np.uint8)
        self._ids, self._offsets = np.empty(0, np.int64), np.empty((0, 3), np.int64)

    def _fetch(self, ids: Offsets) -> None:
        wanted = {"layer": self._layer_name, "ids": array_literal(ids), "most": MOST_VERTICES}
        (row,) = self.connection.execute(query("feature_records"), wanted, binary=True)
        sizes = np.frombuffer(row.sizes or b"", _SIZES)
        if len(sizes) != len(ids):
            raise LookupError(f"The table feature_version lacks rows of {self._layer_name}.")
        ends = len(self.data) + np.cumsum(sizes["text"] + sizes["shape"], dtype=np.int64)
        middles = ends - sizes["shape"]
        offsets = np.column_stack([middles - sizes["text"], middles, ends])
        order = np.argsort(every := np.concatenate([self._ids, sizes["id"]]), kind="stable")
        self._ids, self._offsets = every[order], np.concatenate([self._offsets, offsets])[order]
        self.data = np.concatenate([self.data, np.frombuffer(row.records, np.uint8)])


def array_literal(numbers: Offsets) -> str:
    """Format a PostgreSQL array as text, which psycopg sends many times faster than a list."""
    return f"{{{str(numbers.tolist())[1:-1]}}}"
