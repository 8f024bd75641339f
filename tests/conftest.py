import os

import pytest
from hypothesis import HealthCheck, settings

from geo_assets.core.gdal import forgo_sessions
from tests.support.postgis import Server
from tests.support.s3 import KEY, SECRET, s3_server
from tests.support.scenes import BLUE, GREEN, RED, flat
from tests.support.site import Site

for name in list(os.environ):
    if name.startswith(("AWS_", "DAGSTER_", "GEO_ASSETS_PROJECT", "GEO_ASSETS_DATABASE")):
        del os.environ[name]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or every command compiles the package again.
os.environ.update(
    AWS_ACCESS_KEY_ID=KEY,
    AWS_SECRET_ACCESS_KEY=SECRET,
    AWS_ENDPOINT_URL="http://127.0.0.1:9",  # A client that is given no endpoint reaches nothing.
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
    DAGSTER_DISABLE_TELEMETRY="1",
    NO_PROXY=f"127.0.0.1,{os.environ.get('NO_PROXY', '')}",
)
forgo_sessions()  # Unit tests render in this process, as a worker would.

_shared = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=50, **_shared)
settings.register_profile("long", derandomize=False, max_examples=1000, **_shared)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--faults", type=int, default=5, help="random kills in tests/faults")
    parser.addoption("--fault-seed", type=int, default=1)
    parser.addoption("--histories", type=int, default=6, help="of each kind of layer")
    parser.addoption("--history-seed", type=int, default=1, help="that of the first history")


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
