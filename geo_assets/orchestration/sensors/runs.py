"""Find a layer's Dagster runs, fail those that have died, and decide when to retry work."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import dagster as dg

from geo_assets.ledger.health import record_failure
from geo_assets.orchestration.assets.specs import AssetName
from geo_assets.orchestration.dagster_internals.runs import (
    PARTITION_TAG,
    RANGE_END_TAG,
    RANGE_START_TAG,
    mark_run_failed,
)
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.orchestration.liveness import COMMAND_TAG, DATABASE_TAG, Liveness
from geo_assets.sql import Connection, fetch_one
from geo_assets.sql.locks import holding

TASK_TAG = "geo-assets/task"
"""A run tag whose value is shared by all the runs that are attempts at the same work."""

MAX_ATTEMPTS = 6
_FIRST_DELAY_SECONDS = 10
_DELAY_FACTOR = 3
_MAX_DELAY_SECONDS = 600
_MAX_WAIT_SECONDS = 600
"""How long the sensors wait for a silent run that cannot be shown to be dead.

Doing its work a second time is safe, because only one run can commit a block.
"""
_Status = dg.DagsterRunStatus
_UNFINISHED = [
    _Status.NOT_STARTED,
    _Status.QUEUED,
    _Status.STARTING,
    _Status.STARTED,
    _Status.CANCELING,
]
_DEATH = (
    "The run's process has died. What it committed is kept.\n"
    "If nobody stopped it, check the machine's memory. The sensors will finish the work."
)


@dataclass(frozen=True, slots=True)
class LayerRuns:
    """Answers the sensors' questions about the runs of one layer."""

    instance: dg.DagsterInstance
    connection: Connection
    handle: LayerHandle

    def fail_dead_runs(self) -> None:
        """Mark each dead run as failed, which frees its place in the run queue.

        This covers a command's run for any layer, even one that the definitions do not have.
        """
        liveness = Liveness(self.instance, self.connection, self.handle)
        for record in self._unfinished_records():
            run = record.dagster_run
            is_of_layer = bool(self.handle.job_of(run) or self.handle.assets_of(run))
            is_ours = self._is_of_project(run) if COMMAND_TAG in run.tags else is_of_layer
            if is_ours and liveness.has_died(record):
                with holding(self.connection, "dead runs"):  # Other sensors have seen it too.
                    current = self.instance.get_run_by_id(run.run_id)
                    if current and current.status == run.status:
                        mark_run_failed(self.instance, current, _DEATH)
                        if is_of_layer:
                            self._record_death(run)

    def _record_death(self, run: dg.DagsterRun) -> None:
        latest = self.instance.get_latest_materialization_event(self.handle.key("scenes"))
        has_ingested = latest is not None and latest.run_id == run.run_id
        ingests = "scenes" in self.handle.assets_of(run) and not has_ingested
        record_failure(self.connection, self.handle.name, _DEATH, in_ingestion=ingests)

    def unfinished(self, *asset_names: AssetName) -> list[dg.DagsterRun]:
        """Return the unfinished runs of these assets, whether or not a sensor started them."""
        liveness = Liveness(self.instance, self.connection, self.handle)
        return [
            record.dagster_run
            for record in self._unfinished_records()
            if self.handle.assets_of(record.dagster_run).intersection(asset_names)
            and liveness.silence(record) < _MAX_WAIT_SECONDS
        ]

    def task(self, purpose: str) -> str:
        """Return the value of `TASK_TAG` for the job with this purpose.

        The value changes each time `scenes` is materialized, which resets the count of attempts.
        """
        records = self.instance.fetch_materializations(self.handle.key("scenes"), limit=1).records
        return f"{self.handle.definition_name(purpose)}:{records[0].storage_id if records else 0}"

    def finished(self, task: str, limit: int | None = None) -> list[dg.RunRecord]:
        """Return the task's finished runs, whatever their outcome, with the newest first."""
        records = self.instance.get_run_records(dg.RunsFilter(tags={TASK_TAG: task}), limit)
        return [record for record in records if record.dagster_run.is_finished]

    def failures_since_success(self, task: str, limit: int | None = None) -> list[dg.RunRecord]:
        """Return the task's runs that have failed since one last succeeded, newest first."""
        return list(
            takewhile(lambda record: not record.dagster_run.is_success, self.finished(task, limit))
        )

    def _unfinished_records(self) -> Sequence[dg.RunRecord]:
        return self.instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED))

    def _is_of_project(self, run: dg.DagsterRun) -> bool:
        identity = fetch_one(self.connection, "database_identity").identity
        return bool(run.tags.get(DATABASE_TAG, identity) == identity)


@dataclass(frozen=True, slots=True)
class Attempts:
    """The runs that have finished without completing some piece of work."""

    end_times: Sequence[float] = ()
    """The Unix time at which each run ended."""

    @classmethod
    def from_records(cls, records: Sequence[dg.RunRecord]) -> "Attempts":
        return cls([end_time(record) for record in records])

    @property
    def exhausted(self) -> bool:
        """Whether the sensor should give up on the work."""
        return len(self.end_times) >= MAX_ATTEMPTS

    def seconds_until_due(self, now: float) -> float:
        """Return how long to wait before the next attempt. The delay grows with each attempt."""
        if not self.end_times:
            return 0
        delay: int = _FIRST_DELAY_SECONDS * _DELAY_FACTOR ** (len(self.end_times) - 1)
        return max(max(self.end_times) + min(delay, _MAX_DELAY_SECONDS) - now, 0)


def end_time(record: dg.RunRecord) -> float:
    """Return the Unix time at which a finished run ended."""
    return record.end_time or record.update_timestamp.timestamp()


def run_key(work: str, finished: Sequence[dg.RunRecord]) -> str:
    """Return the run key for the next attempt at some work, given its runs with the newest first.

    Dagster never runs the same key twice, so the key includes the id of the previous attempt.
    """
    return f"{work}:{finished[0].dagster_run.run_id if finished else 'first'}"


def partitions_of(run: dg.DagsterRun, keys: Sequence[str]) -> Sequence[str]:
    """Return the partition keys that a run covers, given all the keys in Dagster's order."""
    single = run.tags.get(PARTITION_TAG)
    first, last = (run.tags.get(tag, single) for tag in (RANGE_START_TAG, RANGE_END_TAG))
    return keys[keys.index(first) : keys.index(last) + 1] if first in keys and last in keys else []
