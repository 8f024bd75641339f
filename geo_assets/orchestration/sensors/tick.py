"""Turn a function from `decisions.py` into a Dagster sensor, and pass it a `Tick`."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from geo_assets.core.errors import BuildError
from geo_assets.orchestration.assets.names import asset_key, definition_name
from geo_assets.orchestration.dagster_internals import last_check_passed
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.orchestration.sensors.runs import (
    MAX_ATTEMPTS,
    TASK_TAG,
    Attempts,
    LayerRuns,
    run_key,
)
from geo_assets.project import Layer
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.sql.locks import build_lock, is_held

Outcome = dg.SkipReason | Sequence[dg.RunRequest]
"""What a sensor decides in one tick: a reason to do nothing, or the runs to start."""


@dataclass(frozen=True, slots=True)
class Tick:
    """One evaluation of a sensor, with the layer's current settings."""

    instance: dg.DagsterInstance
    connection: Connection
    layer: Layer

    @property
    def runs(self) -> LayerRuns:
        return LayerRuns(self.instance, self.connection, self.layer)

    def request_attempt(
        self,
        task: str,
        earlier: Sequence[dg.RunRecord],
        run_config: Mapping[str, Any] | None = None,
    ) -> Outcome:
        """Request a run for a task, unless the delay after the previous attempt has not passed.

        Args:
            task: The value of `TASK_TAG` that all attempts at this work share.
            earlier: The runs that count as failed attempts, with the newest first.

        Raises:
            BuildError: If the task has used all its attempts.
        """
        attempts = Attempts.from_records(earlier)
        if attempts.exhausted:
            raise self.gave_up_error("the work", earlier[0])
        if seconds := attempts.seconds_until_due(time.time()):
            return dg.SkipReason(f"Attempt {len(earlier) + 1} is due in {seconds:.0f} s.")
        key = run_key(task, self.runs.finished(task))
        return [dg.RunRequest(key, run_config=run_config, tags={TASK_TAG: task})]

    def gave_up_error(self, work: str, last_run: dg.RunRecord) -> BuildError:
        """Create the error with which a tick fails when some work has used all its attempts."""
        return BuildError(
            f"Layer {self.layer.name}: the sensor gave up on {work} after {MAX_ATTEMPTS} attempts. "
            f"The log of run {last_run.dagster_run.run_id} shows the cause.\nFix the cause. The "
            "attempts start again when the source changes, after the nightly run, or when you "
            f"materialize {self.layer.name}/scenes."
        )

    def report_check(self, result: dg.AssetCheckResult) -> None:
        """Report a check's result without a run, if it has changed between pass and fail."""
        key = dg.AssetCheckKey(asset_key(self.layer.name, "release"), result.check_name or "")
        if last_check_passed(self.instance, key) != result.passed:
            self.instance.report_runless_asset_event(
                dg.AssetCheckEvaluation(
                    asset_key=key.asset_key,
                    check_name=key.name,
                    passed=result.passed,
                    metadata=result.metadata,
                    severity=result.severity,
                    description=result.description,
                )
            )


def layer_sensor(
    purpose: str,
    decide: Callable[[Tick], Outcome],
    handle: LayerHandle,
    database: Database,
    job: Any,
) -> dg.SensorDefinition:
    """Define a sensor that calls `decide` on each tick.

    Ticks are skipped while `geo-assets build` holds the layer's lock. Dagster's UI shows the
    docstring of `decide` as the sensor's description.
    """

    @dg.sensor(
        name=definition_name(handle.name, purpose),
        description=decide.__doc__,
        job=job,
        default_status=dg.DefaultSensorStatus.RUNNING,
        minimum_interval_seconds=int(handle.poll.total_seconds()),
    )
    def sensor(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        with database.connect() as connection:
            if is_held(connection, build_lock(handle.name)):
                outcome: Outcome = dg.SkipReason("`geo-assets build` is working on the layer.")
            else:
                outcome = decide(Tick(context.instance, connection, handle.load()))
        yield from [outcome] if isinstance(outcome, dg.SkipReason) else outcome

    return sensor
