"""Hold a layer's feature index: a NumPy array with the id, digest and bounds of every feature.

Planning works on this array, so it needs to fetch only a few geometries from the database. It is
the largest thing in memory, so the code here avoids making copies of it.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from geo_assets.core.keys import Recipe
from geo_assets.sql import Connection, query, run

Index = NDArray[Any]
"""A structured array of type `ROW`, with one row for each feature."""

SIDES = ("west", "south", "east", "north")
_STORED = [
    ("id", "i8"),
    ("digest", "V32"),
    *((side, "f8") for side in SIDES),
    *(("corners", "i4"), ("weight", "i4"), ("tags", "i2")),
    *(("part", "i2"), ("kind", "i1"), ("min_zoom", "i1")),
]
ROW = np.dtype([*_STORED, ("delivery", "i4")], align=True)
"""One row of the index. Most fields are the columns of `feature_version` that have the same names.

`kind` is Shapely's geometry type id. `corners` counts the vertices, `tags` counts the properties,
and `weight` is the size of their values in bytes. `part` is a position in the recipe's `parts`, or
-1 for a sublayer that has gone. `delivery` is a position in `Features.deliveries`.
"""
_ROWS_AT_ONCE = 1 << 18


class Features(NamedTuple):
    """The features of a revision, in the order in which a tile holds them."""

    rows: Index
    deliveries: Sequence[UUID] = ()
    """The lineage records of the files that brought them, in sorted order."""


class IndexLoader:
    """Loads the index of a revision, and caches it so that later loads fetch only changes."""

    def __init__(self) -> None:
        # The manifests' digests identify the cached index, since they cover the layer and every id.
        self._manifests: list[bytes] = []
        self._sublayers: list[str | None] = []
        self._features = Features(np.empty(0, ROW))

    def load(
        self, connection: Connection, layer_name: str, revision: int, recipe: Recipe
    ) -> Features:
        """Return the features that the layer has at that revision, in the recipe's sublayers."""
        rows = run(connection, "feature_manifests", layer=layer_name, revision=revision).fetchall()
        manifests = [row.sha256 for row in rows]
        sublayers = [part.name for part in recipe.sublayers or ()]
        if (manifests[: len(self._manifests)], sublayers) != (self._manifests, self._sublayers):
            self._manifests, self._sublayers = [], sublayers
            self._features = Features(np.empty(0, ROW))
        if new := rows[len(self._manifests) :]:
            self._features, self._manifests = self._extended(connection, layer_name, new), manifests
        return self._features

    def _extended(
        self, connection: Connection, layer_name: str, manifests: Sequence[Any]
    ) -> Features:
        """Return the cached features with the changes that the manifests hold."""
        span = {
            "layer": layer_name,
            "after": manifests[0].first_id - 1,
            "last": manifests[-1].last_id,
        }
        ((packed,),) = connection.execute(query("features_replaced"), span, binary=True)
        replaced = np.sort(np.frombuffer(packed or b"", ">i8").astype(np.int64))
        old, deliveries = self._features
        numbers = {delivery.bytes: number for number, delivery in enumerate(deliveries)}
        # Memory that is never written to costs nothing, so the array may be too long at first.
        most_added = sum(manifest.last_id - manifest.first_id + 1 for manifest in manifests)
        index, length = np.empty(len(old) + most_added, ROW), 0

        def added() -> Iterator[Index]:
            for manifest in manifests:
                ids = {"layer": layer_name, "first": manifest.first_id, "last": manifest.last_id}
                parameters = {**ids, "sublayers": self._sublayers}
                (row,) = connection.execute(query("feature_index"), parameters, binary=True)
                stored = np.frombuffer(row.packed or b"", np.dtype(_STORED).newbyteorder(">"))
                rows = np.empty(len(stored), ROW)
                rows[[name for name, _ in _STORED]] = stored
                distinct, which = np.unique(
                    np.frombuffer(row.deliveries or b"", "V16"), return_inverse=True
                )
                known = [numbers.setdefault(id_, len(numbers)) for id_ in distinct.tolist()]
                rows["delivery"] = np.array(known, np.int32)[which]
                yield rows

        for source in (in_pieces(old), added()):
            for rows in source:
                kept = rows[~is_among(rows["id"], replaced)]
                index[length : length + len(kept)] = kept
                length += len(kept)
        index, ids = index[:length], list(numbers)
        used = sorted(np.unique(index["delivery"]).tolist(), key=ids.__getitem__)
        renumbered = np.zeros(len(ids), np.int32)
        renumbered[used] = range(len(used))
        index["delivery"] = renumbered[index["delivery"]]
        return Features(sort_in_tile_order(index), [UUID(bytes=ids[number]) for number in used])


class DigestLookup:
    """Finds digests in an array by their first 8 bytes, and then compares them in full."""

    def __init__(self, digests: NDArray[Any]) -> None:
        self._digests, self._order = digests, np.argsort(starts := _starts(digests))
        self._starts = starts[self._order]

    def find(self, digests: NDArray[Any]) -> NDArray[np.int64]:
        """Return the position of each digest, or -1."""
        if not len(self._digests):
            return np.full(len(digests), -1)
        places = np.searchsorted(self._starts, _starts(digests)).clip(max=len(self._digests) - 1)
        found = self._order[places]
        return np.where(self._digests[found] == digests, found, -1)


def _starts(digests: NDArray[Any]) -> NDArray[np.uint64]:
    words = np.dtype([("words", "<u8", digests.itemsize // 8)])
    return np.array(digests.view(words)["words"][:, 0])


def in_pieces(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield views of a long array, so that what is computed from each stays small."""
    return (array[start : start + _ROWS_AT_ONCE] for start in range(0, len(array), _ROWS_AT_ONCE))


def is_among(values: NDArray[Any], ordered: NDArray[Any]) -> NDArray[np.bool_]:
    """Return which of the values are in a sorted array."""
    if not len(ordered):
        return np.zeros(len(values), np.bool_)
    return np.asarray(
        ordered[np.searchsorted(ordered, values).clip(max=len(ordered) - 1)] == values
    )


def sizes(index: Index) -> NDArray[np.float64]:
    """Return the size of each feature, which is the width plus the height of its bounding box."""
    return np.asarray((index["east"] - index["west"]) + (index["north"] - index["south"]))


def sort_in_tile_order(index: Index) -> Index:
    """Sort features in place: by sublayer, then the largest first, and then by digest.

    Small features are thus drawn on top, and are the first to be left out of a tile that is too
    big.
    """
    words = index["digest"].view(np.dtype([("words", ">u8", 4)]))["words"]
    order = np.lexsort((words[:, 1], words[:, 0], -sizes(index), index["part"]))
    for name in ROW.names or ():
        index[name] = index[name][order]
    return index
