"""Write the versions of a vector layer's features to the database and to manifests in the store.

The manifests let `recover` restore the features, and let `audit` detect changes to their rows.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, islice
from typing import NamedTuple, TypedDict
from uuid import UUID

from geo_assets.core.feature_properties import object_text
from geo_assets.core.keys import canonical_json, sha256
from geo_assets.ledger.journal import Row
from geo_assets.sql import Connection, query, run
from geo_assets.storage.store import Store, StoreObject, manifest_name

_VERSIONS_PER_MANIFEST = 20_000
_VERSIONS_PER_COPY = 100_000


class FeatureVersion(NamedTuple):
    """A row of `feature_version`. A row without a digest records that a feature was withdrawn.

    The names and the order of the fields are stored in manifests, so they must not change.
    """

    id: int
    replaces: int | None
    """The id of the version that this one corrects or withdraws."""
    key: str
    """The text that identifies the feature across its versions."""
    valid_at: datetime
    digest: bytes | None = None
    delivery: UUID | None = None
    """The lineage id of the source or dataset that brought this version."""
    properties: str | None = None
    """The feature's properties as a JSON object."""
    shape: bytes | None = None
    """The feature's geometry as EWKB, in the CRS of the layer's grid."""
    min_zoom: int | None = None
    """The zoom from which it is drawn. A manifest has this column only if a version needs it."""


class FeatureManifestRow(TypedDict):
    """A row of `feature_manifest`, as a journal record holds it."""

    layer: str
    revision: int
    first_id: int
    last_id: int
    sha256: str


def first_id(revision: int) -> int:
    """Return the lowest id that a feature version of the revision can have."""
    return revision << 32


def store_features(
    store: Store, layer_name: str, revision: int, versions: Iterable[FeatureVersion]
) -> list[Row]:
    """Write the versions durably to manifests, and return the new rows for `feature_manifest`."""
    rows: list[Row] = []
    waiting = iter(versions)
    while chunk := list(islice(waiting, _VERSIONS_PER_MANIFEST)):
        digest = sha256(data := _pack(layer_name, chunk))
        store.put([StoreObject(manifest_name(layer_name, digest), data)])
        ids = {"first_id": chunk[0].id, "last_id": chunk[-1].id}
        rows.append({"layer": layer_name, "revision": revision, **ids, "sha256": digest})
    if rows:
        store.flush()
    return rows


def record_features(
    connection: Connection, layer_name: str, revision: int, versions: Iterable[FeatureVersion]
) -> None:
    """Append the versions to the table `feature_version`."""
    # In a binary COPY, jsonb is the byte 1 followed by its text, and a geometry is its EWKB.
    types, waiting = (
        "text int4 int8 int8 text timestamptz bytea uuid text bytea int2",
        iter(versions),
    )
    # libpq keeps all that the server has yet to take in memory, so each COPY is short.
    for first in waiting:
        with connection.cursor().copy(query("copy_feature_versions")) as copy:
            copy.set_types(types.split())
            for *fields, properties, shape, min_zoom in chain(
                [first], islice(waiting, _VERSIONS_PER_COPY)
            ):
                jsonb = properties and f"\x01{properties}"
                copy.write_row((layer_name, revision, *fields, jsonb, shape, min_zoom))


def unpack_features(manifest: bytes) -> Iterator[FeatureVersion]:
    """Yield the feature versions that a manifest holds."""
    for id_, replaces, key, valid_at, *content in json.loads(manifest)["features"]:
        version = FeatureVersion(id_, replaces, key, datetime.fromisoformat(valid_at))
        if content:
            digest, delivery, properties, shape, *zoom = content
            version = FeatureVersion(
                *version[:4],
                bytes.fromhex(digest),
                UUID(delivery),
                properties,
                b64decode(shape),
                *zoom,
            )
        yield version


def repack_features(connection: Connection, row: FeatureManifestRow) -> bytes:
    """Rebuild a manifest's bytes from the rows that `feature_version` holds now."""
    between = {"layer": row["layer"], "first": row["first_id"], "last": row["last_id"]}
    versions = [
        FeatureVersion._make(
            (*stored[:6], object_text(stored.properties or {}), stored.shape, stored.min_zoom)
        )
        for stored in run(connection, "feature_versions_between", **between)
        if stored.revision == row["revision"]
    ]
    return _pack(row["layer"], versions)


def _pack(layer_name: str, versions: Sequence[FeatureVersion]) -> bytes:
    """Encode feature versions as a manifest."""
    # Thousands of versions share each time and each delivery, so these are formatted only once.
    times = {time: time.astimezone(UTC).isoformat() for time in {v.valid_at for v in versions}}
    deliveries = {delivery: str(delivery) for delivery in {v.delivery for v in versions}}
    rows = [
        [id_, replaces, key, times[valid_at]]
        + (
            [digest.hex(), deliveries[delivery], properties, b64encode(shape or b"").decode()]
            if digest
            else []
        )
        + ([zoom] if zoom else [])
        for id_, replaces, key, valid_at, digest, delivery, properties, shape, zoom in versions
    ]
    has_zooms = any(version.min_zoom for version in versions)
    columns = FeatureVersion._fields[: None if has_zooms else -1]
    document = {"layer": layer_name, "columns": columns, "features": rows}
    return canonical_json(document)
