"""Which files are scenes, and which scenes are refused."""

import os

import numpy as np
import pytest
import shapely
from PIL import Image
from pyproj import CRS

from geo_assets.core.errors import SceneChanged, SourceError
from geo_assets.sources.listing import list_scenes
from tests.support.pictures import layer_of, planner_of, prepared, refusal, render
from tests.support.scenes import (
    BLUE,
    RED,
    flat,
    placed,
    texture,
    tile_at,
    write_scene,
    write_world_file,
)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def names(source, **settings):
    return [files.name for files in list_scenes(layer_of(source, **settings))]


def test_rasters_are_found_under_any_name_and_clutter_is_not(tmp_path):
    scenes = ["A.TIF", "b c.tiff", "sub [1]/é.tif"]
    clutter = ["README.txt", ".DS_Store", "._a.tif", "Thumbs.db", "a.tif.part", ".trash/a.tif"]
    touch(tmp_path, *scenes, *clutter)
    assert names(tmp_path) == scenes


def test_a_source_may_be_a_file_a_glob_or_a_folder_with_brackets(tmp_path):
    touch(tmp_path, "in [2026]/a.tif", "in [2026]/b.png", "in [2026]/deep/c.tif")
    folder = tmp_path / "in [2026]"
    assert names(folder / "a.tif") == ["a.tif"]
    assert names(folder / "*.tif") == ["a.tif"]
    assert names(folder / "**/*.tif") == ["a.tif", "deep/c.tif"]
    assert names(folder, exclude=["*.PNG", "deep/"]) == ["a.tif"]


def test_a_loop_of_links_is_walked_once(tmp_path):
    touch(tmp_path, "sub/a.tif")
    (tmp_path / "sub/up").symlink_to(tmp_path)
    assert names(tmp_path) == ["sub/a.tif"]


def test_a_broken_link_is_refused_rather_than_withdrawn(tmp_path):
    touch(tmp_path, "a.tif")
    (tmp_path / "b.tif").symlink_to(tmp_path / "unmounted/b.tif")
    assert "b.tif cannot be read" in refusal(tmp_path)


def test_every_unusable_file_is_listed_at_once(tmp_path):
    write_scene(tmp_path / "good.tif", flat(RED))
    touch(tmp_path, "empty.tif")
    (tmp_path / "text.tif").write_text("not found")
    write_scene(tmp_path / "lost.png", flat(RED), driver="PNG")
    (tmp_path / "lost.png.aux.xml").unlink()
    message = refusal(tmp_path)
    assert "empty.tif cannot be read as a raster: it is empty" in message
    assert "text.tif cannot be read" in message
    assert "lost.png has no georeferencing" in message
    assert "good.tif" not in message


@pytest.mark.parametrize(
    ("pixels", "profile", "cause"),
    [
        (flat((1,)).astype(np.complex64), {}, "complex numbers"),
        (flat(RED), {"crs": None}, "has no coordinate system"),
        (flat(RED), {"crs": "EPSG:4326"}, "off the Earth"),
    ],
)
def test_a_kind_that_cannot_be_drawn_is_refused_by_name(tmp_path, pixels, profile, cause):
    write_scene(tmp_path / "odd.tif", pixels, **profile)
    with pytest.raises(SourceError, match=rf"odd\.tif .*({cause}).*\n."):
        render(tmp_path)


def test_an_image_takes_its_coordinate_system_from_a_prj_or_the_setting(tmp_path):
    write_scene(tmp_path / "a.png", flat(RED), driver="PNG")
    (tmp_path / "a.png.aux.xml").unlink()
    write_world_file(tmp_path / "a.pgw", placed())
    by_setting = render(tmp_path, crs="EPSG:3857")[tile_at()]
    (tmp_path / "a.prj").write_text(CRS(3857).to_wkt("WKT1_ESRI"), encoding="utf-8-sig")
    assert (by_setting[:100, :100] == (*RED, 255)).all()
    assert np.array_equal(render(tmp_path)[tile_at()], by_setting)


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace(".", ",")])
@pytest.mark.parametrize("name", ["a.tfw", "A.TFW", "a.tifw", "a.wld"])
def test_a_world_file_is_read_however_it_was_saved(tmp_path, name, saved):
    Image.fromarray(flat(RED)).save(tmp_path / "a.tif")
    write_world_file(world := tmp_path / name, placed(20, 20))
    world.write_text(saved(world.read_text()), newline="\r\n")
    assert render(tmp_path, crs="EPSG:3857")[tile_at()][20:120, 20:120, 3].all()


def test_a_mapinfo_tab_places_an_image(tmp_path):
    Image.fromarray(flat(RED)).save(tmp_path / "a.jpg")
    (tmp_path / "a.tab").write_text(
        '!table\n!version 300\nDefinition Table\n File "a.jpg"\n Type "RASTER"\n'
        ' (10,50) (0,0) Label "1",\n (11,50) (100,0) Label "2",\n (11,49) (100,100) Label "3"\n'
        " CoordSys Earth Projection 1, 104\n"
    )
    (scene,) = planner_of(tmp_path).scenes
    assert shapely.from_wkb(scene.facts.extent).bounds == pytest.approx((10, 49, 11, 50))


@pytest.mark.parametrize(
    ("name", "driver"),
    [
        ("a.tif", "GTiff"),
        ("a.png", "PNG"),
        ("a.jpg", "JPEG"),
        ("a.jp2", "JP2OpenJPEG"),
        ("a.bmp", "BMP"),
        ("a.img", "HFA"),
        ("a.dat", "ENVI"),
        ("a.bil", "EHdr"),
    ],
)
def test_each_format_is_drawn_whole_and_refused_when_cut_short(tmp_path, name, driver):
    path = write_scene(tmp_path / name, texture(1, 200, 200), driver=driver)
    assert render(tmp_path, zoom=[10, 10])[tile_at()][:200, :200, 3].all()
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert name in refusal(tmp_path)


@pytest.mark.parametrize("sidecar", ["a.tif.msk", "a.tif.aux.xml"])
def test_a_damaged_sidecar_is_refused_rather_than_ignored(tmp_path, sidecar):
    write_scene(tmp_path / "a.tif", flat(RED))
    (tmp_path / sidecar).write_text("<PAMDataset><PAMRasterBand")
    assert f"has a {sidecar} that is damaged" in refusal(tmp_path)


def test_a_colour_table_in_a_sidecar_is_used(tmp_path):
    write_scene(tmp_path / "a.tif", flat((0,)))
    (tmp_path / "a.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><ColorInterp>Palette</ColorInterp><ColorTable>'
        '<Entry c1="10" c2="20" c3="30" c4="255"/></ColorTable></PAMRasterBand></PAMDataset>'
    )
    assert render(tmp_path)[tile_at()][50, 50].tolist() == [10, 20, 30, 255]


def test_premultiplied_alpha_is_refused(tmp_path):
    pixels = flat((50, 0, 0, 128))
    write_scene(tmp_path / "a.tif", pixels, photometric="rgb", alpha="premultiplied")
    assert "premultiplied" in refusal(tmp_path)


def test_a_pipe_with_a_rasters_name_is_refused_rather_than_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.tif")
    assert "not an ordinary file" in refusal(tmp_path)


def test_a_scene_that_changes_after_it_was_hashed_yields_no_pixels(tmp_path):
    write_scene(tmp_path / "a.tif", flat(RED), placed(20, 20))
    planner, materials = prepared(tmp_path)
    (metatile,) = planner.metatiles(planner.block(*planner.coverage.blocks()), materials).values()
    write_scene(tmp_path / "a.tif", flat(BLUE), placed(20, 20))
    with pytest.raises(SceneChanged, match=r"a\.tif"):
        next(metatile.render())
