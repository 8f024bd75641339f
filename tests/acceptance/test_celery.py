"""The configuration in examples/cluster, with real Redis, PostGIS, S3 and workers."""

import os
import shutil
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random

import pytest

from geo_assets.core.grid import Tile
from tests.support.dagster_ui import dagster_ui
from tests.support.scenes import texture
from tests.support.services import eventually, kill_tree, redis_server, running
from tests.support.site import LAYER
from tests.support.web import forward, web_server

EXAMPLE = Path(__file__).parents[2] / "examples/cluster"
SMALL_SHARDS = "from geo_assets.publish import shards; shards.TILES_AT_ONCE = 10"


@contextmanager
def cluster(site, bucket, **environment):
    """Yield Dagster's UI and one of the two workers."""
    shutil.copytree(EXAMPLE, site.folder, dirs_exist_ok=True)
    with ExitStack() as stack:
        environment |= {
            "REDIS_URL": stack.enter_context(redis_server(site.folder)),
            "LOG_BUCKET": bucket.name,
            "AWS_ENDPOINT_URL": bucket.endpoint,
            "DAGSTER_HOME": str(site.folder),
        }
        celery = [sys.executable, "-m", "celery", "-A", "dagster_celery.app", "worker", "-n"]
        options = {"cwd": site.folder, "env": {**os.environ, **environment}}
        worker, _ = (
            stack.enter_context(running([*celery, name], site.folder / f"{name}.log", **options))
            for name in ("one", "two")
        )
        yield stack.enter_context(dagster_ui(site.folder, "--home", ".", **environment)), worker


@pytest.fixture
def large(site, bucket):
    """A large delivery, of two deep blocks."""
    site.deliver("a.tif", texture(1, 300, 300), 20, 20)
    site.deliver("b.tif", texture(2, 300, 300), 20 * 256, 20)
    site.configure_project(store=bucket.uri("store"))
    site.configure(zoom=[4, 13], poll="2s", settle="1s")
    return site


@pytest.mark.long
def test_two_workers_share_a_build_and_it_survives_the_loss_of_one(large, bucket, server):
    site, reading, killed = large, set(), threading.Event()
    bucket.upload(site.scenes, "in")

    def hold_back_rendering(request):
        if request.path.endswith(".tif") and site.sql("SELECT 1 FROM pending"):
            reading.add(request.path)
            killed.wait(300)
        return forward(request, bucket.endpoint)

    with web_server(hold_back_rendering) as proxy:
        site.configure(source=bucket.uri("in"), s3={"endpoint_url": proxy.url})
        with cluster(site, bucket) as (ui, doomed):
            eventually(lambda: len(reading) == 2)  # A worker takes one run at a time.
            assert len(ui.runs(f"{LAYER}_render", "STARTED")) == 2
            kill_tree(doomed.pid)
            killed.set()
            eventually(lambda: site.status().behind is None, pause=1)
            outcomes = sorted(run["status"] for run in ui.runs(f"{LAYER}_render"))

    assert outcomes == ["FAILURE", "SUCCESS", "SUCCESS"]
    assert site.published() == site.clean_build(server)
    assert bucket.keys("dagster-logs")


@pytest.mark.long
def test_two_workers_publish_to_a_failing_bucket_and_one_is_killed(large, bucket, server):
    site, blocks, killed, chance = large, set(), threading.Event(), Random(1)
    (patch := site.folder / "patch").mkdir()
    (patch / "sitecustomize.py").write_text(SMALL_SHARDS)

    def fail_at_random(request):
        if request.method == "PUT" and request.path.endswith(".png"):
            blocks.add(block_of(request.path))
            killed.wait(25)
        if chance.random() > 0.1:
            return forward(request, bucket.endpoint)
        status, code = chance.choice([(503, b"SlowDown"), (500, b"InternalError")])
        return status, {}, b"<Error><Code>%b</Code></Error>" % code

    with web_server(fail_at_random) as proxy:
        site.configure_project(s3={"endpoint_url": proxy.url})
        site.configure(publish=[bucket.uri("tiles")])
        with cluster(site, bucket, PYTHONPATH=str(patch)) as (ui, doomed):
            eventually(lambda: len(blocks) == 2)
            assert len(ui.runs(f"{LAYER}_publish", "STARTED")) == 2
            kill_tree(doomed.pid)
            killed.set()
            eventually(lambda: site.status().behind is None, pause=1)
        assert site.verify(deep=True).intact

    site.configure(publish=["out"])
    expected = {name: data for name, data in site.clean_build(server).items() if data}
    names = [key.removeprefix("tiles/") for key in bucket.keys("tiles/") if key.endswith(".png")]
    assert {name: bucket.get(f"tiles/{name}") for name in names} == expected


def block_of(path):
    tile = Tile.parse(path.partition("/tiles/")[2].removesuffix(".png"))
    return tile.ancestor(min(tile.z, 6))
