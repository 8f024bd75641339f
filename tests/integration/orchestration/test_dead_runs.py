"""The sensors fail a run that has died, and never one that is only quiet."""

import os
import subprocess
import sys
import time

import dagster as dg
import pytest

from geo_assets.orchestration import liveness
from geo_assets.orchestration.resources.instance import instance_home
from geo_assets.sql import keeper
from geo_assets.sql.database import Database
from geo_assets.sql.locks import build_lock, holding, is_held, run_lock, share_until_closed, sharing
from tests.support.daemon import JOBS
from tests.support.scenes import RED, flat
from tests.support.services import eventually, kill_tree, running
from tests.support.site import LAYER

Status = dg.DagsterRunStatus
DEFINITIONS = """
import pathlib, time
import dagster as dg
import geo_assets

@dg.asset(deps=[["map", "scenes"]])
def slow():
    pathlib.Path("waiting").touch()
    time.sleep(600)

project = geo_assets.load_project()
defs = dg.Definitions.merge(geo_assets.project_definitions(project), dg.Definitions([slow]))
"""


@pytest.fixture(autouse=True)
def no_grace(monkeypatch, no_delays):
    monkeypatch.setattr(liveness, "_GRACE_SECONDS", 0.001)


def status_after_tick(daemon, run):
    daemon.tick("blocks")
    return daemon.instance.get_run_by_id(run.run_id).status


@pytest.mark.long
@pytest.mark.parametrize("sensor", JOBS)
def test_a_living_run_is_waited_for_and_a_dead_one_is_not(site, daemon, sensor):
    site.deliver("a.tif", flat(RED), 20, 20)
    if sensor != "source":
        daemon.ingest()
    if sensor == "watermark":
        daemon.run("blocks")
    run = daemon.start(sensor)
    with site.connect() as its_connection, sharing(its_connection, run_lock(run.run_id)):
        assert daemon.run(sensor) == []
    assert daemon.run(sensor) == [True]
    assert daemon.instance.get_run_by_id(run.run_id).is_failure


@pytest.mark.parametrize("status", [Status.NOT_STARTED, Status.STARTED])
def test_a_dead_run_of_the_command_is_failed_even_while_another_build_works(site, daemon, status):
    def add_run(**tags):
        tags[liveness.COMMAND_TAG] = "1"
        return daemon.instance.add_run(dg.DagsterRun("new_layer_build", status=status, tags=tags))

    ours, foreign = add_run(), add_run(**{liveness.DATABASE_TAG: "another project"})
    with site.connect() as connection, holding(connection, build_lock(LAYER)):
        assert status_after_tick(daemon, ours) == Status.FAILURE
    assert status_after_tick(daemon, foreign) == status


def test_a_starting_run_is_failed_only_if_it_has_no_process(site, daemon, monkeypatch):
    def starting_run():
        return daemon.instance.create_run_for_job(daemon.job("source"), status=Status.STARTING)

    unspawned, loading = starting_run(), starting_run()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        data = dg._core.events.EngineEventData.in_process(process.pid)
        daemon.instance.report_engine_event("Started process for run.", loading, data)
        assert status_after_tick(daemon, unspawned) == Status.STARTING
        monkeypatch.setattr(liveness, "_SPAWN_SECONDS", 0)
        assert status_after_tick(daemon, unspawned) == Status.FAILURE
        assert status_after_tick(daemon, loading) == Status.STARTING
    assert status_after_tick(daemon, loading) == Status.FAILURE


@pytest.mark.long
def test_a_multiprocess_run_lives_between_our_steps_until_it_is_killed(site, daemon, monkeypatch):
    monkeypatch.setattr(liveness, "_GRACE_SECONDS", 1)
    site.deliver("a.tif", flat(RED), 20, 20)
    (site.folder / "own.py").write_text(DEFINITIONS)
    launch = [sys.executable, "-m", "dagster", "asset", "materialize", "-f", "own.py"]
    environment = {**os.environ, "DAGSTER_HOME": str(instance_home(Database.of(site.project)))}
    log = site.folder / "run.log"
    with running(
        [*launch, "--select", "map/scenes,slow"], log, cwd=site.folder, env=environment
    ) as process:
        while not (site.folder / "waiting").exists():
            assert process.poll() is None, log.read_text()
            daemon.tick("watermark")
            time.sleep(0.2)
        (run,) = daemon.instance.get_runs()
        time.sleep(2)
        assert status_after_tick(daemon, run) == Status.STARTED
        kill_tree(process.pid)
    assert status_after_tick(daemon, run) == Status.FAILURE


def test_a_lock_is_taken_again_when_its_connection_is_lost(site, monkeypatch):
    monkeypatch.setattr(keeper, "_CHECK_SECONDS", 0.05)
    sessions = []

    def lock(connection):
        share_until_closed(connection, "mine")
        sessions.append(connection.info.backend_pid)

    with site.connect() as connection:
        with keeper.keeping_session(Database.of(site.project), lock):
            connection.execute("SELECT pg_terminate_backend(%s, 10000)", sessions)
            eventually(lambda: len(sessions) == 2, pause=0.02)
            assert is_held(connection, "mine")
        eventually(lambda: not is_held(connection, "mine"), pause=0.02)
