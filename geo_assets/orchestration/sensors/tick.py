"""What the three sensors share: one look at a layer, and how they ask, wait and give up."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from geo_assets.core.errors import BuildError
from geo_assets.orchestration.assets.names import asset_key, own_name
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.orchestration.sensors.retries import MAX_ATTEMPTS
from geo_assets.orchestration.sensors.runs import TASK_TAG, LayerRuns, attempts_of, run_key
from geo_assets.project import Layer
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.sql.locks import build_lock, is_held

Outcome = dg.SkipReason | Sequence[dg.RunRequest]


@dataclass(frozen=True, slots=True)
class Tick:
    instance: dg.DagsterInstance
    connection: Connection
    layer: Layer

    @property
    def runs(self) -> LayerRuns:
        return LayerRuns(self.instance, self.connection, self.layer)

    def attempt(
        self,
        task: str,
        ended: Sequence[dg.RunRecord],
        run_config: Mapping[str, Any] | None = None,
    ) -> Outcome:
        """Ask for a run, unless the last was too recent. Raises BuildError after too many."""
        attempts = attempts_of(ended)
        if attempts.exhausted:
            raise self.giving_up("the work", ended[0])
        if wait := attempts.wait(time.time()):
            return dg.SkipReason(f"Attempt {len(ended) + 1} is due in {wait:.0f} s.")
        key = run_key(task, self.runs.ended(task))
        return [dg.RunRequest(key, run_config=run_config, tags={TASK_TAG: task})]

    def giving_up(self, work: str, last: dg.RunRecord) -> BuildError:
        return BuildError(
            f"Layer {self.layer.name}: gave up on {work} after {MAX_ATTEMPTS} attempts. Run "
            f"{last.dagster_run.run_id} has the cause.\nMend it. A change to the source, the "
            f"nightly run or materializing {self.layer.name}/scenes starts the attempts again."
        )

    def report(self, result: dg.AssetCheckResult) -> None:
        """Record a check's outcome without a run, if it is not the one on show."""
        key = dg.AssetCheckKey(asset_key(self.layer.name, "release"), result.check_name or "")
        record = self.instance.get_latest_asset_check_evaluation_record(key)
        if record is None or record.status.value != ("SUCCEEDED" if result.passed else "FAILED"):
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
    purpose: str, look: Callable[[Tick], Outcome], layer: LayerHandle, database: Database, job: Any
) -> dg.SensorDefinition:
    @dg.sensor(
        name=own_name(layer.name, purpose),
        description=look.__doc__,
        job=job,
        default_status=dg.DefaultSensorStatus.RUNNING,
        minimum_interval_seconds=int(layer.poll.total_seconds()),
    )
    def sensor(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        with database.connect() as connection:
            if is_held(connection, build_lock(layer.name)):
                outcome: Outcome = dg.SkipReason("`geo-assets build` is working on the layer.")
            else:
                outcome = look(Tick(context.instance, connection, layer.load()))
        yield from [outcome] if isinstance(outcome, dg.SkipReason) else outcome

    return sensor
