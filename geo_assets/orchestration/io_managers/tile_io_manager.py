"""Define the IO manager of the assets `tiles` and `overviews`, and the events that it logs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from geo_assets.core.grid import Tile
from geo_assets.core.periods import split_pyramid_name
from geo_assets.engine.commit import TileCounts
from geo_assets.engine.context import Engine
from geo_assets.engine.stream import TileStream
from geo_assets.engine.writer import write_streams
from geo_assets.ledger.pending import is_pending
from geo_assets.ledger.periods import Block
from geo_assets.ledger.revisions import Revision
from geo_assets.orchestration.assets.block_status import block_materialization
from geo_assets.orchestration.assets.partitions import blocks_among
from geo_assets.orchestration.assets.specs import LayerAsset
from geo_assets.orchestration.assets.steps import reporting_failure
from geo_assets.orchestration.dagster_internals.steps import reload_input_version, step_instance
from geo_assets.orchestration.io_managers.tile_set import TileSet
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store

TILE_IO_MANAGER = "tile_io_manager"


@dataclass(frozen=True, slots=True)
class TileWork:
    """The value of the assets `tiles` and `overviews`, which is the work that they have to do."""

    handle: LayerHandle
    engine: Engine
    streams: Iterable[TileStream]
    """A stream may be claimed only once those before it are written."""
    ignored_keys: Sequence[str] = ()
    """The requested partitions that are not blocks, such as the placeholder of a new layer."""


class TileIOManager(dg.IOManager):
    """Stores tiles under their work keys, and records them in the ledger and the lineage."""

    def __init__(
        self, database: Database, store: Store, assets: Mapping[dg.AssetKey, LayerAsset]
    ) -> None:
        self._database, self._store, self._assets = database, store, assets

    def handle_output(self, context: dg.OutputContext, obj: TileWork) -> None:
        """Have the engine render and commit the work, and log each block as it commits."""
        handle, instance = obj.handle, step_instance(context)
        overviews = list[TileCounts]()

        def on_commit(
            connection: Connection, revision: Revision, root: Tile | None, counts: TileCounts
        ) -> None:
            if root is None:
                overviews.append(counts)
            # A block is logged at once, or a later failure would mark every block as failed. It is
            # not logged if a newer revision has already made it pending again.
            elif not is_pending(connection, revision.layer, root):
                key = str(Block(split_pyramid_name(revision.layer)[1], root))
                metadata = {**_metadata(revision, counts), "resumed_metatiles": counts.resumed}
                context.log_event(
                    block_materialization(instance, connection, handle, key, metadata)
                )

        with reporting_failure(instance, context.run_id, self._database, handle.name):
            write_streams(obj.streams, context.run_id, on_commit)
        if not context.has_asset_partitions:
            with self._database.connect() as connection:
                head = obj.engine.cache.load_head(connection, handle.name)
            context.add_output_metadata(_metadata(head, sum(overviews, TileCounts())))
            reload_input_version(context, handle.key("tiles"))
        for key in obj.ignored_keys:
            # A backfill waits for an event from each of its partitions before it goes on.
            with self._database.connect() as connection:
                metadata: dict[str, Any] = {"ignored": "This partition is not a block."}
                context.log_event(
                    block_materialization(instance, connection, handle, key, metadata)
                )

    def load_input(self, context: dg.InputContext) -> TileSet:
        """Return the tiles of the requested blocks, or the overviews. No tile is read yet."""
        # A layer that is not in this project's file may still have tiles in its ledger.
        asset = self._assets.get(context.asset_key)
        layer_name = asset.layer.name if asset else context.asset_key.path[-2]
        if not context.has_asset_partitions:
            return TileSet(layer_name, None, self._database, self._store)
        blocks = blocks_among(context.asset_partition_keys, context.log.warning)
        roots, periods = [block.root for block in blocks], [block.period for block in blocks]
        return TileSet(layer_name, roots, self._database, self._store, periods)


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
