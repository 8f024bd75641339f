"""Assemble a project's assets, checks, jobs, sensors and schedules into Dagster definitions."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

import dagster as dg

from geo_assets.engine.context import Engine
from geo_assets.engine.workers import Workers
from geo_assets.orchestration.assets.checks import release_checks, verification_check
from geo_assets.orchestration.assets.graph import layer_assets, layer_job
from geo_assets.orchestration.assets.specs import SpecMaker, layer_specs
from geo_assets.orchestration.deployment import Deployment
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.orchestration.resources.project_resources import project_resources
from geo_assets.orchestration.review_jobs import review_job
from geo_assets.orchestration.schedules import build_schedule, gc_schedule, nightly_schedule
from geo_assets.orchestration.sensors.pending import advance_watermark, request_blocks
from geo_assets.orchestration.sensors.source import watch_source
from geo_assets.orchestration.sensors.tick import layer_sensor
from geo_assets.project import Project
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of

_MAX_LEDGER_INTERVAL = timedelta(seconds=10)
"""The sensors that read no source tick this often even if `poll` is long, to find dead runs."""


def project_definitions(
    project: Project,
    *,
    workers: int | None = None,
    key_prefix: str | Sequence[str] | None = None,
    resource_prefix: str | None = None,
    owners: Sequence[str] | None = None,
    run_tags: Mapping[str, str] | None = None,
    sensors_running: bool = True,
) -> dg.Definitions:
    """Create the Dagster definitions that keep a project's layers up to date.

    Nothing is read or built until Dagster evaluates a sensor or starts a run.

    Args:
        project: A project from `load_project` or `define_project`.
        workers: The number of rendering processes in each run. The default is one for each core.
        key_prefix: A prefix for the asset keys, such as "maps" or "maps/base". It also starts the
            name of each group, job, sensor, schedule, set of partitions and resource.
        resource_prefix: A prefix for the resource keys alone. With "maps", `postgis` becomes
            `maps_postgis`. The default is the key prefix.
        owners: The owners of the assets, as email addresses or as "team:NAME".
        run_tags: Tags for every run of the layers' jobs.
        sensors_running: Whether the sensors and schedules are on until someone turns them off.

    Returns:
        The assets, checks, jobs, sensors and schedules of every layer, and the resources that they
        need. Load them as they are, or combine them with your own using `Definitions.merge`.

    Raises:
        GeoAssetsError: If a prefix has characters that Dagster does not allow in a name.
    """
    deployment = Deployment.of(key_prefix, resource_prefix, owners, run_tags, sensors_running)
    return deployed_definitions(project, deployment, Workers.of(workers))


def deployed_definitions(
    project: Project, deployment: Deployment, workers: Workers, make_spec: SpecMaker | None = None
) -> dg.Definitions:
    """Create the definitions of `project_definitions`, optionally with other asset specs."""
    handles = [
        LayerHandle(project, layer, deployment, layer_specs(layer, deployment, make_spec))
        for layer in project.declared_layers.values()
    ]
    resources = project_resources(
        project,
        deployment,
        handles,
        lambda: Engine(Database.of(project), store_of(project), workers),
    )
    return dg.Definitions.merge(
        dg.Definitions(resources=resources), *map(_layer_definitions, handles)
    )


def _layer_definitions(handle: LayerHandle) -> dg.Definitions:
    settings = handle.declared.settings
    checks, verification = release_checks(handle), verification_check(handle)
    build, publish = layer_job(handle, "build", checks), layer_job(handle, "publish", checks)
    ingest, render = layer_job(handle, "ingest"), layer_job(handle, "render")
    reconcile = layer_job(handle, "reconcile", verification)
    interval = min(settings.poll, _MAX_LEDGER_INTERVAL)
    schedules = [nightly_schedule(handle, reconcile, verification.check_key)]
    sensors = [
        layer_sensor(handle, "blocks", request_blocks, render, interval, reports_checks=False),
        layer_sensor(
            handle, "watermark", advance_watermark, publish, interval, reports_checks=True
        ),
    ]
    if settings.schedule:
        schedules.append(build_schedule(handle, build, settings.schedule))
    else:
        sensors.insert(
            0,
            layer_sensor(handle, "source", watch_source, build, settings.poll, reports_checks=True),
        )
    if settings.nightly_gc:
        schedules.append(gc_schedule(handle))
    reviews = [review_job(handle, "approve"), review_job(handle, "reject")] * settings.approval
    return dg.Definitions(
        assets=layer_assets(handle),
        asset_checks=[checks, verification],
        jobs=[build, ingest, render, publish, *reviews],
        schedules=schedules,
        sensors=sensors,
    )
