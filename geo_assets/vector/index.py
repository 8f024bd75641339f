"""What planning needs of each feature, as one array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from geo_assets.ledger.features import FeatureVersion
from geo_assets.sql import Connection, fetch_one, query, run

Index = NDArray[Any]
"""Of ROW."""

SIDES = ("west", "south", "east", "north")
ROW = np.dtype(
    [
        ("id", "i8"),
        ("digest", "V32"),
        ("delivery", "V16"),
        *((side, "f8") for side in SIDES),
        *((name, "i4") for name in ("kind", "corners", "tags", "weight")),
    ]
)
"""The columns of `feature_version` that have these names."""


class IndexLoader:
    """Loads the index of a revision. After the first time, it fetches only what is newer."""

    def __init__(self) -> None:
        # A manifest's digest covers the layer's name and every id, so these identify the index.
        self._manifests: list[bytes] = []
        self._last_id = 0
        self._index: Index = np.empty(0, ROW)

    def load(self, connection: Connection, layer_name: str, revision: int) -> Index:
        """Return one row for each feature that the layer has at that revision."""
        rows = run(connection, "feature_manifests", layer=layer_name, revision=revision).fetchall()
        manifests = [row.sha256 for row in rows]
        if manifests[: len(self._manifests)] != self._manifests:
            self._manifests, self._last_id, self._index = [], 0, np.empty(0, ROW)
        if manifests != self._manifests:
            where = {"layer": layer_name, "after": self._last_id, "last": rows[-1].last_id}
            packed = connection.execute(query("feature_index"), where, binary=True)
            new = np.frombuffer(b"".join(row.packed for row in packed), ROW.newbyteorder(">"))
            index = np.concatenate([self._index, new], dtype=ROW)
            replaced = fetch_one(connection, "features_replaced", **where).ids
            self._index = index[~np.isin(index["id"], replaced)]
            self._manifests, self._last_id = manifests, rows[-1].last_id
        return self._index


def index_of(versions: Sequence[FeatureVersion]) -> Index:
    """For features that are not recorded yet. It serves to plan, but not to render."""
    index = np.zeros(len(versions), ROW)
    for start in range(0, len(versions), 10_000):
        some, rows = versions[start : start + 10_000], index[start : start + 10_000]
        shapes = shapely.from_wkb([one.shape for one in some])
        rows["id"], rows["kind"] = [one.id for one in some], shapely.get_type_id(shapes)
        rows["digest"] = np.frombuffer(b"".join(one.digest or b"" for one in some), "V32")
        for side, values in zip(SIDES, shapely.bounds(shapes).T, strict=True):
            rows[side] = values
    return index


def sizes(index: Index) -> NDArray[np.float64]:
    """The width and the height of each feature, added."""
    return np.asarray((index["east"] - index["west"]) + (index["north"] - index["south"]))


def in_tile_order(index: Index) -> Index:
    """The largest first, and then by digest. So small features lie on top, and go first."""
    digests = np.ascontiguousarray(index["digest"]).view(">u8").reshape(-1, 4)
    return index[np.lexsort((digests[:, 1], digests[:, 0], -sizes(index)))]
