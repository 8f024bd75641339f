"""The same pixels give the same tiles in every format, from a folder and from S3."""

import os
import shutil
from functools import cache

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine

from geo_assets.core.locations import S3Access
from geo_assets.project import Layer, LayerSettings
from geo_assets.raster.formats.validation import MEDIA_TYPES
from tests.support.formats import CASES, FORMATS, settings_of, write_as, write_plain
from tests.support.pictures import decode, refusal, render_files, render_layer
from tests.support.s3 import KEY, SECRET
from tests.support.scenes import texture, write_scene


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """The tiles of each kind of pixels, from an uncompressed GeoTIFF."""

    @cache
    def tiles(kind):
        return render_files(
            write_plain(tmp_path_factory.mktemp("plain"), kind), **settings_of(kind)
        )

    return tiles


@pytest.fixture
def from_both(new_bucket):
    """Render a folder, and its copy in a bucket."""

    def render(folder, **settings):
        (bucket := new_bucket()).upload(folder, "in")
        access = S3Access(bucket.endpoint, aws_access_key_id=KEY, aws_secret_access_key=SECRET)
        remote = Layer(
            "test", LayerSettings(source=bucket.uri("in"), **settings), folder, s3=access
        )
        return [render_files(folder, **settings), render_layer(remote)]

    return render


def test_every_accepted_format_is_tried_here():
    tried = {options.get("driver", "GTiff") for options, _ in FORMATS.values()}
    assert MEDIA_TYPES.keys() - tried == {"JPEG", "SRTMHGT", "DTED", "GRASSASCIIGrid"}  # Below.


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        pytest.param(name, kind, marks=[] if kind == "colour" else pytest.mark.long)
        for name, kind in CASES
    ],
)
def test_a_lossless_format_gives_the_tiles_of_a_geotiff(tmp_path, expected, from_both, name, kind):
    assert len(expected(kind)) > 6
    tiles = from_both(write_as(tmp_path, name, kind), **settings_of(kind))
    if kind == "grey" and name in ("a.bmp", "a.gif"):  # Their palette of greys becomes colour.
        for tile, data in expected(kind).items():
            assert all(np.array_equal(decode(files[tile]), decode(data)) for files in tiles)
    else:
        assert tiles == [expected(kind)] * 2


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.jpg", {"driver": "JPEG"}),
        ("a.tif", {"driver": "COG", "compress": "jpeg", "blocksize": 128}),
        ("a.jp2", {"driver": "JP2OpenJPEG", "quality": 20, "blockxsize": 128, "blockysize": 128}),
    ],
)
def test_a_lossy_format_gives_the_tiles_of_its_decoded_pixels(
    tmp_path, from_both, name, options, count
):
    path = write_scene(tmp_path / "scenes" / name, texture(1, 400, 400)[..., :count], **options)
    rasterio.shutil.copy(path, decoded := tmp_path / "decoded.tif")
    assert from_both(path.parent, zoom=[10, 10]) == [render_files(decoded, zoom=[10, 10])] * 2


@pytest.mark.parametrize(
    ("name", "driver", "side"), [("N46E007.hgt", "SRTMHGT", 1201), ("n46.dt0", "DTED", 121)]
)
def test_an_elevation_cell_gives_the_tiles_of_a_geotiff(tmp_path, from_both, name, driver, side):
    heights, step = texture(1, side, side)[..., :1] * np.int16(9), 1 / (side - 1)
    heights[20:40] = void = -32768 if driver == "SRTMHGT" else -32767
    corner = Affine(step, 0, 7 - step / 2, 0, -step, 47 + step / 2)
    plain = write_scene(tmp_path / "plain.tif", heights, corner, "EPSG:4326", nodata=void)
    (scenes := tmp_path / "scenes").mkdir()
    with rasterio.Env(GDAL_PAM_ENABLED=False):
        rasterio.shutil.copy(plain, scenes / name, driver=driver)
    settings = {"zoom": [8, 8], "style": "terrain", "resampling": "nearest"}
    assert from_both(scenes, **settings) == [render_files(plain, **settings)] * 2


def test_a_grass_grid_gives_the_tiles_of_a_geotiff(tmp_path, from_both):
    heights = texture(1, 128, 64)[..., :1].astype(np.int32)
    plain = write_scene(
        tmp_path / "a.tif", heights, Affine(1 / 64, 0, 7, 0, -1 / 64, 47), "EPSG:4326"
    )
    (scenes := tmp_path / "scenes").mkdir()
    header = "north: 47\nsouth: 46\neast: 9\nwest: 7\nrows: 64\ncols: 128"
    np.savetxt(scenes / "a.asc", heights[..., 0], "%d", header=header, comments="")
    settings = {"zoom": [7, 7], "style": "terrain", "crs": "EPSG:4326"}
    assert from_both(scenes, **settings) == [render_files(plain, **settings)] * 2


@pytest.mark.parametrize(("name", "kind"), dict(CASES).items())
def test_a_file_that_is_cut_short_never_passes_for_pixels(tmp_path, name, kind):
    scenes = write_as(tmp_path, name, kind)
    largest = max(scenes.iterdir(), key=lambda path: path.stat().st_size)
    os.truncate(largest, largest.stat().st_size * 2 // 3)
    assert name in refusal(scenes, **settings_of(kind))


def test_no_gdal_option_of_the_user_changes_a_tile(tmp_path, monkeypatch):
    scenes = write_as(tmp_path, "a.jp2", "grey")
    (scenes / "a.jp2.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><NoDataValue>128</NoDataValue>'
        "</PAMRasterBand></PAMDataset>"
    )
    settings = settings_of("grey")
    expected = render_files(write_plain(tmp_path, "grey"), nodata=128, **settings)
    options = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_PAM_ENABLED": "NO"}
    options |= {"GDAL_GEOREF_SOURCES": "NONE", "GDAL_NUM_THREADS": "4"}
    with rasterio.Env(**options):
        assert render_files(scenes, **settings) == expected
        assert rasterio.env.get_gdal_config("GDAL_GEOREF_SOURCES") == "NONE"
    for name, value in options.items():
        monkeypatch.setenv(name, value)
    assert render_files(shutil.copytree(scenes, tmp_path / "copy"), **settings) == expected
    assert rasterio.env.get_gdal_config("GDAL_GEOREF_SOURCES") == "NONE"
