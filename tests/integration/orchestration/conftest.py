import pytest

import geo_assets
from geo_assets.orchestration.resources.instance import open_instance
from geo_assets.orchestration.sensors import runs
from geo_assets.sql.database import Database
from tests.support.daemon import Daemon


@pytest.fixture
def daemon(site):
    site.configure(settle="0s")
    with open_instance(Database.of(site.project)) as instance:
        yield Daemon(geo_assets.project_definitions(site.project, workers=2), instance, set())


@pytest.fixture
def no_delays(monkeypatch):
    monkeypatch.setattr(runs, "_FIRST_DELAY_SECONDS", 0)
