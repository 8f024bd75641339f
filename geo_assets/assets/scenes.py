"""The asset that watches a layer's source."""

import dagster as dg
from pydantic import Field

from geo_assets.assets.names import asset_key, group_name, partitions_name
from geo_assets.grid import Tile
from geo_assets.lineage.record import Author
from geo_assets.project import Layer
from geo_assets.resources.database import Database
from geo_assets.state.ingestion import ingest
from geo_assets.state.pending import pending_work
from geo_assets.store import Store


class ScenesConfig(dg.Config):
    rehash: bool = Field(False, description="Hash every scene, even one that looks unchanged.")
    allow_withdrawal: bool = Field(False, description="Accept the loss of over half the scenes.")


def scenes_asset(layer: Layer) -> dg.AssetsDefinition:
    @dg.asset(key=asset_key(layer, "scenes"), group_name=group_name(layer))
    def scenes(
        context: dg.AssetExecutionContext,
        config: ScenesConfig,
        postgis: dg.ResourceParam[Database],
        tile_store: dg.ResourceParam[Store],
    ) -> dg.MaterializeResult[None]:
        """Lists and hashes the source. A change opens a revision and marks its blocks pending."""
        with postgis.connect() as connection:
            revision, seen = ingest(
                connection,
                tile_store,
                layer,
                Author(context.run.run_id),
                rehash=config.rehash,
                allow_withdrawal=config.allow_withdrawal,
            )
            blocks = pending_work(connection, layer.name, revision, "block").owed
        # Ranges follow the order of insertion, and in this one a range is a compact area.
        keys = [str(block) for block in sorted(blocks, key=Tile.morton)]
        context.instance.add_dynamic_partitions(partitions_name(layer), keys)
        return dg.MaterializeResult(
            metadata={
                "revision": revision,
                "scenes": len(seen.scenes),
                "added": len(seen.changes.added),
                "corrected": len(seen.changes.corrected),
                "withdrawn": len(seen.changes.withdrawn),
                "pending_blocks": len(blocks),
            },
            data_version=dg.DataVersion(str(revision)),
        )

    return scenes
