"""List a layer's assets and define its jobs, for the definitions and for `geo-assets build`."""

from typing import Any

import dagster as dg

from geo_assets.orchestration.assets.release import release_asset
from geo_assets.orchestration.assets.scenes import scenes_asset
from geo_assets.orchestration.assets.tiles import overviews_asset, tiles_asset
from geo_assets.orchestration.layer_handle import JOB_ASSETS, JobPurpose, LayerHandle

_JOB_DESCRIPTIONS: dict[JobPurpose, str] = {
    "build": "Reads the source of the layer {}, builds what has changed, and publishes it.",
    "ingest": "Reads the source of the layer {}, and marks what has changed as pending.",
    "render": "Renders blocks of the layer {}.",
    "publish": "Makes the overviews and the release of the layer {}, and publishes it.",
    "reconcile": "Hashes every scene of the layer {} again, and verifies the layer.",
}


def layer_assets(handle: LayerHandle) -> list[dg.AssetsDefinition]:
    """Define the layer's assets. `plan` is external, which means that no step computes it."""
    return [
        scenes_asset(handle),
        dg.AssetsDefinition(specs=[handle.specs["plan"]]),
        tiles_asset(handle),
        overviews_asset(handle),
        release_asset(handle),
    ]


def layer_job(handle: LayerHandle, purpose: JobPurpose, *checks: dg.AssetChecksDefinition) -> Any:
    """Define one of the layer's jobs, which also evaluates the given checks."""
    assets = dg.AssetSelection.assets(*map(handle.key, JOB_ASSETS[purpose])).without_checks()
    return dg.define_asset_job(
        handle.definition_name(purpose),
        assets | dg.AssetSelection.checks(*checks) if checks else assets,
        description=_JOB_DESCRIPTIONS[purpose].format(handle.name),
        run_tags=dict(handle.deployment.run_tags),
        # A process for each step would gain nothing, because rendering starts its own processes.
        executor_def=dg.in_process_executor,
    )
