"""Assemble a project's assets, checks, jobs, sensors and schedules into Dagster definitions."""

from typing import Any

import dagster as dg

from geo_assets.engine.options import IngestOptions
from geo_assets.engine.workers import Workers
from geo_assets.orchestration.assets.checks import release_checks, verification_check
from geo_assets.orchestration.assets.graph import layer_assets
from geo_assets.orchestration.assets.names import JOB_ASSETS, asset_key, definition_name
from geo_assets.orchestration.assets.scenes import scenes_config
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.orchestration.resources.project_resources import project_resources
from geo_assets.orchestration.sensors import decisions
from geo_assets.orchestration.sensors.tick import layer_sensor
from geo_assets.project import Project
from geo_assets.sql.database import Database

_NIGHTLY_CRON = "17 2 * * *"


def project_definitions(project: Project, *, workers: int | None = None) -> dg.Definitions:
    """Create the Dagster definitions that keep a project's layers up to date.

    Nothing is read or built until Dagster evaluates a sensor or starts a run.

    Args:
        project: A project from `load_project` or `define_project`.
        workers: The number of rendering processes in each run. The default is one for each core.

    Returns:
        The assets, checks, jobs, sensors and schedule of every layer, and the resources that they
        need. Load them as they are, or combine them with your own using `Definitions.merge`.
    """
    resources = project_resources(project, Workers.of(workers))
    project_file = project.path if project.from_file else None
    handles = [LayerHandle(layer, project_file) for layer in project.layers.values()]
    return dg.Definitions.merge(
        dg.Definitions(resources=resources),
        *(_layer_definitions(handle, Database.of(project)) for handle in handles),
    )


def _layer_definitions(handle: LayerHandle, database: Database) -> dg.Definitions:
    verification = verification_check(handle)
    jobs = {
        purpose: _job(
            definition_name(handle.name, purpose),
            dg.AssetSelection.assets(*(asset_key(handle.name, name) for name in asset_names))
            - dg.AssetSelection.checks(verification),
            f"Materializes the {' and '.join(asset_names)} of the layer {handle.name}.",
        )
        for purpose, asset_names in JOB_ASSETS.items()
    }
    return dg.Definitions(
        assets=layer_assets(handle),
        asset_checks=[release_checks(handle), verification],
        jobs=jobs.values(),
        schedules=[_nightly_schedule(handle.name, verification)],
        sensors=[
            layer_sensor("source", decisions.watch_source, handle, database, jobs["ingest"]),
            layer_sensor("blocks", decisions.request_blocks, handle, database, jobs["render"]),
            layer_sensor(
                "watermark", decisions.advance_watermark, handle, database, jobs["publish"]
            ),
        ],
    )


def _nightly_schedule(
    layer_name: str, verification: dg.AssetChecksDefinition
) -> dg.ScheduleDefinition:
    scenes = asset_key(layer_name, "scenes")
    job = _job(
        definition_name(layer_name, "reconcile"),
        dg.AssetSelection.assets(scenes) | dg.AssetSelection.checks(verification),
        f"Materializes the scenes of the layer {layer_name}, and verifies the layer.",
    )

    @dg.schedule(
        name=definition_name(layer_name, "nightly"),
        job=job,
        cron_schedule=_NIGHTLY_CRON,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def nightly() -> list[dg.RunRequest]:
        """Hashes every scene again and verifies the layer. The sensors then retry failed work."""
        # These are separate runs, so that a long verification does not delay new scenes.
        config = scenes_config(layer_name, IngestOptions(rehash=True, settle=True))
        return [
            dg.RunRequest("rehash", config, asset_selection=[scenes], asset_check_keys=[]),
            dg.RunRequest("verify", asset_selection=[], asset_check_keys=[verification.check_key]),
        ]

    return nightly


def _job(name: str, selection: dg.AssetSelection, description: str) -> Any:
    # A process for each step would gain nothing, because rendering starts its own processes.
    return dg.define_asset_job(
        name, selection, description=description, executor_def=dg.in_process_executor
    )
