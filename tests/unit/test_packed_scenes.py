"""Scenes in zip files, and files that no installed library can read."""

import struct
import zipfile

import numpy as np
import pytest
import shapely

from geo_assets.core.errors import SourceError
from geo_assets.operations.init import init
from geo_assets.sources import packed
from geo_assets.sources.listing import as_listed, list_scenes
from tests.support.features import write_geojson
from tests.support.pictures import colours, layer_of, planner_of, refusal, render
from tests.support.scenes import BLUE, RED, flat, placed, tile_at, write_scene, write_world_file

TOP = {"zoom": [10, 10]}


def zipped(path, *files):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            archive.write(file, file.name)
    return path


def test_a_zipped_image_is_placed_by_the_world_file_beside_it(tmp_path):
    image = write_scene(tmp_path / "Sheet.PNG", flat(RED), driver="PNG")
    write_world_file(world := tmp_path / "sheet.pgw", placed(100))
    preview = write_scene(tmp_path / "preview.jpg", flat(BLUE), driver="JPEG")
    archive = zipped(tmp_path / "in/sheet.zip", preview, image, world)
    for source in (archive, archive.parent):
        picture = render(source, crs="EPSG:3857", **TOP)[tile_at()]
        assert picture[50, [50, 150]].tolist() == [[0] * 4, [*RED, 255]]


def test_init_tells_a_zip_of_rasters_from_a_zip_of_features(tmp_path):
    features = write_geojson(tmp_path / "a.geojson", [(shapely.box(13, 47, 14, 48), {})])
    preview = write_scene(tmp_path / "a.png", flat(RED), driver="PNG")
    raster = zipped(tmp_path / "raster.zip", write_scene(tmp_path / "a.tif", flat(RED)))
    for archive, kind in (
        (raster, "raster"),
        (zipped(tmp_path / "v.zip", features, preview), "vector"),
    ):
        layer = layer_of(archive)
        assert as_listed(layer, list_scenes(layer)).recipe.kind == kind
        new = init(archive, path=tmp_path / "geo-assets.toml")
        assert new.project.layers[archive.stem].resolve().recipe.kind == kind


def test_a_zipped_index_beside_the_sheets_is_no_scene(tmp_path):
    write_scene(tmp_path / "in/a.tif", flat(RED))
    zipped(tmp_path / "in/index.zip", write_geojson(tmp_path / "index.geojson", []))
    assert colours(render(tmp_path / "in", **TOP)[tile_at()]) == {RED}


def test_a_zip_of_several_rasters_is_refused_by_name(tmp_path):
    scenes = [write_scene(tmp_path / name, flat(RED)) for name in ("a.tif", "b.tif")]
    message = refusal(zipped(tmp_path / "in/all.zip", *scenes).parent)
    assert "all.zip holds 2 raster(s) (a.tif, b.tif)" in message


def test_a_zip_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "MAX_UNPACKED_BYTES", 10_000)
    archive = zipped(tmp_path / "a.zip", write_scene(tmp_path / "a.tif", flat(RED)))
    assert "which is the limit" in refusal(archive)


def test_equal_srtm_cells_at_different_places_have_different_keys(tmp_path):
    keys = []
    for name in ("N46E007.hgt", "N46E008.hgt"):
        (folder := tmp_path / name[:7]).mkdir()
        np.zeros((1201, 1201), ">i2").tofile(folder / name)
        planner = planner_of(folder, style="terrain", zoom=[3, 3])
        (block,) = planner.coverage.blocks()
        keys.append(planner.block(block))
    assert keys[0].keys() == keys[1].keys()
    assert keys[0] != keys[1]


def test_a_codec_that_gdal_lacks_is_named(tmp_path):
    path = write_scene(tmp_path / "a.tif", flat(RED), compress="lzw")
    lzw, jxl = (struct.pack("<HHIH", 259, 3, 1, code) for code in (5, 50002))
    path.write_bytes(path.read_bytes().replace(lzw, jxl))
    (tmp_path / "b.jxl").write_bytes(b"\xff\x0a" + bytes(2000))
    message = refusal(tmp_path)
    assert "a.tif is compressed with JXL, which the installed GDAL cannot decode" in message
    assert "b.jxl is in the JPEG XL format" in message
    assert "Deliver it again" not in message


@pytest.mark.parametrize(("as_folder", "remedy"), [(False, "Set crs"), (True, "xy or wkt")])
def test_init_says_what_a_table_lacks(tmp_path, as_folder, remedy):
    (tmp_path / "in").mkdir()
    (path := tmp_path / "in/a.csv").write_text("x,y\n1,2\n")
    with pytest.raises(SourceError, match=rf"(?s)a.csv.*{remedy}"):
        init(path.parent if as_folder else path, path=tmp_path / "geo-assets.toml")
