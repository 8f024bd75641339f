"""A build that is killed half way through a block."""

import threading

import pytest

from tests.support.scenes import texture
from tests.support.services import eventually
from tests.support.site import garble
from tests.support.victim import Victim
from tests.support.web import forward, web_server


@pytest.mark.long
@pytest.mark.parametrize(
    ("store", "torn"), [("folder", False), ("folder", True), ("bucket", False)]
)
def test_a_later_run_resumes_from_what_is_left(site, bucket, server, store, torn):
    """The block has two metatiles, and the scene of the second is held back."""
    site.deliver("first.tif", texture(1, 300, 300), 20, 20)
    site.deliver("second.tif", texture(2), 9 * 256, 20)
    bucket.upload(site.scenes, "in")
    if store == "bucket":
        site.configure_project(store=bucket.uri("store"))
    killed = threading.Event()

    def hold_back(request):
        if request.path.endswith("second.tif") and site.sql("SELECT 1 FROM pending"):
            killed.wait()
        return forward(request, bucket.endpoint)

    with web_server(hold_back) as proxy:
        site.configure(source=bucket.uri("in"), s3={"endpoint_url": proxy.url})
        with Victim(site, "build"):
            (pack,) = eventually(lambda: [name for name in site.packs() if name.endswith(".pack")])
        killed.set()
        assert site.ledger() == {}

        if torn:
            garble(site.store.root / pack)
        proxy.requests.clear()
        site.build()

    read = {request.path.rpartition("/")[2] for request in proxy.requests}
    assert ("first.tif" in read, "second.tif" in read) == (torn, True)
    assert site.published() == site.clean_build(server)
