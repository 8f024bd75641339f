"""A stand-in for Dagster's daemon, which evaluates the real sensors tick by tick."""

from dataclasses import dataclass

import dagster as dg

from tests.support.site import LAYER

JOBS = {"source": "build", "blocks": "render", "watermark": "publish"}


@dataclass
class Daemon:
    """Does what Dagster's daemon does, but only when it is told to."""

    defs: dg.Definitions
    instance: dg.DagsterInstance
    used_keys: set

    def tick(self, sensor):
        context = dg.build_sensor_context(instance=self.instance, definitions=self.defs)
        return self.defs.resolve_sensor_def(f"{LAYER}_{sensor}").evaluate_tick(context)

    def job(self, sensor):
        return self.defs.resolve_job_def(f"{LAYER}_{JOBS[sensor]}")

    def run(self, sensor):
        """Whether each run that a tick asks for succeeds."""
        return [self.execute(sensor, request) for request in self.tick(sensor).run_requests]

    def execute(self, sensor, request):
        assert request.run_key not in self.used_keys
        self.used_keys.add(request.run_key or object())
        result = self.job(sensor).execute_in_process(
            request.run_config, self.instance, tags=request.tags, raise_on_error=False
        )
        return result.success

    def run_all(self):
        return [self.run(sensor) for sensor in JOBS]

    def start(self, sensor):
        """A run that has started, and does nothing."""
        (request, *_) = self.tick(sensor).run_requests
        self.used_keys.add(request.run_key)
        return self.instance.create_run_for_job(
            self.job(sensor), tags=request.tags, status=dg.DagsterRunStatus.STARTED
        )

    def nightly(self):
        """Whether both of its runs succeed."""
        context = dg.build_schedule_context(self.instance)
        schedule = self.defs.resolve_schedule_def(f"{LAYER}_nightly")
        results = [
            self.defs.resolve_job_def(schedule.job_name)
            .get_subset(
                asset_selection=set(request.asset_selection),
                asset_check_selection=set(request.asset_check_keys),
            )
            .execute_in_process(request.run_config, self.instance, raise_on_error=False)
            for request in schedule.evaluate_tick(context).run_requests
        ]
        return [result.success for result in results] == [True, True]

    def check(self, name):
        key = dg.AssetCheckKey(dg.AssetKey([LAYER, "release"]), name)
        record = self.instance.get_latest_asset_check_evaluation_record(key)
        return record and record.status.value

    def ingest(self):
        """Materialize only `scenes`, as a user may, which leaves the blocks to the sensors."""
        self.defs.resolve_job_def(f"{LAYER}_ingest").execute_in_process(instance=self.instance)

    def evaluation(self, name):
        key = dg.AssetCheckKey(dg.AssetKey([LAYER, "release"]), name)
        return self.instance.get_latest_asset_check_evaluation_record(key).evaluation
