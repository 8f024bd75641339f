"""The asset that watches a layer's source."""

from dataclasses import asdict
from typing import Any

import dagster as dg
from pydantic import Field

from geo_assets.engine.context import Engine
from geo_assets.engine.ingest import ingest
from geo_assets.engine.options import IngestOptions
from geo_assets.ledger.pending import all_blocks, pending_work
from geo_assets.ledger.rows import Author
from geo_assets.orchestration.assets.names import asset_key, group_name, partitions_name
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.sql import Connection


class ScenesConfig(dg.Config):
    rehash: bool = Field(False, description="Hash every scene, even one that looks unchanged.")
    allow_withdrawal: bool = Field(False, description="Accept the loss of over half the scenes.")
    settle: bool = Field(False, description="Leave out new files that may still be arriving.")


def scenes_config(layer_name: str, options: IngestOptions) -> dict[str, Any]:
    """The run config that sets fields of ScenesConfig."""
    return {
        "ops": {asset_key(layer_name, "scenes").to_python_identifier(): {"config": asdict(options)}}
    }


def sync_partitions(
    instance: dg.DagsterInstance, connection: Connection, layer_name: str
) -> list[str]:
    """Add the layer's new blocks as partitions. Returns every key, in the order of ranges."""
    name = partitions_name(layer_name)
    known = instance.get_dynamic_partitions(name)
    blocks = dict.fromkeys([*known, *map(str, all_blocks(connection, layer_name))])
    if len(blocks) == len(known):
        return list(known)
    instance.add_dynamic_partitions(name, list(blocks)[len(known) :])
    return list(instance.get_dynamic_partitions(name))


def scenes_asset(layer: LayerHandle) -> dg.AssetsDefinition:
    upstream = [dg.AssetKey.from_user_string(layer.upstream_asset)] if layer.upstream_asset else []

    @dg.asset(key=asset_key(layer.name, "scenes"), group_name=group_name(layer.name), deps=upstream)
    def scenes(
        context: dg.AssetExecutionContext,
        config: ScenesConfig,
        geo_assets_engine: dg.ResourceParam[Engine],
    ) -> dg.MaterializeResult[None]:
        """Lists and hashes the source. A change opens a revision and marks its blocks pending."""
        options = IngestOptions(config.rehash, config.allow_withdrawal, config.settle)
        seen = ingest(geo_assets_engine, layer.load(), Author(context.run.run_id), options)
        revision = seen.revision
        with geo_assets_engine.database.connect() as connection:
            blocks = pending_work(connection, layer.name, revision, "block").tiles
            sync_partitions(context.instance, connection, layer.name)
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
