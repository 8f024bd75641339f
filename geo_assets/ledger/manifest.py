"""Read and write manifests, the stored files that list a commit's tile or feature versions.

The commit's record in the journal holds each manifest's digest, so a changed manifest is detected.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

from geo_assets.core.errors import StoreError
from geo_assets.core.grid import Tile
from geo_assets.core.keys import canonical_json, sha256
from geo_assets.ledger.features import FeatureManifestRow, repack_features
from geo_assets.sql import Connection, run
from geo_assets.sql.addresses import address_of
from geo_assets.storage.store import Store, StoreObject, manifest_name

MEDIA_TYPE = "application/json"
BLOCK_ALGORITHM, OVERVIEW_ALGORITHM = "geo-assets.tiles", "geo-assets.overviews"
"""The algorithms that the lineage records for the steps that build blocks and overviews."""


class JournalRecord(TypedDict):
    """A record of the journal, parsed from JSON. Some kinds of record have further keys."""

    number: int
    kind: str
    layer: str | None
    rows: Mapping[str, Sequence[Any]]
    """The rows that the commit inserted, by table."""
    revision: NotRequired[int]
    """The revision that was being built, if the commit is one of tiles."""


class ManifestRow(TypedDict):
    """The columns that locate a manifest, in a journal record's row for that manifest."""

    layer: str
    sha256: str
    """The manifest's digest in PostgreSQL's hex format. `digest_in` decodes it."""


class TileVersion(NamedTuple):
    """A row of `tile_version` and of a manifest. A row with only an address records a removal.

    The names and the order of the fields are stored in manifests, so they must not change.
    """

    tile: Tile
    work_key: bytes | None = None
    source_digest: bytes | None = None
    sha256: bytes | None = None
    size: int | None = None
    valid_px_pct: float | None = None
    inputs: list[int] | None = None
    """The numbers of the step's inputs that touch the tile."""
    used: list[int] | None = None
    """The numbers of the step's inputs that are visible in the tile."""
    left_out: int | None = None
    """How many features were left out of a vector tile."""


def pack_manifest(
    layer_name: str, revision: int, recipe_version: bytes, versions: Sequence[TileVersion]
) -> bytes:
    """Encode tile versions as a manifest.

    The JSON is not compressed, so that the same bytes can always be rebuilt from `tile_version`.
    """
    document = {
        "layer": layer_name,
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
    """Return whether the record is that of a commit of tiles, which has one manifest of tiles."""
    return record["kind"] in ("block", "overviews")


def manifests_of(record: JournalRecord) -> dict[str, ManifestRow]:
    """Return the record's rows for manifests, by each manifest's name in the store."""
    rows = record["rows"]["dataset"] if has_tiles(record) else feature_manifests(record)
    return {manifest_name(row["layer"], digest_in(row)): row for row in rows}


def feature_manifests(record: JournalRecord) -> list[FeatureManifestRow]:
    """Return the record's rows of the table `feature_manifest`."""
    return list(record["rows"].get("feature_manifest", ()))


def fetch_manifest(store: Store, row: ManifestRow) -> bytes:
    """Return a manifest's bytes from the store. Raises StoreError if it is lost or altered."""
    manifest = store.get(name := manifest_name(row["layer"], digest_in(row)))
    if sha256(manifest) != digest_in(row):
        raise StoreError(
            f"{store.uri(name)} does not match its digest.\nRun `geo-assets verify --repair`."
        )
    return manifest


def read_manifest(store: Store, record: JournalRecord) -> list[TileVersion]:
    """Return the versions in a commit of tiles. Raises StoreError as `fetch_manifest` does."""
    manifest = fetch_manifest(store, *record["rows"]["dataset"])
    return [
        TileVersion._make(
            [Tile.parse(tile), *(bytes.fromhex(v) if isinstance(v, str) else v for v in values)]
        )
        for tile, *values in json.loads(manifest)["tiles"]
    ]


def rewrite_manifest(
    connection: Connection, store: Store, record: JournalRecord, name: str
) -> None:
    """Rebuild one of a record's manifests from the database, and put it in the store.

    Raises:
        StoreError: If the rebuilt manifest does not have the digest that the record holds.
    """
    row = manifests_of(record)[name]
    if has_tiles(record):
        data = _repack_tiles(connection, row["layer"], record)
    else:
        by_digest = {digest_in(row): row for row in feature_manifests(record)}
        data = repack_features(connection, by_digest[digest_in(row)])
    if sha256(data) != digest_in(row):
        raise StoreError(
            f"The store lacks {name}, and it cannot be rebuilt because its rows in the database "
            "have changed.\nRestore the store or the database from a backup. `geo-assets audit` "
            "lists the changed rows."
        )
    store.put([StoreObject(name, data)])


def digest_in(row: ManifestRow) -> bytes:
    """Return the digest of the manifest that the row describes."""
    return bytes.fromhex(row["sha256"].removeprefix("\\x"))


def _repack_tiles(connection: Connection, layer_name: str, record: JournalRecord) -> bytes:
    """Rebuild the manifest of a commit of tiles from its rows in `tile_version`."""
    (step,) = record["rows"]["process_step"]
    versions = [
        TileVersion(address_of(row), *(getattr(row, name) for name in TileVersion._fields[1:]))
        for row in run(connection, "versions_of_step", step=step["id"])
    ]
    recipe_version = bytes.fromhex(step["parameters"]["recipe_version"])
    return pack_manifest(layer_name, record["revision"], recipe_version, sorted(versions))
