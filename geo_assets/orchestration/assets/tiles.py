"""Define the assets `tiles` and `overviews`.

Each asset only returns the pending work. The tile IO manager then renders and commits that work.
"""

import warnings
from dataclasses import replace

import dagster as dg

from geo_assets.core.grid import Tile
from geo_assets.engine.context import Engine
from geo_assets.engine.stream import TileStream, pending_blocks, pending_overviews
from geo_assets.orchestration.assets.names import (
    TILE_IO_MANAGER,
    asset_key,
    group_name,
    partitions_name,
)
from geo_assets.orchestration.dagster_internals import (
    NO_MATERIALIZATION_METADATA,
    NO_PARTITION_EVENTS_TAG,
)
from geo_assets.orchestration.io_managers.tile_set import TileSet
from geo_assets.orchestration.layer_handle import LayerHandle

BLOCKS_PER_RUN = 32
"""The most blocks that a sensor or a backfill gives to one run. Each run takes seconds to start."""

warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)


def tiles_asset(handle: LayerHandle) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(handle.name, "tiles"),
        group_name=group_name(handle.name),
        deps=[asset_key(handle.name, "scenes")],
        partitions_def=dg.DynamicPartitionsDefinition(name=partitions_name(handle.name)),
        backfill_policy=dg.BackfillPolicy.multi_run(BLOCKS_PER_RUN),
        io_manager_key=TILE_IO_MANAGER,
    )
    def tiles(
        context: dg.AssetExecutionContext, geo_assets_engine: dg.ResourceParam[Engine]
    ) -> dg.Output[TileStream]:
        """Render the stale tiles of each pending block, from the top zoom to the block's root."""
        blocks = [Tile.parse(key) for key in context.partition_keys]
        stream = pending_blocks(geo_assets_engine, handle.load(), blocks)
        if NO_PARTITION_EVENTS_TAG in context.run.tags:
            # In such a run, blocks that are already up to date get no materialization either.
            stream = replace(stream, current=())
        # The IO manager logs each block, so Dagster must not log a second materialization.
        return dg.Output(stream, metadata=NO_MATERIALIZATION_METADATA)

    return tiles


def overviews_asset(handle: LayerHandle) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(handle.name, "overviews"),
        group_name=group_name(handle.name),
        ins={"tiles": dg.AssetIn(asset_key(handle.name, "tiles"))},
        io_manager_key=TILE_IO_MANAGER,
    )
    def overviews(tiles: TileSet, geo_assets_engine: dg.ResourceParam[Engine]) -> TileStream:
        """Render the tiles whose zoom is lower than that of the blocks' roots."""
        return pending_overviews(geo_assets_engine, handle.load())

    return overviews
