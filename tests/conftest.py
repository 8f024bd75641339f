import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.postgis import Server
from tests.support.site import Site

for name in ("GEO_ASSETS_PROJECT", "GEO_ASSETS_DATABASE_URL", "DAGSTER_HOME"):
    os.environ.pop(name, None)
os.environ.update(AWS_EC2_METADATA_DISABLED="true", DAGSTER_DISABLE_TELEMETRY="1")

_shared = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=50, **_shared)
settings.register_profile("long", derandomize=False, max_examples=1000, **_shared)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server.running(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def site(server, tmp_path):
    """An empty project, with a database of its own on the shared server."""
    with server.database() as url:
        yield Site(tmp_path / "site", url)
