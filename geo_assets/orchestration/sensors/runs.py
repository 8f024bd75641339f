"""What Dagster's runs are doing for a layer, and which of them have died."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import dagster as dg

from geo_assets.orchestration.assets.names import (
    RANGE_END_TAG,
    RANGE_START_TAG,
    Part,
    asset_key,
    own_name,
)
from geo_assets.orchestration.sensors.retries import Attempts
from geo_assets.project import Layer
from geo_assets.sql import Connection
from geo_assets.sql.locks import is_held, run_lock

TASK_TAG = "geo-assets/task"
"""Runs with the same value are attempts at the same thing."""

JOB_PARTS: dict[str, tuple[Part, ...]] = {
    "ingest": ("scenes",),
    "render": ("tiles",),
    "publish": ("overviews", "release"),
}

_SILENCE = 20
"""Seconds. A living run is without its lock for a moment, as it begins and as it ends."""
_LONGEST_START = 600
_Status = dg.DagsterRunStatus
_UNFINISHED = [_Status.QUEUED, _Status.STARTING, _Status.STARTED, _Status.CANCELING]


@dataclass(frozen=True, slots=True)
class LayerRuns:
    instance: dg.DagsterInstance
    connection: Connection
    layer: Layer

    def under_way(self, *parts: Part) -> list[dg.DagsterRun]:
        """Whoever asked for them. A dead one is marked as failed, which frees its place."""
        wanted = {asset_key(self.layer.name, part) for part in parts}
        records = self.instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED))
        return [
            record.dagster_run
            for record in records
            if wanted & self._selection(record.dagster_run) and not self._buried(record)
        ]

    def task(self, purpose: str) -> str:
        """Names work for as long as `scenes` is not materialized again, which starts afresh."""
        found = self.instance.fetch_materializations(asset_key(self.layer.name, "scenes"), limit=1)
        return f"{self.layer.name}:{purpose}:{found.records[0].storage_id if found.records else 0}"

    def ended(self, task: str) -> list[dg.RunRecord]:
        """The newest first."""
        records = self.instance.get_run_records(dg.RunsFilter(tags={TASK_TAG: task}))
        return [record for record in records if record.dagster_run.is_finished]

    def _selection(self, run: dg.DagsterRun) -> set[dg.AssetKey]:
        for purpose, parts in JOB_PARTS.items():
            if run.job_name == own_name(self.layer.name, purpose):
                return {asset_key(self.layer.name, part) for part in parts}
        return set(run.asset_selection or ())

    def _buried(self, record: dg.RunRecord) -> bool:
        run = record.dagster_run
        if run.status == _Status.QUEUED or is_held(self.connection, run_lock(run.run_id)):
            return False
        last = self.instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        heard = last[0].timestamp if last else record.update_timestamp.timestamp()
        if time.time() - heard < (_LONGEST_START if run.status == _Status.STARTING else _SILENCE):
            return False
        # A run with other assets may be busy with those. It is not waited for, but is left alone.
        if self._selection(run) <= {asset_key(self.layer.name, part) for part in get_args(Part)}:
            fresh = self.instance.get_run_by_id(run.run_id)
            if fresh and not fresh.is_finished:
                self.instance.report_run_failed(fresh, "Its process has died.")
        return True


def attempts_of(records: Sequence[dg.RunRecord]) -> Attempts:
    return Attempts([one.end_time or one.update_timestamp.timestamp() for one in records])


def run_key(work: str, ended: Sequence[dg.RunRecord]) -> str:
    """Dagster never runs a key twice, so an attempt is named after the one before it."""
    return f"{work}:{ended[0].dagster_run.run_id if ended else 'first'}"


def blocks_of(run: dg.DagsterRun, keys: Sequence[str]) -> Sequence[str]:
    """The partitions that a run was given, out of all the keys in order."""
    single = run.tags.get("dagster/partition")
    first, last = (run.tags.get(tag, single) for tag in (RANGE_START_TAG, RANGE_END_TAG))
    return keys[keys.index(first) : keys.index(last) + 1] if first in keys and last in keys else []
