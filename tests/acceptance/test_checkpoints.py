"""A build that is killed half way through a block."""

import os
import threading
import time

import pytest

from tests.support.scenes import RED, flat, texture
from tests.support.services import eventually
from tests.support.victim import Victim
from tests.support.web import forward, web_server


@pytest.mark.long
@pytest.mark.parametrize(
    ("store", "lost"),
    [
        ("folder", None),
        ("folder", "layers"),
        ("bucket", None),
        ("bucket", "checkpoints"),
    ],
)
def test_a_later_run_resumes_from_what_is_left(site, bucket, server, store, lost):
    """The block has two metatiles, and the scene of the second is held back."""
    site.deliver("first.tif", texture(1, 300, 300), 20, 20)
    site.deliver("second.tif", texture(2), 9 * 256, 20)
    bucket.upload(site.scenes, "in")
    if store == "bucket":
        site.configure_project(store=bucket.uri("store"))
    objects, killed = site.store, threading.Event()

    def hold_back(request):
        if request.path.endswith("second.tif") and site.sql("SELECT 1 FROM pending"):
            killed.wait()
        return forward(request, bucket.endpoint)

    with web_server(hold_back) as proxy:
        site.configure(source=bucket.uri("in"), s3={"endpoint_url": proxy.url})
        with Victim(site, "build"):
            (checkpoint,) = eventually(
                lambda: [name for name in objects.listing("checkpoints") if name.endswith(".json")]
            )
        killed.set()
        ((run_id,),) = site.sql("SELECT run_id FROM dagster.runs WHERE status = 'STARTED'")
        assert checkpoint.startswith(f"checkpoints/{run_id}/")
        assert site.ledger() == {}

        if lost:
            objects.delete(list(objects.listing(lost))[:1])
        proxy.requests.clear()
        site.build()

    read = {request.path.rpartition("/")[2] for request in proxy.requests}
    assert ("first.tif" in read, "second.tif" in read) == (lost is not None, True)
    assert site.published() == site.clean_build(server)
    assert objects.listing("checkpoints") == {}


def test_checkpoints_in_a_folder_expire_by_age(site):
    folder = site.folder / ".geo-assets/store/checkpoints"
    for run, days in (("old", 8), ("recent", 6)):
        (file := folder / run / "other/7-0-0.json").parent.mkdir(parents=True)
        file.touch()
        os.utime(file, (time.time() - days * 86400,) * 2)
    site.deliver("a.tif", flat(RED))
    site.build()
    assert [path.name for path in folder.iterdir()] == ["recent"]
