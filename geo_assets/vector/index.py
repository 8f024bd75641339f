"""Hold a layer's feature index: a NumPy array with the id, digest and bounds of every feature.

Planning works on this array, so it needs to fetch only a few geometries from the database.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from geo_assets.ledger.features import FeatureVersion
from geo_assets.sql import Connection, fetch_one, query, run

Index = NDArray[Any]
"""A structured array of type `ROW`, with one row for each feature."""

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
"""One row of the index. Each field is the column of `feature_version` that has the same name.

`delivery` is the lineage record of the feature's file, and `kind` is Shapely's geometry type id.
`corners` counts the vertices, `tags` counts the properties, and `weight` is the size of the
properties' values in bytes.
"""


class IndexLoader:
    """Loads the index of a revision, and caches it so that later loads fetch only changes."""

    def __init__(self) -> None:
        # The manifests' digests identify the cached index, since they cover the layer and every id.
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
            parameters = {"layer": layer_name, "after": self._last_id, "last": rows[-1].last_id}
            packed = connection.execute(query("feature_index"), parameters, binary=True)
            new = np.frombuffer(b"".join(row.packed for row in packed), ROW.newbyteorder(">"))
            index = np.concatenate([self._index, new], dtype=ROW)
            replaced = fetch_one(connection, "features_replaced", **parameters).ids
            self._index = index[~np.isin(index["id"], replaced)]
            self._manifests, self._last_id = manifests, rows[-1].last_id
        return self._index


def index_of(versions: Sequence[FeatureVersion]) -> Index:
    """Build an index of feature versions that are not in the database yet.

    Only the fields that planning needs are filled in, so the result cannot be used for rendering.
    """
    index = np.zeros(len(versions), ROW)
    for start in range(0, len(versions), 10_000):
        chunk, rows = versions[start : start + 10_000], index[start : start + 10_000]
        shapes = shapely.from_wkb([version.shape for version in chunk])
        rows["id"], rows["kind"] = [version.id for version in chunk], shapely.get_type_id(shapes)
        rows["digest"] = np.frombuffer(b"".join(version.digest or b"" for version in chunk), "V32")
        for side, values in zip(SIDES, shapely.bounds(shapes).T, strict=True):
            rows[side] = values
    return index


def sizes(index: Index) -> NDArray[np.float64]:
    """Return the size of each feature, which is the width plus the height of its bounding box."""
    return np.asarray((index["east"] - index["west"]) + (index["north"] - index["south"]))


def in_tile_order(index: Index) -> Index:
    """Sort features as a tile holds them: the largest first, and by digest among equal sizes.

    Small features are thus drawn on top, and are the first to be left out of a tile that is too
    big.
    """
    digests = np.ascontiguousarray(index["digest"]).view(">u8").reshape(-1, 4)
    return index[np.lexsort((digests[:, 1], digests[:, 0], -sizes(index)))]
