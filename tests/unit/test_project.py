from datetime import timedelta

import pytest

from geo_assets import load_project
from geo_assets.core.errors import ProjectError, SourceError
from geo_assets.operations.init import init
from tests.support.scenes import RED, flat, write_scene

LAYER = '[layers.ortho]\nsource = "scenes"\n'


def project(folder, text, encoding="utf-8"):
    (folder / "geo-assets.toml").write_text(text, encoding=encoding)
    return load_project(folder)


def test_only_the_source_is_required_and_paths_are_relative_to_the_file(tmp_path):
    loaded = project(tmp_path, LAYER + 'publish = ["out"]\nmax_age = "36h"')
    assert loaded.database is None
    assert loaded.store == str(tmp_path / ".geo-assets/store")
    assert loaded.layers["ortho"].targets == [str(tmp_path / "out")]
    assert loaded.layers["ortho"].settings.max_age == timedelta(hours=36)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert project(tmp_path, LAYER.replace("\n", "\r\n"), "utf-8-sig") == project(tmp_path, LAYER)


def test_the_environment_names_the_project_and_the_database(tmp_path, monkeypatch):
    (tmp_path / "other.toml").write_text('database = "postgresql://file"\n' + LAYER)
    monkeypatch.setenv("GEO_ASSETS_PROJECT", str(tmp_path / "other.toml"))
    monkeypatch.setenv("GEO_ASSETS_DATABASE_URL", "postgresql://user:secret@environment")
    assert load_project().database == "postgresql://user:secret@environment"
    assert "secret" not in repr(load_project())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LAYER + "zooms = [1, 2]", "layers.ortho.zooms is not a known key. The nearest is zoom"),
        (LAYER + 'resampling = "bilenear"', "resampling cannot be 'bilenear'.*\"bilinear\""),
        (LAYER + "zoom = [9, 3]", "layers.ortho.zoom cannot be"),
        (LAYER + "zoom = [0, 30]", "layers.ortho.zoom cannot be 30"),
        (LAYER + 'max_age = "soon"', 'max_age.*such as "7d"'),
        (LAYER + 'store = "x"', "belongs to the project"),
        (LAYER + 'publish = ["."]', "overlap"),
        (LAYER + 'publish = ["scenes"]', "tiles would be read as scenes"),
        (LAYER + 'style = "hilshade"', 'style.kind cannot be .*nearest is "hillshade"'),
        (LAYER + "style = 3", "style cannot be 3: give a table"),
        (LAYER + 'style = { kind = "ramp", gamma = 2 }', "style.gamma is not a key of the ramp"),
        (LAYER + "style = { stretch = [9, 1] }", "style.stretch cannot be .*a higher one"),
        (LAYER + 'style = { kind = "ramp", stops = [[0, "rde"], [1, "red"]] }', "'rde'.*#rrggbb"),
        (LAYER + 'style = { kind = "python" }', "style.function is missing"),
        (LAYER + 'style = "terrain"\nformat = "jpeg"', "layers.ortho is terrain.*lossy"),
        (LAYER + 'style = "terrain"\nformat = "webp"\nquality = 90', "terrain.*lossy"),
        (LAYER + 'style = "terrain"\nformat = "webp"\nlossless = false', "terrain.*lossy"),
        (LAYER + 'style = "classes"\nresampling = "cubic"', "cannot be interpolated"),
        (LAYER + 'style = "terrain"\nbands = [1, 2, 3]', "a terrain style takes one"),
        (LAYER + "quality = 80", "quality with jpeg or webp"),
        (LAYER + 'format = "jepg"', 'The nearest is "jpeg"'),
        (LAYER + "tile_size = 500", "the choices are 256, 512"),
        (LAYER + 'grid = "NZTM"', "grid cannot be 'NZTM'.*NZTM2000Quad"),
        (LAYER + 'nodata = "white"', "nodata cannot be 'white': give a number"),
        ("[layers.ortho]", "layers.ortho.source is missing"),
        ('[layers."../up"]\nsource = "a"', "cannot name a layer"),
        ("[layers.ortho]\nsource = “scenes”", "not valid TOML.*line 2"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(ProjectError, match=message):
        project(tmp_path, text)


def test_init_writes_what_it_measured_and_keeps_what_was_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scene(tmp_path / "Été 2026/a.tif", flat(RED, 600, 600))
    project(tmp_path, "# Ours.\n" + LAYER)

    new = init("Été 2026")

    settings = load_project().layers["Ete_2026"].settings
    assert (new.name, new.scenes) == ("Ete_2026", 1)
    assert (settings.zoom, settings.block_zoom) == ([8, 10], 5)
    assert (settings.source, settings.publish) == ("Été 2026", ["tiles/Ete_2026"])
    assert (tmp_path / "geo-assets.toml").read_text().startswith("# Ours.\n" + LAYER)
    assert init("./Été 2026/").scenes is None


def test_init_does_not_give_a_name_twice(tmp_path):
    write_scene(tmp_path / "new/a.tif", flat(RED))
    project(tmp_path, LAYER)
    with pytest.raises(ProjectError, match="already has a layer ortho"):
        init(tmp_path / "new", "ortho", tmp_path)


def test_init_adds_nothing_for_a_refused_scene_but_shows_the_table_to_start_from(tmp_path):
    write_scene(tmp_path / "new/a.tif", flat(RED), crs=None)
    with pytest.raises(SourceError, match=r"(?s)no coordinate system.*\[layers.new\]\nsource = "):
        init(tmp_path / "new", path=tmp_path)
    assert not (tmp_path / "geo-assets.toml").exists()
