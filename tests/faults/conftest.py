import pytest

from tests.support.world import VectorWorld, World


@pytest.fixture(scope="session")
def clean_builds():
    return {}


@pytest.fixture(params=[World, pytest.param(VectorWorld, marks=pytest.mark.long)])
def kind(request):
    return request.param


@pytest.fixture
def world(kind, site, server, clean_builds):
    return kind(site, server, clean_builds)


@pytest.fixture
def faults(request):
    """How many to inject, and their seed."""
    return request.config.getoption("--faults"), request.config.getoption("--fault-seed")
