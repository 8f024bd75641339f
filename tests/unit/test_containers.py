"""Scenes that are more than one plain image: VRT, NetCDF and ASCII grids."""

import re

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT

from geo_assets.raster import scene_windows
from geo_assets.sources.listing import list_scenes
from tests.support.pictures import colours, layer_of, planner_of, refusal, render, render_files
from tests.support.scenes import BLUE, RED, flat, placed, texture, tile_at, write_scene, write_vrt

TOP = {"zoom": [10, 10]}
DEGREES = {"transform": Affine(0.01, 0, 10, 0, -0.01, 50), "crs": "EPSG:4326"}


def names(source):
    return [files.name for files in list_scenes(layer_of(source))]


def test_a_vrt_and_its_members_are_one_scene_that_any_of_them_corrects(tmp_path):
    scenes = tmp_path / "scenes"
    write_scene(scenes / "in/a b.tif", flat(RED))
    write_scene(tmp_path / "elsewhere/a b.tif", flat(BLUE))
    write_vrt(scenes / "in/inner.vrt", ["a b.tif"])
    write_vrt(scenes / "all.vrt", ["in\\inner.vrt", tmp_path / "elsewhere/a b.tif"])
    assert names(scenes) == ["all.vrt"]
    assert render(scenes, **TOP)[tile_at()][50, [50, 150]].tolist() == [[*RED, 255], [*BLUE, 255]]

    digests = {planner_of(scenes).scenes[0].digest}
    for member in (scenes / "in/a b.tif", tmp_path / "elsewhere/a b.tif"):
        write_scene(member, flat((1, 2, 3)))
        digests.add(planner_of(scenes).scenes[0].digest)
    assert len(digests) == 3
    assert colours(render(scenes, **TOP)[tile_at()]) == {(1, 2, 3)}


def test_a_warped_vrt_is_drawn(tmp_path):
    path = write_scene(tmp_path / "a.tif", flat(RED), nodata=0)
    with rasterio.open(path) as scene, WarpedVRT(scene, crs="EPSG:32633") as warped:
        rasterio.shutil.copy(warped, tmp_path / "a.vrt", driver="VRT")
    assert names(tmp_path) == ["a.vrt"]
    assert (render(tmp_path, **TOP)[tile_at()][5:95, 5:95] == (*RED, 255)).all()


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        ("gone.tif", "gone.tif, which is missing"),
        ("empty.tif", "empty.tif, which cannot be read"),
        ("/vsizip/a.zip/a.tif", "could not be followed"),
        ("NETCDF:a.nc:sst", "could not be followed"),
        ("other.vrt", "within itself"),
    ],
)
def test_a_vrt_whose_members_cannot_be_vouched_for_is_refused(tmp_path, member, cause):
    (tmp_path / "empty.tif").touch()
    write_vrt(tmp_path / "other.vrt", ["a.vrt"])
    write_vrt(tmp_path / "a.vrt", [member])
    assert cause in refusal(tmp_path / "a.vrt")


def test_a_vrt_under_another_name_is_refused(tmp_path):
    write_scene(tmp_path / "b.tif", flat(RED))
    write_vrt(tmp_path / "a.tif", [tmp_path / "b.tif"])
    assert "a.tif is in the VRT format, but its suffix says otherwise" in refusal(tmp_path)


def write_netcdf(folder, pixels, kind="NC"):
    """With a variable for each band."""
    plain = write_scene(folder / "plain.tif", pixels, **DEGREES)
    (folder / "a b").mkdir(exist_ok=True)
    rasterio.shutil.copy(plain, folder / "a b/é.nc", driver="netCDF", format=kind)
    return folder / "a b/é.nc"


@pytest.mark.parametrize("kind", ["NC", "NC4"])
def test_a_netcdf_variable_is_drawn_as_the_same_band_of_a_geotiff(tmp_path, kind):
    path, style = write_netcdf(tmp_path, texture(1).astype(np.int16), kind), {"stretch": [0, 255]}
    ours = render(path, variable="Band2", style=style)
    plain = render(tmp_path / "plain.tif", bands=[2], style=style)
    assert ours.keys() == plain.keys()
    assert all(np.abs(ours[tile].astype(int) - plain[tile]).max() <= 1 for tile in plain)
    assert "Band1, Band2, Band3" in refusal(path, variable="sst")


@pytest.mark.parametrize("kind", ["NC", "NC4"])
def test_a_netcdf_file_that_is_cut_short_is_refused(tmp_path, kind):
    path = write_netcdf(tmp_path, texture(1).astype(np.int16), kind)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "é.nc" in refusal(path, variable="Band3")


def test_an_ascii_grid_is_placed_by_either_kind_of_prj_and_refused_when_cut_short(tmp_path):
    values, corner = texture(1)[..., :1].astype(np.float32), Affine(30, 0, 4e5, 0, -30, 58e5)
    path = write_scene(tmp_path / "a.asc", values, corner, "EPSG:32633", driver="AAIGrid")
    by_wkt = render(tmp_path, style="terrain")
    (tmp_path / "a.prj").write_text("Projection UTM\nZone 33\nDatum WGS84\nUnits METERS\n")
    by_keywords = render(tmp_path, style="terrain")
    assert by_wkt.keys() == by_keywords.keys()
    assert all(np.array_equal(by_wkt[tile], by_keywords[tile]) for tile in by_wkt)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "a.asc is damaged or cut short" in refusal(tmp_path, style="terrain")


def test_a_geotiff_is_the_same_striped_tiled_or_cloud_optimised(tmp_path):
    pixels, corner = texture(1, 700, 700).astype(np.uint16) * 30, placed(0.3, 0.3, 0.2)
    layouts = {"striped": {}, "tiled": {"tiled": True}, "cog": {"driver": "COG"}}
    striped, *others = (
        render(write_scene(tmp_path / f"{name}.tif", pixels, corner, **layout), **TOP)[tile_at()]
        for name, layout in layouts.items()
    )
    assert all(np.abs(other.astype(int) - striped).max() <= 2 for other in others)


@pytest.mark.parametrize("kind", ["resampling", "warped"])
def test_a_vrt_gives_the_same_tiles_however_much_of_it_is_read_at_once(tmp_path, monkeypatch, kind):
    path = write_scene(tmp_path / "a.tif", texture(1, 1370, 1370, grain=2), placed(scale=0.5))
    if kind == "warped":
        options = {"crs": "EPSG:32633", "resampling": Resampling.bilinear}
        with rasterio.open(path) as scene, WarpedVRT(scene, **options) as warped:
            rasterio.shutil.copy(warped, tmp_path / "a.vrt", driver="VRT")
    else:
        write_vrt(vrt := tmp_path / "a.vrt", ["a.tif"])
        enlarged = vrt.read_text().replace('"100"', '"700"')
        vrt.write_text(re.sub('(SrcRect[^>]*)"700"(.*?)"700"', r'\1"511"\2"511"', enlarged))
    at_once = render_files(tmp_path, **TOP)
    monkeypatch.setattr(scene_windows, "_WINDOW_BYTES", 0)
    assert len(at_once) >= 9
    assert render_files(tmp_path, **TOP) == at_once
