"""The asset that watches a layer's source."""

from typing import Any

import dagster as dg
from pydantic import Field

from geo_assets.engine.ingest import ingest
from geo_assets.ledger.pending import all_blocks, pending_work
from geo_assets.ledger.rows import Author
from geo_assets.orchestration.assets.names import asset_key, group_name, partitions_name
from geo_assets.project import Layer
from geo_assets.project.reading import latest
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store


class ScenesConfig(dg.Config):
    rehash: bool = Field(False, description="Hash every scene, even one that looks unchanged.")
    allow_withdrawal: bool = Field(False, description="Accept the loss of over half the scenes.")
    settle: bool = Field(False, description="Leave out new files that may still be arriving.")


def scenes_config(layer: Layer, **options: bool) -> dict[str, Any]:
    """The run config that sets fields of ScenesConfig."""
    return {"ops": {asset_key(layer, "scenes").to_python_identifier(): {"config": options}}}


def sync_partitions(
    instance: dg.DagsterInstance, connection: Connection, layer: Layer
) -> list[str]:
    """Add the layer's new blocks as partitions. Returns every key, in the order of ranges."""
    name = partitions_name(layer)
    known = instance.get_dynamic_partitions(name)
    blocks = dict.fromkeys([*known, *map(str, all_blocks(connection, layer.name))])
    if len(blocks) == len(known):
        return list(known)
    instance.add_dynamic_partitions(name, list(blocks)[len(known) :])
    return list(instance.get_dynamic_partitions(name))


def scenes_asset(layer: Layer) -> dg.AssetsDefinition:
    upstream = [dg.AssetKey.from_user_string(layer.asset)] if layer.asset else []

    @dg.asset(key=asset_key(layer, "scenes"), group_name=group_name(layer), deps=upstream)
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
                latest(layer),
                Author(context.run.run_id),
                rehash=config.rehash,
                allow_withdrawal=config.allow_withdrawal,
                settle=config.settle,
            )
            blocks = pending_work(connection, layer.name, revision, "block").tiles
            sync_partitions(context.instance, connection, layer)
        names = seen.names
        return dg.MaterializeResult(
            metadata={
                "revision": revision,
                "scenes": len(seen.scenes),
                "added": len(names.added),
                "corrected": len(names.changed),
                "withdrawn": len(names.withdrawn),
                "pending_blocks": len(blocks),
                "recipe_version": seen.layer.recipe.digest().hex(),
                "bytes": sum(file.size for scene in seen.scenes for file in scene.files.all),
            },
            data_version=dg.DataVersion(str(revision)),
        )

    return scenes
