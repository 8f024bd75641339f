"""The assets that compute tiles. They write nothing; the tile IO manager does."""

import warnings
from dataclasses import replace

import dagster as dg

from geo_assets.core.grid import Tile
from geo_assets.engine.context import Engine
from geo_assets.engine.stream import TileStream, pending_blocks, pending_overviews
from geo_assets.orchestration.assets.names import (
    QUIET_TAG,
    TILE_IO_MANAGER,
    asset_key,
    group_name,
    partitions_name,
)
from geo_assets.orchestration.io_managers.events import LOGGED_BY_THE_IO_MANAGER
from geo_assets.orchestration.io_managers.tile_set import TileSet
from geo_assets.orchestration.layer_handle import LayerHandle

BLOCKS_PER_RUN = 32
"""In a backfill. A queued run takes seconds to start, so each is given a range."""

warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)


def tiles_asset(layer: LayerHandle) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(layer.name, "tiles"),
        group_name=group_name(layer.name),
        deps=[asset_key(layer.name, "scenes")],
        partitions_def=dg.DynamicPartitionsDefinition(name=partitions_name(layer.name)),
        backfill_policy=dg.BackfillPolicy.multi_run(BLOCKS_PER_RUN),
        io_manager_key=TILE_IO_MANAGER,
    )
    def tiles(
        context: dg.AssetExecutionContext, geo_assets_engine: dg.ResourceParam[Engine]
    ) -> dg.Output[TileStream]:
        """Renders the stale tiles of each pending block, from the top zoom up to its root."""
        blocks = [Tile.parse(key) for key in context.partition_keys]
        stream = pending_blocks(geo_assets_engine, layer.load(), blocks)
        if QUIET_TAG in context.run.tags:
            stream = replace(stream, current=())
        return dg.Output(stream, metadata=LOGGED_BY_THE_IO_MANAGER)

    return tiles


def overviews_asset(layer: LayerHandle) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(layer.name, "overviews"),
        group_name=group_name(layer.name),
        ins={"tiles": dg.AssetIn(asset_key(layer.name, "tiles"))},
        io_manager_key=TILE_IO_MANAGER,
    )
    def overviews(tiles: TileSet, geo_assets_engine: dg.ResourceParam[Engine]) -> TileStream:
        """Renders the zooms below the blocks' roots."""
        return pending_overviews(geo_assets_engine, layer.load())

    return overviews
