"""Turn a function that makes a decision into a Dagster sensor, and pass it a `Tick`."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import dagster as dg

from geo_assets.core.errors import BuildError, GeoAssetsError, ProjectError
from geo_assets.ledger.health import layer_health, record_failure
from geo_assets.orchestration.assets.checks import report_checks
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


class TickFailed(BuildError, dg.DagsterError):
    """A failure of a tick. Dagster shows its own errors as they are, and wraps any other."""


@dataclass(frozen=True, slots=True)
class Tick:
    """One evaluation of a sensor, with the layer's current settings."""

    instance: dg.DagsterInstance
    connection: Connection
    handle: LayerHandle
    layer: Layer

    @property
    def runs(self) -> LayerRuns:
        return LayerRuns(self.instance, self.connection, self.handle)

    def request_attempt(
        self,
        task: str,
        earlier: Sequence[dg.RunRecord],
        run_config: Mapping[str, Any] | None = None,
        tags: Mapping[str, str] | None = None,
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
        return [dg.RunRequest(key, run_config=run_config, tags={TASK_TAG: task, **(tags or {})})]

    def gave_up_error(self, work: str, last_run: dg.RunRecord) -> BuildError:
        """Create the error with which a tick fails when some work has used all its attempts."""
        health = layer_health(self.connection, self.layer.name)
        cause = f"{health.failure}\n" if health.failing else ""
        return BuildError(
            f"{cause}The sensor of {self.layer.name} gave up on {work} after {MAX_ATTEMPTS} "
            f"attempts, the last of which was run {last_run.dagster_run.run_id}. The attempts "
            "start again when the source changes, after the nightly run, or when you materialize "
            f"{self.handle.key('scenes').to_user_string()}."
        )


def layer_sensor(
    handle: LayerHandle,
    purpose: str,
    decide: Callable[[Tick], Outcome],
    job: Any,
    interval: timedelta,
    *,
    reports_checks: bool,
) -> dg.SensorDefinition:
    """Define a sensor that fails the layer's dead runs and then calls `decide`, on each tick.

    Nothing is decided while `geo-assets build` holds the layer's lock. Dagster's UI shows the
    docstring of `decide` as the sensor's description.

    Args:
        reports_checks: Whether each tick ends by updating the checks `complete` and `fresh`.
    """

    def evaluate(instance: dg.DagsterInstance, connection: Connection) -> Outcome:
        # This comes first, so that it does not depend on the project file being valid.
        LayerRuns(instance, connection, handle).fail_dead_runs()
        try:
            layer = handle.load()
        except ProjectError as error:
            if reports_checks:
                record_failure(connection, handle.name, str(error))
                report_checks(instance, connection, handle, None)
            raise
        try:
            if is_held(connection, build_lock(handle.name)):
                return dg.SkipReason("`geo-assets build` is working on the layer.")
            return decide(Tick(instance, connection, handle, layer))
        finally:
            if reports_checks and not connection.closed:
                report_checks(instance, connection, handle, layer)

    status = dg.DefaultSensorStatus

    @dg.sensor(
        name=handle.definition_name(purpose),
        description=decide.__doc__,
        job=job,
        default_status=status.RUNNING if handle.deployment.sensors_running else status.STOPPED,
        minimum_interval_seconds=int(interval.total_seconds()),
    )
    def sensor(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        try:
            with Database.of(handle.project).connect() as connection:
                outcome = evaluate(context.instance, connection)
        except GeoAssetsError as error:
            raise TickFailed(str(error)) from None
        yield from [outcome] if isinstance(outcome, dg.SkipReason) else outcome

    return sensor
