"""Define the IO manager of the assets `tiles` and `overviews`, and the events that it logs."""

from typing import Any

import dagster as dg

from geo_assets.core.grid import Tile
from geo_assets.engine.commit import TileCounts
from geo_assets.engine.stream import TileStream
from geo_assets.engine.writer import write_tiles
from geo_assets.ledger.entries import entries_at
from geo_assets.ledger.revisions import Revision
from geo_assets.orchestration.dagster_internals import DATA_VERSION_TAG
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
            # If this waited for the run's end, a later failure would mark every block as failed.
            if block:
                _log_block(context, connection, obj.revision, block, counts)

        totals = write_tiles(obj, context.run_id, on_commit, context.log.warning)
        if not context.has_asset_partitions:
            context.add_output_metadata(_metadata(obj.revision, totals))

    def load_input(self, context: dg.InputContext) -> TileSet:
        """Return the tiles of the requested blocks, or the overviews. No tile is read yet."""
        *_, layer_name, _ = context.asset_key.path
        blocks = None
        if context.has_asset_partitions:
            blocks = list(map(Tile.parse, context.asset_partition_keys))
        return TileSet(layer_name, blocks, self._database, self._store)


def _log_block(
    context: dg.OutputContext,
    connection: Connection,
    revision: Revision,
    block: Tile,
    counts: TileCounts,
) -> None:
    """Log the materialization of a block's partition."""
    metadata, tags = {**_metadata(revision, counts), "resumed_metatiles": counts.resumed}, {}
    if root := entries_at(connection, revision.layer, [block]).get(block):
        metadata |= {"work_key": root.work_key.hex(), "source_digest": root.source_digest.hex()}
        # The work key of the block's root tile changes whenever any tile in the block does.
        tags[DATA_VERSION_TAG] = root.work_key.hex()
    context.log_event(
        dg.AssetMaterialization(
            context.asset_key, partition=str(block), metadata=metadata, tags=tags
        )
    )


def _metadata(revision: Revision, counts: TileCounts) -> dict[str, Any]:
    """Return the metadata that materializations of both `tiles` and `overviews` carry."""
    return {
        "revision": revision.number,
        "built": counts.built,
        "reused": counts.reused,
        "restored": counts.restored,
        "removed": counts.removed,
        "bytes": counts.size,
        "manifest": counts.manifest,
        "recipe_version": revision.recipe.digest().hex(),
    }
