"""A manifest: the tile versions of one commit, which the journal vouches for by its digest."""

import gzip
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from geo_assets.errors import StoreError
from geo_assets.grid import Tile
from geo_assets.keys import canonical_json, sha256
from geo_assets.store import Store, manifest_name

MEDIA_TYPE = "application/gzip"
BLOCK_ALGORITHM, OVERVIEW_ALGORITHM = "geo-assets.tiles", "geo-assets.overviews"


class TileVersion(NamedTuple):
    """A row of `tile_version` and of a manifest. With only an address, it is a removal."""

    tile: Tile
    work_key: bytes | None = None
    source_digest: bytes | None = None
    sha256: bytes | None = None
    size: int | None = None
    valid_px_pct: float | None = None
    inputs: list[int] | None = None
    """The numbers of the step's inputs that touch it."""
    used: list[int] | None = None


def pack_manifest(
    layer: str, revision: int, recipe_version: bytes, versions: Sequence[TileVersion]
) -> bytes:
    document = {
        "layer": layer,
        "revision": revision,
        "recipe_version": recipe_version.hex(),
        "columns": TileVersion._fields,
        "tiles": [
            [str(tile), *(value.hex() if isinstance(value, bytes) else value for value in rest)]
            for tile, *rest in versions
        ],
    }
    return gzip.compress(canonical_json(document), compresslevel=1, mtime=0)


def read_manifest(store: Store, record: Mapping[str, Any]) -> list[TileVersion]:
    """The one that a journal record names. Raises StoreError if it is lost or altered."""
    digest = bytes.fromhex(record["rows"]["dataset"][0]["sha256"].removeprefix("\\x"))
    name = manifest_name(record["layer"], digest)
    manifest = store.get(name)
    if sha256(manifest) != digest:
        raise StoreError(f"{store.uri(name)} does not match its digest.\nRestore it from a backup.")
    return [
        TileVersion(Tile.parse(tile), *map(_unhex, values))
        for tile, *values in json.loads(gzip.decompress(manifest))["tiles"]
    ]


def _unhex(value: Any) -> Any:
    return bytes.fromhex(value) if isinstance(value, str) else value
