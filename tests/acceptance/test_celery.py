"""The configuration in examples/cluster, with real Redis, PostGIS, S3 and workers."""

import os
import shutil
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.dagster_ui import dagster_ui
from tests.support.scenes import texture
from tests.support.services import eventually, kill_tree, redis_server, running
from tests.support.site import LAYER
from tests.support.web import forward, web_server

EXAMPLE = Path(__file__).parents[2] / "examples/cluster"


@pytest.mark.long
def test_two_workers_share_a_build_and_it_survives_the_loss_of_one(site, bucket, server):
    site.deliver("a.tif", texture(1, 300, 300), 20, 20)
    site.deliver("b.tif", texture(2, 300, 300), 20 * 256, 20)
    bucket.upload(site.scenes, "in")
    shutil.copytree(EXAMPLE, site.folder, dirs_exist_ok=True)
    reading, killed = set(), threading.Event()

    def hold_back_rendering(request):
        if request.path.endswith(".tif") and site.sql("SELECT 1 FROM pending"):
            reading.add(request.path)
            killed.wait()
        return forward(request, bucket.endpoint)

    with ExitStack() as stack:
        proxy = stack.enter_context(web_server(hold_back_rendering))
        stack.callback(killed.set)
        site.configure_project(store=bucket.uri("store"))
        site.configure(
            source=bucket.uri("in"), s3={"endpoint_url": proxy.url}, poll="2s", settle="1s"
        )
        site.configure(zoom=[4, 13])  # Two blocks of this depth are a large delivery.
        shared = {
            "REDIS_URL": stack.enter_context(redis_server(site.folder)),
            "LOG_BUCKET": bucket.name,
            "AWS_ENDPOINT_URL": bucket.endpoint,
            "DAGSTER_HOME": str(site.folder),
        }
        celery = [sys.executable, "-m", "celery", "-A", "dagster_celery.app", "worker", "-n"]
        options = {"cwd": site.folder, "env": {**os.environ, **shared}}
        doomed, _ = (
            stack.enter_context(running([*celery, name], site.folder / f"{name}.log", **options))
            for name in ("one", "two")
        )
        with dagster_ui(site.folder, "--home", ".", **shared) as ui:
            eventually(lambda: len(reading) == 2)  # A worker takes one run at a time.
            assert len(ui.runs(f"{LAYER}_render", "STARTED")) == 2
            kill_tree(doomed.pid)
            killed.set()
            eventually(lambda: site.status().behind is None, pause=1)
            outcomes = sorted(run["status"] for run in ui.runs(f"{LAYER}_render"))

    assert outcomes == ["FAILURE", "SUCCESS", "SUCCESS"]
    assert site.published() == site.clean_build(server)
    assert bucket.keys("dagster-logs")
