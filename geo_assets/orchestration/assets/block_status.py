"""Make Dagster's UI flag a block if, and only if, the ledger has it as pending."""

import dagster as dg

from geo_assets.core.grid import Tile
from geo_assets.core.periods import pyramid_name
from geo_assets.ledger.entries import entries_at
from geo_assets.ledger.periods import Block, blocks_of
from geo_assets.ledger.status import layer_state
from geo_assets.orchestration.assets.partitions import add_partitions, pending_partitions
from geo_assets.orchestration.dagster_internals.assets import (
    DATA_VERSION_TAG,
    PartitionStatuses,
    provenance_tags,
)
from geo_assets.orchestration.dagster_internals.instance import is_backfilling
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.sql import Connection

WORLD = Block(None, Tile(0, 0, 0))
"""The one partition of a layer whose blocks are not known yet.

Dagster shows an asset with no partitions as complete, and cannot materialize it.
"""
_MAX_EVENTS = 500
"""The most partitions that one call brings up to date. Later ticks of the sensor do the rest."""


def update_placeholder(
    instance: dg.DagsterInstance, connection: Connection, handle: LayerHandle
) -> None:
    """Add `WORLD` to a layer that has no revision, and delete it once it has served its purpose."""
    name, key = str(handle.partitions.name), str(WORLD)
    if layer_state(connection, handle.name).revision is None:
        instance.add_dynamic_partitions(name, [key])
    elif (
        instance.has_dynamic_partition(name, key)
        and WORLD not in blocks_of(connection, handle.name)
        and not is_backfilling(instance)
    ):
        instance.delete_dynamic_partition(name, key)


def flag_pending(instance: dg.DagsterInstance, connection: Connection, handle: LayerHandle) -> None:
    """Show each new block as planned, and each pending one that looks built as missing."""
    plan, keys = handle.key("plan"), add_partitions(instance, connection, handle)
    # The ledger is read second, so that a block that commits in between is not flagged.
    tiles = PartitionStatuses(instance, handle.key("tiles"), handle.partitions)
    revision = layer_state(connection, handle.name).revision
    pending = pending_partitions(connection, handle.name) if revision else {str(WORLD)}
    # A block that has lost tiles is pending twice in one revision, and needs a new version too.
    metadata, tags = {"revision": revision}, {DATA_VERSION_TAG: f"{revision}.{tiles.last_event_id}"}
    if revision:
        planned = PartitionStatuses(instance, plan, handle.partitions).materialized
        for key in [key for key in keys if key not in planned][:_MAX_EVENTS]:
            instance.report_runless_asset_event(
                dg.AssetMaterialization(plan, partition=key, metadata=metadata, tags=tags)
            )
    if outdated := tiles.materialized & pending:
        # Dagster compares only the observations of an external asset.
        for key in sorted(outdated):
            instance.report_runless_asset_event(
                dg.AssetObservation(plan, partition=key, metadata=metadata, tags=tags)
            )
        tiles.show_as_missing(outdated)


def unflag_built(instance: dg.DagsterInstance, connection: Connection, handle: LayerHandle) -> None:
    """Show each block that is not pending as built. Call this only while no run can log one.

    A block may have been built without this instance, or by a run that died before logging it. It
    may also have stopped being a block, after a change of `block_zoom`.
    """
    if layer_state(connection, handle.name).revision is None:
        return
    keys = add_partitions(instance, connection, handle)
    tiles = PartitionStatuses(instance, handle.key("tiles"), handle.partitions)
    shown_right = (tiles.materialized - tiles.failed) | tiles.in_progress
    shown_right |= pending_partitions(connection, handle.name)
    for key in [key for key in keys if key not in shown_right and Block.parse(key)][:_MAX_EVENTS]:
        instance.report_runless_asset_event(
            block_materialization(instance, connection, handle, key, {})
        )


def block_materialization(
    instance: dg.DagsterInstance,
    connection: Connection,
    handle: LayerHandle,
    key: str,
    metadata: dict[str, str | int | None],
) -> dg.AssetMaterialization:
    """Return the event that shows a partition of `tiles` as built."""
    version, block = "empty", Block.parse(key)
    pyramid = pyramid_name(handle.name, block.period if block else None)
    if block and (root := entries_at(connection, pyramid, [block.root]).get(block.root)):
        # The work key of the block's root tile changes whenever any tile in the block does.
        version = root.work_key.hex()
        metadata = {**metadata, "work_key": version, "source_digest": root.source_digest.hex()}
    tags = provenance_tags(instance, handle.specs["tiles"], version)
    return dg.AssetMaterialization(handle.key("tiles"), partition=key, metadata=metadata, tags=tags)
