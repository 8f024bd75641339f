"""Read what Dagster knows about a run, and change how the run is shown."""

from typing import Any, NamedTuple

import dagster as dg
from dagster._core.storage import tags

PARTITION_TAG = tags.PARTITION_NAME_TAG
"""The run tag that names the only partition of a run."""
RANGE_START_TAG = tags.ASSET_PARTITION_RANGE_START_TAG
"""The run tag that names the first partition in a run's range."""
RANGE_END_TAG = tags.ASSET_PARTITION_RANGE_END_TAG
"""The run tag that names the last partition in a run's range."""
BACKFILL_TAG = tags.BACKFILL_ID_TAG
"""The run tag that names the backfill to which a run belongs."""

_Event = dg.DagsterEventType
_STEP_EVENTS = {
    _Event.STEP_START,
    _Event.STEP_RESTARTED,
    _Event.STEP_SUCCESS,
    _Event.STEP_FAILURE,
    _Event.STEP_UP_FOR_RETRY,
}


class RunProcess(NamedTuple):
    """The process that executes a run. With most executors, steps have processes of their own."""

    pid: int
    seen_at: float
    """The Unix time of an event that the process logged."""


def last_event_time(instance: dg.DagsterInstance, run_id: str) -> float | None:
    """Return the Unix time of a run's latest event, or None if it has no events."""
    records = instance.get_records_for_run(run_id, limit=1, ascending=False).records
    return records[0].timestamp if records else None


def mark_run_failed(instance: dg.DagsterInstance, run: dg.DagsterRun, message: str) -> None:
    instance.report_run_failed(run, message)


def run_process(instance: dg.DagsterInstance, run_id: str) -> RunProcess | None:
    """Return the run's process, or None if no process has begun to load or execute the run."""
    for entry in instance.all_logs(run_id, _Event.RUN_START):
        if pid := entry.get_dagster_event().pid:
            return RunProcess(pid, entry.timestamp)
    for entry in instance.all_logs(run_id, _Event.ENGINE_EVENT):
        if pid_entry := entry.get_dagster_event().engine_event_data.metadata.get("pid"):
            return RunProcess(int(str(pid_entry.value)), entry.timestamp)
    return None


def executing_steps(instance: dg.DagsterInstance, run_id: str) -> set[str]:
    """Return the keys of the run's steps that have started and have not ended."""
    latest = {
        entry.step_key: entry.dagster_event_type
        for entry in instance.all_logs(run_id, _STEP_EVENTS)
    }
    started = (_Event.STEP_START, _Event.STEP_RESTARTED)
    return {step for step, event in latest.items() if step and event in started}


def was_submitted(run: dg.DagsterRun) -> bool:
    """Return whether the run is for a launcher to start, and not for the process that made it."""
    return run.remote_job_origin is not None


def replace_failure_message(instance: dg.DagsterInstance, run_id: str, message: str) -> None:
    """Make the event that ends a failed run carry this message instead of a list of steps.

    Alerts quote that event. This has no effect unless the run executes in this process.
    """
    write = instance.handle_new_event

    def write_with_message(entry: dg.EventLogEntry, **options: Any) -> None:
        event = entry.dagster_event
        if entry.run_id == run_id and event and event.is_run_failure:
            entry = entry._replace(
                user_message=message, dagster_event=event._replace(message=message)
            )
        write(entry, **options)

    instance.handle_new_event = write_with_message  # type: ignore[method-assign,assignment]
