"""A manifest: tile or feature versions of a commit, which the journal vouches for by its digest."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from geo_assets.core.errors import StoreError
from geo_assets.core.grid import Tile
from geo_assets.core.keys import canonical_json, sha256
from geo_assets.ledger.features import repack_features
from geo_assets.sql import Connection, run
from geo_assets.sql.addresses import address_of
from geo_assets.storage.store import Store, StoreObject, manifest_name

MEDIA_TYPE = "application/json"
BLOCK_ALGORITHM, OVERVIEW_ALGORITHM = "geo-assets.tiles", "geo-assets.overviews"

JournalRecord = Mapping[str, Any]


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
    left_out: int | None = None


def pack_manifest(
    layer: str, revision: int, recipe_version: bytes, versions: Sequence[TileVersion]
) -> bytes:
    """Not compressed, so that the same bytes can be made again from `tile_version`."""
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
    return canonical_json(document)


def has_tiles(record: JournalRecord) -> bool:
    return record["kind"] in ("block", "overviews")


def manifests_of(record: JournalRecord) -> dict[str, Mapping[str, Any]]:
    """Those that a journal record vouches for, by their names in the store, with their rows."""
    rows = record["rows"]["dataset"] if has_tiles(record) else feature_manifests(record)
    return {manifest_name(record["layer"], digest_in(row)): row for row in rows}


def feature_manifests(record: JournalRecord) -> list[Mapping[str, Any]]:
    return list(record["rows"].get("feature_manifest", ()))


def fetch_manifest(store: Store, row: Mapping[str, Any]) -> bytes:
    """Raises StoreError if it is lost or altered."""
    manifest = store.get(name := manifest_name(row["layer"], digest_in(row)))
    if sha256(manifest) != digest_in(row):
        raise StoreError(
            f"{store.uri(name)} does not match its digest.\nRun `geo-assets verify --repair`."
        )
    return manifest


def read_manifest(store: Store, record: JournalRecord) -> list[TileVersion]:
    """Of a record that has tiles. Raises StoreError."""
    manifest = fetch_manifest(store, *record["rows"]["dataset"])
    return [
        TileVersion(Tile.parse(tile), *map(_unhex, values))
        for tile, *values in json.loads(manifest)["tiles"]
    ]


def rewrite_manifest(
    connection: Connection, store: Store, record: JournalRecord, name: str
) -> None:
    """From the database's rows, provided that they are still those that it held."""
    row = manifests_of(record)[name]
    data = _repack(connection, record) if has_tiles(record) else repack_features(connection, row)
    if sha256(data) != digest_in(row):
        raise StoreError(
            f"The store lacks {name}, and the database's rows are not those that it "
            "held.\nRestore one of the two from a backup; `geo-assets audit` says more."
        )
    store.put([StoreObject(name, data)])


def digest_in(row: Mapping[str, Any]) -> bytes:
    return bytes.fromhex(row["sha256"].removeprefix("\\x"))


def _repack(connection: Connection, record: JournalRecord) -> bytes:
    (step,) = record["rows"]["process_step"]
    versions = [
        TileVersion(address_of(row), *(getattr(row, name) for name in TileVersion._fields[1:]))
        for row in run(connection, "versions_of_step", step=step["id"])
    ]
    recipe_version = bytes.fromhex(step["parameters"]["recipe_version"])
    return pack_manifest(record["layer"], record["revision"], recipe_version, sorted(versions))


def _unhex(value: Any) -> Any:
    return bytes.fromhex(value) if isinstance(value, str) else value
