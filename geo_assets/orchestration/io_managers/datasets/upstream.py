"""The upstream assets of a Dagster step, as inputs for the lineage."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote
from uuid import UUID

import dagster as dg
from dagster._core.definitions.data_version import (
    DATA_VERSION_IS_USER_PROVIDED_TAG,
    DATA_VERSION_TAG,
)

from geo_assets.core.grid import Tile
from geo_assets.core.keys import canonical_json, sha256
from geo_assets.ledger.datasets import WHOLE, entries_of
from geo_assets.ledger.entries import entries_under
from geo_assets.ledger.rows import FileMetadata
from geo_assets.ledger.status import layer_state
from geo_assets.sql import Connection, run

Holdings = Mapping[str, UUID | None]
"""The record in each partition of an asset."""


@dataclass(slots=True)
class Upstream:
    inputs: list[FileMetadata | UUID] = field(default_factory=list)
    holdings: dict[str, Holdings] = field(default_factory=dict)
    """Of the assets in the dataset ledger, as they were taken."""
    opaque: list[str] = field(default_factory=list)
    """Those of which nothing says whether they have changed."""


def upstream_of(
    context: dg.OutputContext, connection: Connection, loaded: Mapping[str, Holdings]
) -> Upstream:
    """`loaded` has what the step was given, which may have been replaced since."""
    found, instance = Upstream(), context.step_context.instance
    for key, partitions in _parents(context):
        asset, wanted = key.to_user_string(), partitions or [WHOLE]
        if held := loaded.get(asset) or holdings_of(connection, asset, wanted):
            found.holdings[asset] = {**dict.fromkeys(wanted), **held}
            found.inputs += [id_ for _, id_ in sorted(held.items()) if id_]
        elif (ids := _part_of_layer(connection, key, partitions)) is not None:
            found.inputs += ids
        else:
            for partition in wanted if partitions != [] else []:
                version = _data_version(instance, key, partition)
                found.inputs.append(_foreign(asset, partition, version))
                found.opaque += [asset] if version is None else []
    return found


def holdings_of(connection: Connection, asset: str, partitions: Sequence[str]) -> Holdings:
    return {name: entry.id for name, entry in entries_of(connection, asset, partitions).items()}


def _parents(context: dg.OutputContext) -> Iterator[tuple[dg.AssetKey, list[str] | None]]:
    """Each with the partitions that this one depends on, if it has any."""
    step = context.step_context
    assets = step.job_def.asset_layer
    for key in sorted(assets.get(context.asset_key).parent_keys, key=dg.AssetKey.to_user_string):
        name = assets.get_node_input_name(step.node_handle, key)
        if name and step.has_asset_partitions_for_input(name):
            subset = step.asset_partitions_subset_for_input(name)
            yield key, sorted(subset.get_partition_keys())
        elif not name and context.has_asset_partitions:  # Another output of the same step.
            yield key, [context.asset_partition_key]
        else:
            yield key, None


def _part_of_layer(
    connection: Connection, key: dg.AssetKey, blocks: Sequence[str] | None
) -> list[UUID] | None:
    """A layer's scenes, or the manifests of its tiles. None for any other asset."""
    match key.path:
        case [layer, "scenes" | "tiles" | "overviews" | "release" as part]:
            if layer_state(connection, layer).revision is None:
                return None
        case _:
            return None
    if part == "scenes":
        rows = run(connection, "current_scene_records", layer=layer)
    elif blocks is None:
        rows = run(connection, "current_manifests", layer=layer)
    else:
        under = (entries_under(connection, layer, Tile.parse(block)) for block in blocks)
        steps = {entry.step_id for entries in under for entry in entries.values()}
        return sorted(row.id for row in run(connection, "datasets_of_steps", steps=list(steps)))
    return [row.id for row in rows]


def _data_version(instance: dg.DagsterInstance, key: dg.AssetKey, partition: str) -> str | None:
    """Its author's or, since Dagster's own says nothing of the data, the time of its last event."""
    record = instance.get_latest_data_version_record(key, partition_key=partition or None)
    event = record and (record.asset_materialization or record.asset_observation)
    if not record or not event:
        return None
    tags = event.tags or {}
    is_authors = record.asset_observation or tags.get(DATA_VERSION_IS_USER_PROVIDED_TAG)
    return (tags.get(DATA_VERSION_TAG) if is_authors else None) or str(record.timestamp)


def _foreign(asset: str, partition: str, version: str | None) -> FileMetadata:
    """An asset of another IO manager, whose bytes we never see."""
    uri = f"dagster:///{quote(asset)}" + (partition and f"/{quote(partition, safe='')}")
    return FileMetadata(uri, sha256(canonical_json([uri, version])), "application/x-dagster-asset")
