"""Adjust a Dagster instance, and read its settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus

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


def max_concurrent_runs(instance: dg.DagsterInstance) -> int | None:
    """Return how many runs may execute at once, or None if there is no limit.

    An instance without a run queue counts as executing one run at a time.
    """
    queue = instance.get_concurrency_config().run_queue_config
    limit = queue.max_concurrent_runs if queue else 1
    return limit if limit > 0 else None


def is_backfilling(instance: dg.DagsterInstance) -> bool:
    """Return whether any backfill may still launch runs."""
    return bool(
        instance.get_backfills(BulkActionsFilter(statuses=[BulkActionStatus.REQUESTED]), limit=1)
    )


def launches_runs_locally(instance: dg.DagsterInstance) -> bool:
    """Return whether runs are child processes of the code server, which also evaluates sensors."""
    if instance.is_ephemeral:
        return True
    # The launcher itself is not created, because its library may be missing from this process.
    launcher = instance.get_ref().run_launcher_data
    return launcher is None or launcher.class_name == "DefaultRunLauncher"
