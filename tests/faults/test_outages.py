"""A store or a target that stops taking writes."""

import itertools
import os
import shutil

import pytest

from geo_assets.core.errors import BuildError, StoreError
from geo_assets.engine.workers import Workers
from tests.support.memory import with_little_memory
from tests.support.scenes import placed, texture
from tests.support.site import COMMAND, command
from tests.support.web import forward, web_server

STORE = ".geo-assets/store"
# What the small disk held is copied out before its mount goes with the process.
FULL = 'mount -t tmpfs -o size={} small "$0" && "$@"; status=$?; cp -a "$0" left; exit $status'
DISK_SIZES = {"png": "400k", "mvt": "20k"}
"""Each has room for only some of the layer's tiles. A file takes at least 4 kB."""
READ_ONLY = 'mount --bind -o ro "$0" "$0" && exec "$@"'


def build_under(site, script, folder):
    """In a mount namespace of its own."""
    (site.folder / folder).mkdir(parents=True, exist_ok=True)
    unshare = ["unshare", "--mount", *["--map-root-user"] * bool(os.geteuid())]
    program = [*unshare, "sh", "-c", script, folder, *COMMAND]
    return command(site.folder, "build", program=program, status=1).stderr


@pytest.mark.long
@pytest.mark.parametrize("folder", [STORE, "out"])
def test_a_full_disk_is_an_error_and_the_next_build_finishes(world, folder):
    world.deliver("A")
    message = build_under(world.site, FULL.format(DISK_SIZES[world.extension]), folder)
    assert "No space left on device" in message
    assert "Free some space" in message
    shutil.copytree(world.site.folder / "left", world.site.folder / folder, dirs_exist_ok=True)
    world.check_promises()
    world.site.build()
    world.check_clean()


@pytest.mark.long
def test_a_read_only_store_is_an_error_and_the_next_build_finishes(world):
    world.deliver("A")
    world.site.build()
    world.check_clean()
    world.deliver("B")
    assert "cannot be written: Read-only file system" in build_under(world.site, READ_ONLY, STORE)
    world.check_promises()
    world.site.build()
    world.check_clean()


@pytest.mark.long
def test_throttling_is_retried_and_an_outage_is_an_error(world, bucket):
    site, requests, outage = world.site, itertools.count(), []
    slow_down = 503, {}, b"<Error><Code>SlowDown</Code></Error>"

    def answer(request):
        if outage and (outage[1:] or "manifests/" in request.path):
            outage.append(request)
        refused = outage[1:] or (not outage and next(requests) % 20 == 0)
        return slow_down if refused else forward(request, bucket.endpoint)

    with web_server(answer) as proxy:
        site.configure_project(store=bucket.uri("store"), s3={"endpoint_url": proxy.url})
        world.deliver("A")
        site.build()
        assert site.published() == (before := world.clean())

        site.configure_project(s3={"endpoint_url": proxy.url, "max_attempts": 2})
        world.deliver("B")
        outage.append("from the next manifest on")
        with pytest.raises(StoreError, match=r"(?s)failed: SlowDown.*try later"):
            site.build()
        assert site.published() == before
    site.configure_project(s3={"endpoint_url": bucket.endpoint})
    site.build()
    assert site.published() == world.clean()
    assert site.verify(deep=True).intact


@pytest.mark.long
def test_workers_that_reach_a_memory_limit_fail_the_build_and_lose_nothing(
    site, server, monkeypatch
):
    site.deliver("a.tif", texture(1, 300, 300))
    site.build()
    before, submit = site.published(), Workers.submit
    site.deliver("a.tif", texture(2, 4200, 4200), transform=placed(scale=0.5))

    def limiting(workers, job, *arguments, **options):
        limit = (with_little_memory, 30) if job.__name__ == "put_job" else ()
        return submit(workers, *limit, job, *arguments, **options)

    Workers(2).stop()  # An old worker may have memory to spare.
    with monkeypatch.context() as patched:
        patched.setattr(Workers, "submit", limiting)
        try:
            with pytest.raises(BuildError, match="ran out of memory"):
                site.build()
        finally:
            Workers(2).stop()
    assert site.published() == before
    site.build()
    assert site.published() == site.clean_build(server)
