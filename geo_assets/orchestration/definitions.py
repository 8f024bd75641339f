"""A project as Dagster definitions."""

from typing import Any

import dagster as dg

from geo_assets.engine.options import IngestOptions
from geo_assets.engine.workers import Workers
from geo_assets.orchestration.assets.checks import layer_checks, verification_check
from geo_assets.orchestration.assets.graph import layer_assets
from geo_assets.orchestration.assets.names import asset_key, own_name
from geo_assets.orchestration.assets.scenes import scenes_config
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.orchestration.resources.project_resources import project_resources
from geo_assets.orchestration.sensors import decisions
from geo_assets.orchestration.sensors.runs import JOB_PARTS
from geo_assets.orchestration.sensors.tick import layer_sensor
from geo_assets.project import Project
from geo_assets.sql.database import Database

NIGHTLY = "17 2 * * *"


def project_definitions(project: Project, *, workers: int | None = None) -> dg.Definitions:
    """Every layer's assets, checks, sensors and schedule, to load or to merge with your own.

    `workers` is the number of rendering processes in a run; by default one for each core.
    """
    resources = project_resources(project, Workers.of(workers))
    project_file = project.path if project.from_file else None
    layers = [LayerHandle(layer, project_file) for layer in project.layers.values()]
    return dg.Definitions.merge(
        dg.Definitions(resources=resources),
        *(_layer_definitions(layer, Database.of(project)) for layer in layers),
    )


def _layer_definitions(layer: LayerHandle, database: Database) -> dg.Definitions:
    verified = verification_check(layer)
    jobs = {
        purpose: _job(
            own_name(layer.name, purpose),
            dg.AssetSelection.assets(*(asset_key(layer.name, part) for part in parts))
            - dg.AssetSelection.checks(verified),
            f"Materializes {' and '.join(parts)} of {layer.name}.",
        )
        for purpose, parts in JOB_PARTS.items()
    }
    return dg.Definitions(
        assets=layer_assets(layer),
        asset_checks=[layer_checks(layer), verified],
        jobs=jobs.values(),
        schedules=[_nightly(layer, verified)],
        sensors=[
            layer_sensor("source", decisions.watch_source, layer, database, jobs["ingest"]),
            layer_sensor("blocks", decisions.request_blocks, layer, database, jobs["render"]),
            layer_sensor(
                "watermark", decisions.advance_watermark, layer, database, jobs["publish"]
            ),
        ],
    )


def _nightly(layer: LayerHandle, verified: dg.AssetChecksDefinition) -> dg.ScheduleDefinition:
    scenes, name = asset_key(layer.name, "scenes"), own_name(layer.name, "reconcile")
    both = dg.AssetSelection.assets(scenes) | dg.AssetSelection.checks(verified)

    @dg.schedule(
        name=own_name(layer.name, "nightly"),
        job=_job(name, both, f"Materializes scenes of {layer.name}, and verifies the layer."),
        cron_schedule=NIGHTLY,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def nightly() -> list[dg.RunRequest]:
        """Hashes every scene again, has the sensors retry what they gave up on, and verifies."""
        # Two runs, so that a long verification keeps no delivery waiting.
        config = scenes_config(layer.name, IngestOptions(rehash=True, settle=True))
        return [
            dg.RunRequest("rehash", config, asset_selection=[scenes], asset_check_keys=[]),
            dg.RunRequest("verify", asset_selection=[], asset_check_keys=[verified.check_key]),
        ]

    return nightly


def _job(name: str, selection: dg.AssetSelection, description: str) -> Any:
    return dg.define_asset_job(
        name,
        selection,
        description=description,
        executor_def=dg.in_process_executor,  # Rendering has its own pool.
    )
