"""The engine builds without Dagster, and records what a build through Dagster records.

Most tests call the engine directly, so these show that they test what `geo-assets build` does.
"""

import sys

import pytest

from tests.support.features import square, write_geojson
from tests.support.scenes import BLUE, RED, flat
from tests.support.site import Site, command

BUILD_WITHOUT_DAGSTER = """
import sys
sys.modules["dagster"] = None  # Importing it now raises an error.

import geo_assets
from geo_assets.engine.build import build_layer
from geo_assets.engine.context import Engine
from geo_assets.engine.options import IngestOptions
from geo_assets.engine.workers import Workers
from geo_assets.publish.publishing import release_and_publish
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of

project = geo_assets.load_project()
engine = Engine(Database.of(project), store_of(project), Workers(1))
build_layer(engine, project.select()[0], IngestOptions(), release_and_publish)
"""


def deliver_rasters(site, edition):
    site.deliver("a.tif", flat([RED, BLUE][edition]), 20, 20)
    site.deliver("b.tif", flat(RED), 4200, 20)


def deliver_features(site, edition):
    site.configure(key="code")
    features = [(square(20 + edition, 20, 100), {"code": 1}), (square(4200, 20, 100), {"code": 2})]
    write_geojson(site.scenes / "towns.geojson", features)


def recorded(site):
    return {
        "files": site.files(),
        "keys": {tile: row.work_key for tile, row in site.ledger().items()},
        "journal": site.sql("SELECT kind FROM audit_log ORDER BY number"),
        "manifests": site.sql("SELECT label FROM dataset ORDER BY label"),
        # A step numbers its deliveries by their ids, which depend on the project's path.
        "versions": site.sql(
            "SELECT revision, z, x, y, work_key, sha256, cardinality(inputs), cardinality(used) "
            "AS used FROM tile_version ORDER BY revision, z, x, y"
        ),
    }


def test_the_engine_releases_a_layer_where_dagster_cannot_be_imported(site):
    deliver_rasters(site, 0)
    command(site.folder, program=[sys.executable, "-c", BUILD_WITHOUT_DAGSTER])
    assert site.status().release == 1
    assert {tile.z for tile in site.ledger()} == set(range(4, 11))


@pytest.mark.long
@pytest.mark.parametrize("deliver", [deliver_rasters, deliver_features])
def test_the_engine_and_dagster_record_the_same_builds(site, server, tmp_path, deliver):
    with server.database() as url:
        other = Site(tmp_path / "other", url)
        for edition in (0, 1):
            deliver(site, edition)
            deliver(other, edition)
            direct, in_dagster = site.build(), other.build_in_dagster()
            assert (direct.built, direct.release) == (in_dagster.built, edition + 1)
            assert recorded(site) == recorded(other)
        assert not site.sql("SELECT FROM dagster.runs")
        assert other.sql("SELECT DISTINCT status FROM dagster.runs") == [("SUCCESS",)]
