"""Define a layer's schedules: the nightly ones, and the one that replaces polling."""

from collections.abc import Callable
from typing import Any

import dagster as dg

from geo_assets.engine.context import Engine
from geo_assets.engine.options import IngestOptions
from geo_assets.ledger.periods import pyramids_of
from geo_assets.maintenance.garbage import GarbageCollector
from geo_assets.orchestration.assets.scenes import scenes_config
from geo_assets.orchestration.assets.tiles import FAN_OUT_TAG
from geo_assets.orchestration.layer_handle import LayerHandle


def nightly_schedule(
    handle: LayerHandle, job: Any, verification: dg.AssetCheckKey
) -> dg.ScheduleDefinition:
    """Define the schedule that runs at the times of the setting `reconcile`."""

    def nightly() -> list[dg.RunRequest]:
        """Hashes every scene again and verifies the layer. The sensors then retry failed work."""
        # These are separate runs, so that a long verification does not delay new scenes.
        config = scenes_config(handle, IngestOptions(rehash=True, settle=True))
        return [
            dg.RunRequest(
                "rehash", config, asset_selection=[handle.key("scenes")], asset_check_keys=[]
            ),
            dg.RunRequest("verify", asset_selection=[], asset_check_keys=[verification]),
        ]

    return _define(handle, "nightly", job, handle.declared.settings.reconcile, nightly)


def build_schedule(handle: LayerHandle, job: Any, cron: str) -> dg.ScheduleDefinition:
    """Define the schedule that runs at the times of the setting `schedule`."""

    def build() -> list[dg.RunRequest]:
        """Reads the source, and builds what has changed."""
        config = scenes_config(handle, IngestOptions(settle=True))
        return [dg.RunRequest(run_config=config, tags={FAN_OUT_TAG: "true"})]

    return _define(handle, "schedule", job, cron, build)


def gc_schedule(handle: LayerHandle) -> dg.ScheduleDefinition:
    """Define the job and the schedule of the setting `nightly_gc`."""
    name = handle.definition_name("gc")

    @dg.op(name=f"{name}_store", required_resource_keys={handle.engine_key})
    def collect(context: dg.OpExecutionContext) -> None:
        engine: Engine = getattr(context.resources, handle.engine_key)
        layer = handle.load()
        with engine.database.connect() as connection:
            collector = GarbageCollector(connection, engine.store, dry_run=False)
            for pyramid in pyramids_of(connection, layer):
                collector.collect_layer(pyramid.name, layer.settings.keep_releases)
        context.add_output_metadata({"objects": collector.objects, "bytes": collector.bytes})

    @dg.job(
        name=name,
        description=f"Frees the space that old releases of the layer {handle.name} take.",
        run_tags=dict(handle.deployment.run_tags),
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        collect()

    def nightly_gc() -> list[dg.RunRequest]:
        """Expires the releases beyond keep_releases, and deletes their tiles."""
        return [dg.RunRequest()]

    return _define(handle, "nightly_gc", job, handle.declared.settings.reconcile, nightly_gc)


def _define(
    handle: LayerHandle,
    purpose: str,
    job: Any,
    cron: str,
    request: Callable[[], list[dg.RunRequest]],
) -> dg.ScheduleDefinition:
    status = dg.DefaultScheduleStatus
    return dg.schedule(
        name=handle.definition_name(purpose),
        job=job,
        cron_schedule=cron,
        execution_timezone="UTC",
        default_status=status.RUNNING if handle.deployment.sensors_running else status.STOPPED,
    )(request)
