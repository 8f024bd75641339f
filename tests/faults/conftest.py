import pytest

from tests.support.world import World


@pytest.fixture(scope="session")
def clean_builds():
    return {}


@pytest.fixture
def world(site, server, clean_builds):
    return World(site, server, clean_builds)


@pytest.fixture
def faults(request):
    """How many to inject, and their seed."""
    return request.config.getoption("--faults"), request.config.getoption("--fault-seed")
