"""The assets that compute tiles. They write nothing; the tile IO manager does."""

import warnings

import dagster as dg

from geo_assets.core.grid import Tile
from geo_assets.engine.batches import block_batches, overview_batches, overview_claim
from geo_assets.engine.jobs import work_on
from geo_assets.engine.work import TileStream
from geo_assets.ledger.pending import pending_work
from geo_assets.ledger.revisions import load_head
from geo_assets.orchestration.assets.names import (
    QUIET_TAG,
    TILE_IO_MANAGER,
    asset_key,
    group_name,
    partitions_name,
)
from geo_assets.orchestration.io_managers.events import LOGGED_BY_THE_IO_MANAGER
from geo_assets.orchestration.io_managers.tile_set import TileSet
from geo_assets.project import Layer
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store

BLOCKS_PER_RUN = 32
"""In a backfill. A queued run takes seconds to start, so each is given a range."""

warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)


def tiles_asset(layer: Layer) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(layer, "tiles"),
        group_name=group_name(layer),
        deps=[asset_key(layer, "scenes")],
        partitions_def=dg.DynamicPartitionsDefinition(name=partitions_name(layer)),
        backfill_policy=dg.BackfillPolicy.multi_run(BLOCKS_PER_RUN),
        io_manager_key=TILE_IO_MANAGER,
    )
    def tiles(
        context: dg.AssetExecutionContext,
        postgis: dg.ResourceParam[Database],
        tile_store: dg.ResourceParam[Store],
    ) -> dg.Output[TileStream]:
        """Renders the stale tiles of each pending block, from the top zoom up to its root."""
        with postgis.connect() as connection:
            head = load_head(connection, layer.name)
            pending = pending_work(connection, layer.name, head.number, "block")
        asked = [*map(Tile.parse, context.partition_keys)]
        claim = pending.only(block for block in asked if block in pending.tiles)
        stored = TileSet(layer.name, list(claim.tiles), postgis, tile_store)
        work = work_on(layer, head, claim, block_batches, stored)
        current = (
            [] if QUIET_TAG in context.run.tags else [b for b in asked if b not in claim.tiles]
        )
        stream = TileStream(head, f"Building {layer.name}", len(claim.tiles), work, current)
        return dg.Output(stream, metadata=LOGGED_BY_THE_IO_MANAGER)

    return tiles


def overviews_asset(layer: Layer) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(layer, "overviews"),
        group_name=group_name(layer),
        ins={"tiles": dg.AssetIn(asset_key(layer, "tiles"))},
        io_manager_key=TILE_IO_MANAGER,
    )
    def overviews(tiles: TileSet, postgis: dg.ResourceParam[Database]) -> TileStream:
        """Makes the zooms over the blocks: a picture from its children, vectors from features."""
        with postgis.connect() as connection:
            head = load_head(connection, layer.name)
            claim = overview_claim(connection, head)
        work = work_on(layer, head, claim, overview_batches, tiles)
        return TileStream(head, f"Building the overviews of {layer.name}", len(claim.tiles), work)

    return overviews
