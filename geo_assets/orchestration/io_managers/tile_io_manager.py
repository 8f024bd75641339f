"""The IO manager of `tiles` and `overviews`."""

import dagster as dg

from geo_assets.core.grid import Tile
from geo_assets.engine.commit import TileCounts
from geo_assets.engine.stream import TileStream
from geo_assets.engine.writer import write_tiles
from geo_assets.orchestration.io_managers.events import log_block, metadata_of
from geo_assets.orchestration.io_managers.tile_set import TileSet
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store


class TileIOManager(dg.IOManager):
    """Stores tiles under their work keys, and records them in the ledger and the lineage."""

    def __init__(self, database: Database, store: Store) -> None:
        self._database, self._store = database, store

    def handle_output(self, context: dg.OutputContext, obj: TileStream) -> None:
        """Have the engine render and commit the stream, and log each block as it commits."""

        def on_commit(connection: Connection, block: Tile | None, counts: TileCounts) -> None:
            if block:
                log_block(context, connection, obj.revision, block, counts)

        totals = write_tiles(obj, context.run_id, on_commit, context.log.warning)
        if not context.has_asset_partitions:
            context.add_output_metadata(metadata_of(obj.revision, totals))

    def load_input(self, context: dg.InputContext) -> TileSet:
        *_, layer, _ = context.asset_key.path
        blocks = None
        if context.has_asset_partitions:
            blocks = list(map(Tile.parse, context.asset_partition_keys))
        return TileSet(layer, blocks, self._database, self._store)
