"""Translate the upstream assets of a Dagster step into inputs that the lineage can record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote
from uuid import UUID

import dagster as dg

from geo_assets.core.keys import canonical_json, sha256
from geo_assets.core.periods import pyramid_name
from geo_assets.ledger.datasets import WHOLE, entries_of
from geo_assets.ledger.entries import entries_under
from geo_assets.ledger.periods import Block, pyramids_of
from geo_assets.ledger.rows import FileMetadata
from geo_assets.ledger.status import layer_state
from geo_assets.orchestration.assets.specs import LayerAsset
from geo_assets.orchestration.dagster_internals.assets import (
    DATA_VERSION_TAG,
    USER_DATA_VERSION_TAG,
)
from geo_assets.orchestration.dagster_internals.steps import parent_assets, step_instance
from geo_assets.sql import Connection, run

RecordIds = Mapping[str, UUID | None]
"""The id of the lineage record in each partition of an asset, or None if the partition is empty."""


@dataclass(slots=True)
class Upstream:
    """What one output of a step was computed from."""

    inputs: list[FileMetadata | UUID] = field(default_factory=list)
    """The ids of existing records, and a description of each asset of another IO manager."""
    record_ids: dict[str, RecordIds] = field(default_factory=dict)
    """The records that the step read from assets of the dataset IO manager, by asset."""
    unversioned: list[str] = field(default_factory=list)
    """The assets that have no event in Dagster, so that a change to them cannot be detected."""


def upstream_of(
    context: dg.OutputContext,
    connection: Connection,
    loaded: Mapping[str, RecordIds],
    layer_assets: Mapping[dg.AssetKey, LayerAsset],
) -> Upstream:
    """Find the inputs of an output.

    Args:
        loaded: The records that the step loaded, by asset. They are used in preference to the
            ledger's current records, which may be newer than what the step read.
        layer_assets: The assets of the project's layers, by their keys.
    """
    upstream, instance = Upstream(), step_instance(context)
    for key, partitions in parent_assets(context):
        asset, partition_keys = key.to_user_string(), partitions or [WHOLE]
        if record_ids := loaded.get(asset) or current_record_ids(connection, asset, partition_keys):
            upstream.record_ids[asset] = {**dict.fromkeys(partition_keys), **record_ids}
            upstream.inputs += [id_ for _, id_ in sorted(record_ids.items()) if id_]
        elif (ids := _layer_record_ids(connection, layer_assets.get(key), partitions)) is not None:
            upstream.inputs += ids
        else:
            for partition in partition_keys if partitions != [] else []:
                version = _data_version(instance, key, partition)
                upstream.inputs.append(_describe_other_asset(asset, partition, version))
                upstream.unversioned += [asset] if version is None else []
    return upstream


def current_record_ids(connection: Connection, asset: str, partitions: Sequence[str]) -> RecordIds:
    """Read the partitions' record ids from the ledger, omitting those never materialized."""
    return {name: entry.id for name, entry in entries_of(connection, asset, partitions).items()}


def _layer_record_ids(
    connection: Connection, asset: LayerAsset | None, blocks: Sequence[str] | None
) -> list[UUID] | None:
    """Return the ids of the records behind a layer's asset, or None if the asset is not a layer's.

    For `scenes` these are the scenes. For the other assets they are the manifests of the tiles.
    """
    if asset is None or layer_state(connection, layer_name := asset.layer.name).revision is None:
        return None
    if asset.name == "scenes":
        return [row.id for row in run(connection, "current_scene_records", layer=layer_name)]
    if blocks is None:
        names = [pyramid.name for pyramid in pyramids_of(connection, asset.layer)]
        return [
            row.id for name in names for row in run(connection, "current_manifests", layer=name)
        ]
    steps = {
        entry.step_id
        for period, root in filter(None, map(Block.parse, blocks))
        for entry in entries_under(connection, pyramid_name(layer_name, period), root).values()
    }
    return sorted(row.id for row in run(connection, "datasets_of_steps", steps=list(steps)))


def _data_version(instance: dg.DagsterInstance, key: dg.AssetKey, partition: str) -> str | None:
    """Return a text that changes when the asset does, or None if the asset has no events.

    This is the data version that the asset gave, or else the time of the event. A data version that
    Dagster computed is ignored, because it depends on the code and the inputs but not on the data.
    """
    query = dg.AssetRecordsFilter(key, asset_partitions=[partition] if partition else None)
    records = (
        instance.fetch_materializations(query, limit=1).records
        or instance.fetch_observations(query, limit=1).records
    )
    record = records[0] if records else None
    event = record and (record.asset_materialization or record.asset_observation)
    if not record or not event:
        return None
    tags = event.tags or {}
    is_from_user = record.asset_observation or tags.get(USER_DATA_VERSION_TAG)
    return (tags.get(DATA_VERSION_TAG) if is_from_user else None) or str(record.timestamp)


def _describe_other_asset(asset: str, partition: str, version: str | None) -> FileMetadata:
    """Describe an asset of another IO manager. We never see its bytes, so its version is hashed."""
    uri = f"dagster:///{quote(asset)}" + (partition and f"/{quote(partition, safe='')}")
    return FileMetadata(uri, sha256(canonical_json([uri, version])), "application/x-dagster-asset")
