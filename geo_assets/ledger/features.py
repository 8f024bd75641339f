"""Feature versions: in the database, and in manifests that the journal vouches for."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import UUID

from geo_assets.core.feature_properties import object_text
from geo_assets.core.keys import canonical_json, sha256
from geo_assets.ledger.journal import Row
from geo_assets.sql import Connection, query, run
from geo_assets.storage.store import Store, StoreObject, manifest_name

_IN_A_MANIFEST = 20_000


class FeatureVersion(NamedTuple):
    """A row of `feature_version`. Without a digest it is a withdrawal."""

    id: int
    replaces: int | None
    key: str
    valid_at: datetime
    digest: bytes | None = None
    delivery: UUID | None = None
    properties: str | None = None
    shape: bytes | None = None


def first_id(revision: int) -> int:
    return revision << 32


def store_features(
    store: Store, layer: str, revision: int, versions: Sequence[FeatureVersion]
) -> list[Row]:
    """Durably. Returns the rows of `feature_manifest`."""
    rows: list[Row] = []
    for start in range(0, len(versions), _IN_A_MANIFEST):
        some = versions[start : start + _IN_A_MANIFEST]
        digest = sha256(data := _pack(layer, some))
        store.put([StoreObject(manifest_name(layer, digest), data)])
        ids = {"first_id": some[0].id, "last_id": some[-1].id}
        rows.append({"layer": layer, "revision": revision, **ids, "sha256": digest})
    if rows:
        store.flush()
    return rows


def record_features(
    connection: Connection, layer: str, revision: int, versions: Iterable[FeatureVersion]
) -> None:
    with connection.cursor().copy(query("copy_feature_versions")) as copy:
        # In binary, jsonb is a version's byte and then text, and a geometry is its EWKB.
        types = "text int4 int8 int8 text timestamptz bytea uuid text bytea"
        copy.set_types(types.split())
        for *fields, properties, shape in versions:
            copy.write_row((layer, revision, *fields, properties and f"\x01{properties}", shape))


def unpack_features(manifest: bytes) -> Iterator[FeatureVersion]:
    for id_, replaces, key, moment, *rest in json.loads(manifest)["features"]:
        version = FeatureVersion(id_, replaces, key, datetime.fromisoformat(moment))
        if rest:
            digest, delivery, properties, shape = rest
            version = FeatureVersion(
                *version[:4], bytes.fromhex(digest), UUID(delivery), properties, b64decode(shape)
            )
        yield version


def repack_features(connection: Connection, row: Mapping[str, Any]) -> bytes:
    """The manifest that a row of `feature_manifest` names, as the database would give it now."""
    between = {"layer": row["layer"], "first": row["first_id"], "last": row["last_id"]}
    versions = [
        FeatureVersion._make((*one[:6], object_text(one.properties or {}), one.shape))
        for one in run(connection, "feature_versions_between", **between)
        if one.revision == row["revision"]
    ]
    return _pack(row["layer"], versions)


def _pack(layer: str, versions: Sequence[FeatureVersion]) -> bytes:
    # Thousands share each of these.
    moments = {one: one.astimezone(UTC).isoformat() for one in {v.valid_at for v in versions}}
    deliveries = {one: str(one) for one in {version.delivery for version in versions}}
    rows = [
        [id_, replaces, key, moments[moment]]
        + ([digest.hex(), deliveries[by], text, b64encode(shape or b"").decode()] if digest else [])
        for id_, replaces, key, moment, digest, by, text, shape in versions
    ]
    return canonical_json({"layer": layer, "columns": FeatureVersion._fields, "features": rows})
