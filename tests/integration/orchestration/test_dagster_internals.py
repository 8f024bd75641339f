"""Each assumption that `dagster_internals` makes about Dagster. Run these after an upgrade.

`test_block_status.py` covers the provenance tags and the cache of partition statuses.
"""

import os
import time
from pkgutil import resolve_name
from unittest.mock import Mock
from weakref import WeakKeyDictionary

import dagster as dg
import psycopg2
import pytest

from geo_assets.orchestration.dagster_internals import assets, runs, steps
from geo_assets.orchestration.dagster_internals import instance as instances
from geo_assets.orchestration.resources.instance import open_instance
from geo_assets.sql.database import Database

LETTERS = dg.StaticPartitionsDefinition(["a", "b", "c"])
A_TO_B = {runs.RANGE_START_TAG: "a", runs.RANGE_END_TAG: "b"}


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


@dg.asset(partitions_def=LETTERS, backfill_policy=dg.BackfillPolicy.single_run())
def letters(context: dg.AssetExecutionContext) -> None:
    assert context.partition_keys in (["a", "b"], ["c"])


@dg.asset
def plain() -> int:
    return 1


def materialized_partitions(instance, **options):
    result = dg.materialize([letters], instance=instance, **options)
    return sorted(event.partition for event in result.asset_materializations_for_node("letters"))


def test_the_range_tags_select_partitions(instance):
    assert materialized_partitions(instance, tags=A_TO_B) == ["a", "b"]


def test_a_run_of_one_partition_names_it_in_a_tag(instance):
    materialized_partitions(instance, partition_key="c")
    assert instance.get_runs()[0].tags[runs.PARTITION_TAG] == "c"


def test_metadata_stops_the_materialization_of_an_output(instance):
    @dg.asset
    def quiet():
        return dg.Output(1, metadata=assets.NO_MATERIALIZATION_METADATA)

    assert dg.materialize([quiet], instance=instance).get_asset_materialization_events() == []


def test_tags_hold_the_data_version_and_say_who_gave_it(instance):
    @dg.asset
    def versioned():
        return dg.Output(1, data_version=dg.DataVersion("seven"))

    result = dg.materialize([plain, versioned], instance=instance)
    (computed,), (given,) = map(result.asset_materializations_for_node, ("plain", "versioned"))
    assert given.tags[assets.DATA_VERSION_TAG] == "seven"
    assert assets.USER_DATA_VERSION_TAG in given.tags
    assert assets.USER_DATA_VERSION_TAG not in computed.tags


def test_the_manager_that_captures_no_logs_exists():
    manager = resolve_name("{module}:{class}".format(**instances.NO_COMPUTE_LOGS))
    with dg.instance_for_test({"compute_logs": instances.NO_COMPUTE_LOGS}) as instance:
        assert isinstance(instance.compute_log_manager, manager)


def test_an_instance_reuses_its_connections(site, monkeypatch):
    with open_instance(Database.of(site.project)) as instance:
        dg.materialize([plain], instance=instance)
        monkeypatch.setattr(psycopg2, "connect", connect := Mock(wraps=psycopg2.connect))
        run_id = dg.materialize([plain], instance=instance).run_id
        assert connect.call_count < len(instance.all_logs(run_id)) / 4


def test_no_event_is_written_after_one_has_failed(instance, monkeypatch):
    attempts = []

    def fail(event, **options):
        attempts.append(event)
        raise ConnectionError

    monkeypatch.setattr(instance, "handle_new_event", fail)
    with (
        pytest.raises(ConnectionError),
        instances.dropping_events_after_failure(instance, (ConnectionError,)),
    ):
        dg.materialize([plain], instance=instance)
    assert len(attempts) == 1
    assert instance.all_logs(instance.get_runs()[0].run_id) == []


def test_a_run_can_be_failed_and_the_time_of_that_event_read(instance):
    run = instance.add_run(dg.DagsterRun(job_name="job"))
    assert runs.last_event_time(instance, run.run_id) is None
    before = time.time()
    runs.mark_run_failed(instance, run, "It died.")
    assert instance.get_run_by_id(run.run_id).is_failure
    assert before <= runs.last_event_time(instance, run.run_id) <= time.time()


@pytest.mark.parametrize(("setting", "limit"), [(3, 3), (-1, None)])
def test_the_limit_of_concurrent_runs_is_read(setting, limit):
    queue = {"module": "dagster", "class": "QueuedRunCoordinator"}
    settings = {"run_coordinator": {**queue, "config": {"max_concurrent_runs": setting}}}
    with dg.instance_for_test(settings) as instance:
        assert instances.max_concurrent_runs(instance) == limit


def test_the_last_result_of_a_check_is_read():
    outcomes = [True, False]

    @dg.asset_check(asset=plain)
    def check():
        return dg.AssetCheckResult(passed=outcomes[0])

    with dg.instance_for_test() as instance:
        assert assets.shown_check_result(instance, check.check_key) is None
        while outcomes:
            dg.materialize([plain, check], instance=instance)
            assert assets.shown_check_result(instance, check.check_key).passed is outcomes.pop(0)
        dg.materialize([plain], instance=instance)
        assert assets.shown_check_result(instance, check.check_key) is None


def test_environment_variables_in_a_resource_are_resolved(monkeypatch):
    class Server(dg.ConfigurableResource):
        url: str

    monkeypatch.setenv("SERVER_URL", "here")
    assert steps.resolve_env_vars(Server(url=dg.EnvVar("SERVER_URL"))).url == "here"


def test_an_io_manager_can_see_its_step(instance):
    seen, loads = {}, WeakKeyDictionary()

    class Recorder(dg.IOManager):
        def load_input(self, context):
            loads[steps.step_identity(context)] = context.name

        def handle_output(self, context, obj):
            seen["loaded"] = loads.get(steps.step_identity(context))
            seen["instance"] = steps.step_instance(context)
            seen["config"] = steps.step_config(context)
            seen["parents"] = list(steps.parent_assets(context))

    source = dg.AssetSpec("source", partitions_def=LETTERS).with_io_manager_key("io_manager")

    @dg.asset(deps=["plain"], config_schema={"size": int})
    def total(source):
        return 1

    config = {"ops": {"total": {"config": {"size": 5}}}}
    resources = {"io_manager": Recorder()}
    dg.materialize([source, total], instance=instance, resources=resources, run_config=config)
    assert seen == {
        "loaded": "source",
        "instance": instance,
        "config": {"size": 5},
        "parents": [(plain.key, None), (source.key, ["a", "b", "c"])],
    }
    assert steps.step_identity(dg.build_input_context()) is None


def test_a_runs_process_and_its_executing_steps_are_read(instance):
    @dg.asset(deps=[plain])
    def looking(context: dg.AssetExecutionContext) -> None:
        assert runs.executing_steps(instance, context.run.run_id) == {"looking"}

    run = dg.materialize([plain, looking], instance=instance).dagster_run
    assert runs.run_process(instance, run.run_id).pid == os.getpid()
    assert (runs.executing_steps(instance, run.run_id), runs.was_submitted(run)) == (set(), False)


def test_the_message_of_a_runs_failure_can_be_replaced(instance):
    @dg.asset
    def failing(context: dg.AssetExecutionContext) -> None:
        runs.replace_failure_message(instance, context.run.run_id, "a.tif is damaged.")
        raise ValueError

    run_id = dg.materialize([failing], instance=instance, raise_on_error=False).run_id
    assert instance.all_logs(run_id)[-1].dagster_event.message == "a.tif is damaged."
    assert instance.get_run_by_id(run_id).is_failure


@pytest.mark.parametrize(
    ("launcher", "is_local"), [("default_run", True), ("sync_in_memory_run", False)]
)
def test_the_default_launcher_is_recognised(launcher, is_local):
    name = f"{launcher}_launcher"
    settings = {"module": f"dagster._core.launcher.{name}", "class": name.title().replace("_", "")}
    with dg.instance_for_test({"run_launcher": settings}) as instance:
        assert instances.launches_runs_locally(instance) is is_local
        assert not instances.is_backfilling(instance)
