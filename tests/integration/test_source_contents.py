"""What a source holds besides its scenes, and scenes that are still arriving."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from PIL import Image

from geo_assets.core.errors import SceneChanged, SourceError
from geo_assets.raster import inspecting_ahead
from geo_assets.sources.listing import list_scenes, settled
from geo_assets.sources.unused import unused_geodata
from tests.support.features import square, write_geojson
from tests.support.pictures import layer_of
from tests.support.scenes import RED, flat, placed, write_scene, write_world_file
from tests.support.site import LAYER, command


def test_no_output_of_the_project_is_a_scene(site):
    site.deliver("a.tif", flat(RED), 20, 20)
    site.configure(source=".", zoom=[10, 10], publish=["out", "a.mbtiles", "a.pmtiles"])
    first = site.build()
    site.configure(publish=["new"])  # The old outputs stay behind.
    again = site.build()
    assert (again.release, again.built) == (first.release, 0)
    assert again.unused == ["a.mbtiles", "a.pmtiles"]


def test_geodata_that_is_not_used_is_named(site):
    site.deliver("a.tif", flat(RED), 20, 20)
    write_geojson(site.scenes / "cut.geojson", [(square(0, 0), {})])
    for name in ("index.gpkg", "more.tar", "notes.txt", "a.json", "old.csv"):
        (site.scenes / name).touch()
    site.configure(cutline="scenes/cut.geojson", exclude=["old.*"])
    assert site.plan().unused == ["index.gpkg", "more.tar"]
    assert "Not used: index.gpkg, more.tar." in site.ask("build")


def test_a_vector_layer_names_the_rasters_and_tables_in_its_bucket(site, bucket):
    for name in ("a.geojson", "b.xlsx", "c.tif", "readme.md"):
        bucket.put(f"in/{name}", b"x")
    site.configure(source=bucket.uri("in"), format="mvt")
    layer = site.project.layers[LAYER]
    assert unused_geodata(layer, ["a.geojson"], "vector") == ["b.xlsx", "c.tif"]


def test_a_gzipped_object_has_the_sidecars_of_the_unpacked_raster(site, bucket):
    for name in ("a.asc.gz", "a.prj.gz", "a.wld", "b.prj"):
        bucket.put(f"in/{name}", b"x")
    for source in ("in", "in/a.asc.gz"):
        site.configure(source=bucket.uri(source))
        (scene,) = list_scenes(site.project.layers[LAYER])
        assert {file.name for file in scene.sidecars} == {"a.prj.gz", "a.wld"}


def test_a_rolling_feed_gives_its_settled_scenes(tmp_path):
    for name in "bcd":
        write_scene(tmp_path / f"{name}.tif", flat(RED))
    layer = layer_of(tmp_path, settle="1h")
    *older, arriving = list_scenes(layer)
    yesterday = datetime.now(UTC) - timedelta(days=1)
    older = [replace(files, written_at=yesterday) for files in older]
    assert settled(layer, [*older, arriving], ["a.tif", "b.tif"]) == older
    with pytest.raises(SceneChanged, match=r"d\.tif may still be arriving"):
        settled(layer, [*older, arriving], ["b.tif", "d.tif"])


@pytest.mark.long
def test_a_build_prints_no_warning_of_a_library(site):
    """The BMP has no place of its own, and loky replaces a worker after each job."""
    Image.fromarray(flat(RED, 6000, 100)).save(site.scenes / "a.bmp")
    write_world_file(site.scenes / "a.bpw", placed())
    site.configure(crs="EPSG:3857", block_zoom=7)
    assert (
        command(site.folder, "build", "--workers", 1, LOKY_MAX_MEMORY_LEAK_SIZE="-1e9").stderr == ""
    )


def test_scenes_that_the_workers_inspect_give_the_same_facts_and_errors(site, monkeypatch):
    monkeypatch.setattr(inspecting_ahead, "SCENES_PER_JOB", 2)
    here, inspect = [], inspecting_ahead.inspect_scene
    monkeypatch.setattr(
        inspecting_ahead,
        "inspect_scene",
        lambda *given: here.append(given[0].name) or inspect(*given),
    )
    for number in range(5):
        site.deliver(f"{number}.tif", flat(RED), 100 * number)
    (site.scenes / "bad.tif").write_text("not a raster")
    with pytest.raises(SourceError, match=r"bad\.tif cannot be read as a raster"):
        site.build()
    assert here == ["bad.tif"]

    (site.scenes / "bad.tif").unlink()
    site.build()
    layer = site.project.layers["map"].resolve()
    expected = [inspect(files, layer).to_json() for files in list_scenes(layer)]
    stored = site.sql("SELECT facts FROM scene_change ORDER BY name")
    assert [facts for (facts,) in stored] == json.loads(json.dumps(expected))
