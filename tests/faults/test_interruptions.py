"""What may happen to a build that has committed one block and is waiting for another."""

import os
import signal
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest

import geo_assets
from geo_assets.core.errors import BuildError
from geo_assets.sql.database import Database
from tests.support.kill_points import WORKER_JOB
from tests.support.scenes import RED, flat, texture, tile_at
from tests.support.services import eventually, has_ended
from tests.support.site import Site
from tests.support.victim import Victim
from tests.support.web import forward, web_server


@contextmanager
def stalled(site, bucket, server):
    """Afterwards the next build must do just the rest, and end as a clean one does."""
    site.deliver("first.tif", texture(1), 20, 20)
    site.deliver("second.tif", texture(2), 20 * 256, 20)
    bucket.upload(site.scenes, "in")
    asked, go_on = threading.Event(), threading.Event()

    def hold_back(request):
        if not go_on.is_set() and "second" in request.path and site.sql("SELECT 1 FROM pending"):
            asked.set()
            go_on.wait()
        return forward(request, bucket.endpoint)

    with web_server(hold_back) as proxy:
        site.configure(source=bucket.uri("in"), s3={"endpoint_url": proxy.url})
        with Victim(site, "build", "--workers", 2) as build:
            eventually(lambda: asked.is_set() and tile_at() in site.ledger())
            family = psutil.Process(build.pid).children()
            workers = [one for one in family if "popen_loky" in " ".join(one.cmdline())]
            assert len(workers) == 2
            try:
                yield SimpleNamespace(build=build, workers=workers, go_on=go_on.set)
                eventually(lambda: all(map(has_ended, workers)), seconds=30)
            finally:
                go_on.set()
            assert "Traceback" not in build.output
        rebuilt = site.rebuild()
    assert (tile_at() in rebuilt, tile_at(20) in rebuilt) == (False, True)
    assert site.published() == site.clean_build(server)


@pytest.mark.long
@pytest.mark.parametrize(
    ("send", "stop"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)],
)
def test_a_signal_stops_it_without_waiting_for_the_workers(site, bucket, server, send, stop):
    with stalled(site, bucket, server) as run:
        send(run.build.pid, stop)
        assert run.build.wait(30) == 128 + stop
        assert run.build.output.strip().startswith("Stopped.")
        assert geo_assets.audit(site.project).intact


@pytest.mark.long
def test_no_worker_outlives_a_parent_that_is_killed(site, bucket, server):
    with stalled(site, bucket, server) as run:
        os.kill(run.build.pid, signal.SIGKILL)
        assert run.build.wait() == -signal.SIGKILL


@pytest.mark.long
def test_a_worker_that_is_killed_is_an_error(site, bucket, server):
    with stalled(site, bucket, server) as run:
        run.workers[0].kill()
        assert run.build.wait(30) == 1
        assert "A worker died" in run.build.output


@pytest.mark.long
def test_a_database_restart_is_an_error(tmp_path, bucket, server):
    site = Site(tmp_path / "embedded")
    cluster = Database.of(site.project).cluster
    try:
        site.sql("SELECT 1")
        with stalled(site, bucket, server) as run:
            cluster.stop()
            site.sql("SELECT 1")
            run.go_on()
            assert run.build.wait() == 1
            assert "The database failed" in run.build.output  # Dagster may first warn of retries.
    finally:
        cluster.stop()


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("proj_create: std::bad_alloc")])
def test_a_worker_that_runs_out_of_memory_is_an_error(site, monkeypatch, error):
    def failing(*_, **__):
        raise error

    site.deliver("a.tif", flat(RED))
    monkeypatch.setattr(WORKER_JOB, staticmethod(failing))
    with pytest.raises(BuildError, match="ran out of memory"):
        site.build()
