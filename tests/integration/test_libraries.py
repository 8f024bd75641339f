"""Libraries and datum grids are in the keys by what they do, and workers must agree on them."""

import json

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

import geo_assets
from geo_assets.core import libraries
from geo_assets.engine.options import IngestOptions
from geo_assets.engine.reproducibility import LibrariesDiffer
from geo_assets.engine.workers import Workers
from geo_assets.operations.init import init
from geo_assets.orchestration.local_runs import run_layer
from geo_assets.raster.formats import decoders
from geo_assets.raster.render import probe
from tests.support.features import write_geojson
from tests.support.scenes import BLUE, RED, flat, texture, tile_at, with_ancestors, write_scene
from tests.support.site import LAYER, LOWEST, command, command_json


@pytest.fixture
def upgrade(monkeypatch):
    """Pretend that rasterio has another version."""
    versions = {**libraries.library_versions(), "rasterio": "99"}
    return lambda: monkeypatch.setattr(
        "geo_assets.core.geometry.environment.library_versions", lambda: versions
    )


def test_each_step_records_the_versions(built):
    steps = built.sql("SELECT parameters FROM process_step WHERE algorithm LIKE 'geo-assets.%%'")
    recorded = {
        (s.parameters["libraries"]["numpy"], s.parameters["libraries"]["gdal"]) for s in steps
    }
    assert recorded == {(np.__version__, rasterio.__gdal_version__)}


def test_an_upgrade_renders_only_the_scenes_that_it_decodes_differently(site, upgrade, monkeypatch):
    site.deliver("a.tif", flat(RED), 20, 20)
    site.deliver("b.tif", texture(1), 1050, 20, compress="jpeg")
    site.build()
    upgrade()
    assert site.status().behind is None

    monkeypatch.setattr(decoders, "_digest", lambda codec: "another")
    assert site.status().behind == "a change of libraries affects its tiles"
    assert site.plan().settings == ["libraries"]
    assert site.rebuild() == with_ancestors({tile_at(4)}, LOWEST)
    assert site.status().behind is None


@pytest.mark.parametrize("module", [probe, decoders])
def test_a_worker_with_other_libraries_renders_nothing(site, monkeypatch, module):
    site.deliver("a.tif", texture(1), 20, 20, compress="jpeg")
    definitions = geo_assets.project_definitions(site.project, workers=2)
    assert definitions.resolve_job_def(f"{LAYER}_ingest").execute_in_process().success
    monkeypatch.setattr(module, "_digest", lambda *_: "another")
    monkeypatch.setattr("geo_assets.engine.build._MAX_ATTEMPTS", 1)
    project = site.project
    with pytest.raises(LibrariesDiffer, match="same versions"):
        run_layer(
            project, project.layers[LAYER], IngestOptions(), Workers.of(2), ingest_first=False
        )
    assert not site.objects()


GAUSS_KRUGER = {"transform": Affine(1, 0, 3_500_000, 0, -1, 5_500_000), "crs": "EPSG:31467"}


def test_init_says_how_accurate_an_old_datum_is_and_how_to_add_its_grid(tmp_path):
    write_scene(tmp_path / "old/a.tif", flat(RED), **GAUSS_KRUGER)
    (note,) = init(tmp_path / "old", path=tmp_path / "geo-assets.toml").notes
    assert "DHDN is placed to about" in note
    assert "`pyproj sync --file de_" in note
    write_scene(tmp_path / "new/a.tif", flat(RED), Affine(1, 0, 5e5, 0, -1, 55e5), "EPSG:25832")
    assert init(tmp_path / "new", path=tmp_path / "geo-assets.toml").notes == []


def install_grid(folder):
    """A stand-in for Germany's grid, which shifts nothing, whereas the Helmert shift is 150 m."""
    corner = Affine(1, 0, 4, 0, -1, 57)
    offsets = np.zeros((12, 14, 2), np.float32)
    with rasterio.open(
        write_scene(folder / "de_adv_BETA2007.tif", offsets, corner, "EPSG:4314"), "r+"
    ) as grid:
        grid.update_tags(TYPE="HORIZONTAL_OFFSET")
        grid.descriptions = ["latitude_offset", "longitude_offset"]


@pytest.mark.long
@pytest.mark.parametrize("kind", ["raster", "vector"])
def test_installing_a_datum_grid_rebuilds_what_it_moves(site, server, tmp_path, kind):
    (grids := tmp_path / "grids").mkdir()
    environment = {"PROJ_USER_WRITABLE_DIRECTORY": str(grids)}
    site.configure(zoom=[14, 15], block_zoom=12)
    if kind == "raster":
        write_scene(site.scenes / "a.tif", flat(BLUE, 300, 300), **GAUSS_KRUGER)
    else:
        path = write_geojson(site.scenes / "a.geojson", [(shapely.Point(3_500_000, 5_500_000), {})])
        crs = {"type": "name", "properties": {"name": "EPSG:31467"}}
        path.write_text(json.dumps({**json.loads(path.read_text()), "crs": crs}))
    command(site.folder, "build", **environment)
    before = site.files()

    install_grid(grids)
    assert command_json(site.folder, "plan", **environment)["layers"][LAYER]["settings"] == [
        "datum grids"
    ]
    command(site.folder, "build", **environment)
    after = site.files()
    assert after != before
    with server.database() as site.url:
        site.target = site.folder / "clean"
        site.configure_project(store="clean-store")
        site.configure(publish=["clean"])
        command(site.folder, "build", **environment)
        assert site.files() == after
