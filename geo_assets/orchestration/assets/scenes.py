"""Define the asset `scenes`, which reads a layer's source and finds what has changed."""

from dataclasses import asdict
from typing import Any

import dagster as dg
from pydantic import Field

from geo_assets.engine.context import Engine
from geo_assets.engine.ingest import ingest
from geo_assets.engine.options import IngestOptions
from geo_assets.ledger.pending import pending_work
from geo_assets.ledger.rows import Author
from geo_assets.orchestration.assets.names import asset_key, group_name, op_name
from geo_assets.orchestration.assets.partitions import sync_partitions
from geo_assets.orchestration.layer_handle import LayerHandle


class ScenesConfig(dg.Config):
    """The options for reading a layer's source."""

    rehash: bool = Field(False, description="Hash every scene, even one that looks unchanged.")
    allow_withdrawal: bool = Field(False, description="Accept the loss of over half the scenes.")
    settle: bool = Field(False, description="Leave out new files that may still be arriving.")


def scenes_config(layer_name: str, options: IngestOptions) -> dict[str, Any]:
    """Return the run config that passes these options to the layer's asset `scenes`."""
    return {"ops": {op_name(layer_name, "scenes"): {"config": asdict(options)}}}


def scenes_asset(handle: LayerHandle) -> dg.AssetsDefinition:
    upstream = (
        [dg.AssetKey.from_user_string(handle.upstream_asset)] if handle.upstream_asset else []
    )

    @dg.asset(
        key=asset_key(handle.name, "scenes"), group_name=group_name(handle.name), deps=upstream
    )
    def scenes(
        context: dg.AssetExecutionContext,
        config: ScenesConfig,
        geo_assets_engine: dg.ResourceParam[Engine],
    ) -> dg.MaterializeResult[None]:
        """List and hash the source. If it has changed, open a revision with pending blocks."""
        options = IngestOptions(**config.model_dump())
        observation = ingest(geo_assets_engine, handle.load(), Author(context.run.run_id), options)
        revision = observation.revision
        with geo_assets_engine.database.connect() as connection:
            blocks = pending_work(connection, handle.name, revision, "block").tiles
            sync_partitions(context.instance, connection, handle.name)
        names = observation.names
        return dg.MaterializeResult(
            metadata={
                "revision": revision,
                "scenes": len(observation.scenes),
                "added": len(names.added),
                "corrected": len(names.changed),
                "withdrawn": len(names.withdrawn),
                "pending_blocks": len(blocks),
                "recipe_version": observation.layer.recipe.digest().hex(),
                "bytes": sum(file.size for scene in observation.scenes for file in scene.files.all),
            },
            data_version=dg.DataVersion(str(revision)),
        )

    return scenes
