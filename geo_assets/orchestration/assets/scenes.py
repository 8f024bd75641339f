"""Define the asset `scenes`, which reads a layer's source and finds what has changed."""

import time
from collections.abc import Iterator
from dataclasses import asdict
from datetime import timedelta
from typing import Any

import dagster as dg
from pydantic import Field

from geo_assets.core.errors import SceneChanged
from geo_assets.engine.context import Engine
from geo_assets.engine.ingest import ingest
from geo_assets.engine.kinds import KINDS
from geo_assets.engine.observation import Observation
from geo_assets.engine.options import IngestOptions
from geo_assets.engine.polling import poll_source
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.orchestration.assets.block_status import flag_pending, update_placeholder
from geo_assets.orchestration.assets.partitions import (
    add_partitions,
    blocks_among,
    pending_partitions,
)
from geo_assets.orchestration.assets.steps import layer_asset, layer_step
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.project import Layer
from geo_assets.sources.mosaic_report import mosaic_report

POLL_TAG = "geo-assets/poll"
"""The tag of a run that polls a source for its sensor, and ends early if nothing has changed."""
_MAX_SETTLE_WAIT = timedelta(minutes=1)


class ScenesConfig(dg.Config):
    """The options for reading a layer's source."""

    rehash: bool = Field(False, description="Hash every scene, even one that looks unchanged.")
    allow_withdrawal: bool = Field(False, description="Accept the loss of over half the scenes.")
    settle: bool = Field(False, description="Leave out new files that may still be arriving.")


def scenes_config(handle: LayerHandle, options: IngestOptions) -> dict[str, Any]:
    """Return the run config that passes these options to the layer's asset `scenes`."""
    return {"ops": {handle.op_name("scenes"): {"config": asdict(options)}}}


def scenes_asset(handle: LayerHandle) -> dg.AssetsDefinition:
    @layer_asset(handle, "scenes", output_required=False)
    def scenes(
        context: dg.AssetExecutionContext, config: ScenesConfig
    ) -> Iterator[dg.MaterializeResult[None]]:
        with layer_step(context, handle) as engine:
            layer, options = handle.load(), IngestOptions(**config.model_dump())
            if POLL_TAG in context.run.tags and _is_unchanged(engine, layer):
                context.log.info("The source has not changed.")
                return
            module = KINDS[layer.settings.assumed_kind].worker_module
            if module and handle.job_of(context.run) == "build":
                engine.workers.start(module)  # They import while the source is hashed.
            observation = _ingest(engine, layer, Author(context.run.run_id), options)
            with engine.database.connect() as connection:
                if "tiles" not in handle.assets_of(context.run):
                    update_placeholder(context.instance, connection, handle)
                keys = add_partitions(context.instance, connection, handle)
                blocks_among(keys, context.log.warning)
                flag_pending(context.instance, connection, handle)
                blocks = pending_partitions(connection, handle.name)
                report = mosaic_report(connection, observation.layer)
            for warning in report.warnings(layer.name) if report else ():
                context.log.warning(warning)
        yield dg.MaterializeResult(
            metadata={**_metadata(observation), "pending_blocks": len(blocks)},
            data_version=dg.DataVersion(str(observation.revision)),
        )

    return scenes


def _ingest(engine: Engine, layer: Layer, author: Author, options: IngestOptions) -> Observation:
    """Ingest the source. If a file is still arriving, wait for it once before failing."""
    try:
        return ingest(engine, layer, author, options)
    except SceneChanged:
        if not options.settle or layer.settings.settle > _MAX_SETTLE_WAIT:
            raise
    time.sleep(layer.settings.settle.total_seconds())
    return ingest(engine, layer, author, options)


def _is_unchanged(engine: Engine, layer: Layer) -> bool:
    with engine.database.connect() as connection:
        is_new = layer_state(connection, layer.name).revision is None
        return not is_new and not poll_source(connection, layer).difference


def _metadata(observation: Observation) -> dict[str, Any]:
    names = observation.names
    return {
        "revision": observation.revision,
        "scenes": len(observation.scenes),
        "added": len(names.added),
        "corrected": len(names.changed),
        "withdrawn": len(names.withdrawn),
        "recipe_version": observation.layer.recipe.digest().hex(),
        "bytes": sum(file.size for scene in observation.scenes for file in scene.files.all),
    }
