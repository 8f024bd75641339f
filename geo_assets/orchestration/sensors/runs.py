"""Find a layer's Dagster runs, detect those that have died, and decide when to retry work."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import dagster as dg

from geo_assets.orchestration.assets.names import JOB_ASSETS, AssetName, asset_key, definition_name
from geo_assets.orchestration.dagster_internals import (
    PARTITION_TAG,
    RANGE_END_TAG,
    RANGE_START_TAG,
    last_event_time,
    mark_run_failed,
)
from geo_assets.project import Layer
from geo_assets.sql import Connection
from geo_assets.sql.locks import is_held, run_lock

TASK_TAG = "geo-assets/task"
"""A run tag whose value is shared by all the runs that are attempts at the same work."""

MAX_ATTEMPTS = 6
_FIRST_DELAY_SECONDS = 10
_DELAY_FACTOR = 3
_MAX_DELAY_SECONDS = 600

_MAX_SILENCE_SECONDS = 20
"""How long a run may have no lock and log nothing. A live run has no lock as it starts and ends."""
_MAX_START_SECONDS = 600
"""How long a run may stay in the status STARTING without logging anything."""
_Status = dg.DagsterRunStatus
_UNFINISHED = [_Status.QUEUED, _Status.STARTING, _Status.STARTED, _Status.CANCELING]


@dataclass(frozen=True, slots=True)
class LayerRuns:
    """Answers the sensors' questions about the runs of one layer."""

    instance: dg.DagsterInstance
    connection: Connection
    layer: Layer

    def unfinished(self, *asset_names: AssetName) -> list[dg.DagsterRun]:
        """Return the live, unfinished runs of these assets, whether or not a sensor started them.

        A run that has died is marked as failed, which frees its place in the run queue.
        """
        keys = {asset_key(self.layer.name, name) for name in asset_names}
        runs = []
        for record in self.instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
            if not keys & self._assets_of(record.dagster_run):
                continue
            if self._has_died(record):
                self._fail_dead_run(record.dagster_run)
            else:
                runs.append(record.dagster_run)
        return runs

    def task(self, purpose: str) -> str:
        """Return the value of `TASK_TAG` for the job with this purpose.

        The value changes each time `scenes` is materialized, which resets the count of attempts.
        """
        scenes = asset_key(self.layer.name, "scenes")
        records = self.instance.fetch_materializations(scenes, limit=1).records
        return f"{self.layer.name}:{purpose}:{records[0].storage_id if records else 0}"

    def finished(self, task: str) -> list[dg.RunRecord]:
        """Return the task's finished runs, whatever their outcome, with the newest first."""
        records = self.instance.get_run_records(dg.RunsFilter(tags={TASK_TAG: task}))
        return [record for record in records if record.dagster_run.is_finished]

    def _assets_of(self, run: dg.DagsterRun) -> set[dg.AssetKey]:
        for purpose, asset_names in JOB_ASSETS.items():
            if run.job_name == definition_name(self.layer.name, purpose):
                return {asset_key(self.layer.name, name) for name in asset_names}
        return set(run.asset_selection or ())

    def _has_died(self, record: dg.RunRecord) -> bool:
        """Return whether a run has left the queue, holds no lock, and has been silent too long."""
        run = record.dagster_run
        if run.status == _Status.QUEUED or is_held(self.connection, run_lock(run.run_id)):
            return False
        last_event = last_event_time(self.instance, run.run_id)
        silence = time.time() - (last_event or record.update_timestamp.timestamp())
        is_starting = run.status == _Status.STARTING
        return silence >= (_MAX_START_SECONDS if is_starting else _MAX_SILENCE_SECONDS)

    def _fail_dead_run(self, run: dg.DagsterRun) -> None:
        # A run that also has other assets may be busy with those, so its status is left alone.
        layer_keys = {asset_key(self.layer.name, name) for name in get_args(AssetName)}
        if self._assets_of(run) <= layer_keys:
            current = self.instance.get_run_by_id(run.run_id)
            if current and not current.is_finished:
                mark_run_failed(self.instance, current, "The run's process has died.")


@dataclass(frozen=True, slots=True)
class Attempts:
    """The runs that have finished without completing some piece of work."""

    end_times: Sequence[float] = ()
    """The Unix time at which each run ended."""

    @classmethod
    def from_records(cls, records: Sequence[dg.RunRecord]) -> "Attempts":
        return cls([record.end_time or record.update_timestamp.timestamp() for record in records])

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
