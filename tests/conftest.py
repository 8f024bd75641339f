import pytest
from hypothesis import HealthCheck, settings

from tests.support import environment  # noqa: F401
from tests.support.postgis import Server
from tests.support.s3 import s3_server
from tests.support.scenes import BLUE, GREEN, RED, flat
from tests.support.site import Site

_shared = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=50, **_shared)
settings.register_profile("long", derandomize=False, max_examples=1000, **_shared)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--faults", type=int, default=5, help="random kills in tests/faults")
    parser.addoption("--fault-seed", type=int, default=1)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server.running(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def new_bucket(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as make:
        yield make


@pytest.fixture
def bucket(new_bucket, site):
    """An empty bucket, at the endpoint that the site's project uses."""
    bucket = new_bucket()
    site.configure_project(s3={"endpoint_url": bucket.endpoint})
    return bucket


@pytest.fixture
def site(server, tmp_path):
    """An empty project, with a database of its own on the shared server."""
    with server.database() as url:
        yield Site(tmp_path / "site", url)


@pytest.fixture
def built(site):
    """In the first tile, c.tif hides a.tif and lies beside b.tif."""
    site.deliver("a.tif", flat(RED, 50, 50), 40, 40)
    site.deliver("b.tif", flat(GREEN, 136), 120, 20)
    site.deliver("c.tif", flat(BLUE), 20, 20)
    site.build()
    return site
