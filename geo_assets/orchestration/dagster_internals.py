"""Wrap the private and undocumented parts of Dagster that geo-assets depends on.

Dagster may change any of them without notice, so other modules reach them only through this one.
`tests/integration/test_dagster_internals.py` tests each, which shows whether an upgrade is safe.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
from dagster._core.definitions import data_version
from dagster._core.definitions.source_asset import SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION
from dagster._core.storage import tags

PARTITION_TAG = tags.PARTITION_NAME_TAG
"""The run tag that names the only partition of a run."""
RANGE_START_TAG = tags.ASSET_PARTITION_RANGE_START_TAG
"""The run tag that names the first partition in a run's range."""
RANGE_END_TAG = tags.ASSET_PARTITION_RANGE_END_TAG
"""The run tag that names the last partition in a run's range."""
NO_PARTITION_EVENTS_TAG = tags.EXTERNALLY_MANAGED_ASSETS_TAG
"""The run tag that stops Dagster from writing its own events for each partition in the range."""

DATA_VERSION_TAG = data_version.DATA_VERSION_TAG
"""The event tag that holds an asset's data version."""
USER_DATA_VERSION_TAG = data_version.DATA_VERSION_IS_USER_PROVIDED_TAG
"""The event tag that is present if the asset gave the data version, instead of Dagster."""

NO_MATERIALIZATION_METADATA = {SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION: True}
"""The output metadata that stops Dagster from logging a materialization for an output.

Dagster made it for assets that log their own observations, and has no public equivalent.
"""

NO_COMPUTE_LOGS = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}
"""The value of the instance setting `compute_logs` that leaves stdout and stderr uncaptured."""


def keep_connections_open(*storages: Any) -> None:
    """Make each instance or storage reuse its database connections.

    By default Dagster opens a new connection for each event, which takes eight times as long.
    """
    for storage in storages:
        storage.optimize_for_webserver(statement_timeout=0, pool_recycle=3600, max_overflow=20)


@contextmanager
def dropping_events_after_failure(
    instance: dg.DagsterInstance, storage_errors: tuple[type[Exception], ...]
) -> Iterator[None]:
    """Patch the instance so that it writes no more events once a write has failed.

    After losing its database, Dagster would otherwise wait for it and print the failed SQL at every
    event. The error of the failed write is raised at the end of the `with` block.

    Args:
        storage_errors: The types of error that mean that the database cannot be reached.
    """
    write, failures = instance.handle_new_event, list[Exception]()

    def write_unless_failed(*event: Any, **options: Any) -> None:
        try:
            if not failures:
                write(*event, **options)
        except storage_errors as error:
            failures.append(error)

    instance.handle_new_event = write_unless_failed  # type: ignore[method-assign]
    yield
    if failures:
        raise failures[0]


def run_materializations(
    instance: dg.DagsterInstance, run_id: str
) -> list[dg.AssetMaterialization]:
    """Read the materializations of a run from the event log."""
    entries = instance.all_logs(run_id, dg.DagsterEventType.ASSET_MATERIALIZATION)
    return [
        entry.get_dagster_event().step_materialization_data.materialization for entry in entries
    ]


def last_event_time(instance: dg.DagsterInstance, run_id: str) -> float | None:
    """Return the Unix time of a run's latest event, or None if it has no events."""
    records = instance.get_records_for_run(run_id, limit=1, ascending=False).records
    return records[0].timestamp if records else None


def mark_run_failed(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    instance.report_run_failed(run, message)


def max_concurrent_runs(instance: dg.DagsterInstance) -> int | None:
    """Return how many runs may execute at once, or None if there is no limit.

    An instance without a run queue counts as executing one run at a time.
    """
    queue = instance.get_concurrency_config().run_queue_config
    limit = queue.max_concurrent_runs if queue else 1
    return limit if limit > 0 else None


def last_check_passed(instance: dg.DagsterInstance, key: dg.AssetCheckKey) -> bool | None:
    """Return whether the check passed when it was last evaluated, or None if it has no result."""
    record = instance.get_latest_asset_check_evaluation_record(key)
    return {"SUCCEEDED": True, "FAILED": False}.get(record.status.value) if record else None


def resolve_env_vars(resource: dg.ConfigurableResource[Any]) -> Any:
    """Return a copy of the resource in which each `EnvVar` is replaced by its value."""
    return resource.process_config_and_initialize()


def step_identity(context: dg.InputContext | dg.OutputContext) -> object | None:
    """Return an object that the inputs and outputs of one step share, or None outside a run.

    The object can be a key in a `WeakKeyDictionary`.
    """
    try:
        return context.step_context
    except dg.DagsterInvariantViolationError:
        return None


def step_instance(context: dg.OutputContext) -> dg.DagsterInstance:
    """Return the instance on which the output's step runs."""
    return context.step_context.instance


def step_config(context: dg.OutputContext) -> object:
    """Return the run config of the op that produced the output."""
    return context.step_context.op_config


def parent_assets(context: dg.OutputContext) -> Iterator[tuple[dg.AssetKey, list[str] | None]]:
    """Yield each asset that the output depends on, with the partitions that it depends on.

    The assets are ordered by key. The partitions are None for an asset that is not partitioned.
    """
    step = context.step_context
    assets = step.job_def.asset_layer
    for key in sorted(assets.get(context.asset_key).parent_keys, key=dg.AssetKey.to_user_string):
        input_name = assets.get_node_input_name(step.node_handle, key)
        if input_name and step.has_asset_partitions_for_input(input_name):
            subset = step.asset_partitions_subset_for_input(input_name)
            yield key, sorted(subset.get_partition_keys())
        elif not input_name and context.has_asset_partitions:
            # A parent that is not an input is another output of this step, in the same partition.
            yield key, [context.asset_partition_key]
        else:
            yield key, None
