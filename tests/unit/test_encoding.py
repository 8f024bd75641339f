"""Tile formats, as Pillow reads them."""

import io

import numpy as np
import pytest
from PIL import Image

from geo_assets.raster.render import encoding
from tests.support.pictures import decode, render, render_files
from tests.support.scenes import RED, flat, texture, tile_at, write_scene

TOP = {"zoom": [10, 10]}


def file_of(folder, **settings):
    return render_files(folder, **TOP, **settings)[tile_at()]


@pytest.mark.parametrize("bands", [[1], [1, 2, 3]])
@pytest.mark.parametrize("side", [100, 256])
@pytest.mark.parametrize(
    ("settings", "kind", "error"),
    [
        ({"format": "webp", "lossless": True}, "WEBP", 0),
        ({"format": "webp"}, "WEBP", 4),
        ({"format": "jpeg"}, "JPEG", 4),
    ],
)
def test_each_format_holds_the_picture(tmp_path, settings, kind, error, side, bands):
    write_scene(tmp_path / "a.tif", texture(1, side, side, grain=32))
    file, exact = file_of(tmp_path, bands=bands, **settings), decode(file_of(tmp_path, bands=bands))
    assert Image.open(io.BytesIO(file)).format == kind
    assert np.abs(decode(file).astype(int) - exact)[:side, :side].mean() <= error
    assert kind == "JPEG" or np.array_equal(decode(file)[..., 3], exact[..., 3])
    assert np.abs(encoding.decode(file).rgba().astype(int) - decode(file)).max() <= 2


@pytest.mark.parametrize("format_", ["webp", "jpeg"])
def test_a_lower_quality_makes_a_smaller_file(tmp_path, format_):
    write_scene(tmp_path / "a.tif", texture(1, 256, 256))
    low, usual, high = (len(file_of(tmp_path, format=format_, quality=q)) for q in (30, None, 98))
    assert low < usual < high


def test_jpeg_lays_the_picture_over_its_background(tmp_path):
    write_scene(tmp_path / "a.tif", flat((*RED, 51)), alpha="yes", photometric="rgb")
    picture = render(tmp_path, format="jpeg", background="#0000fa", **TOP)[tile_at()].astype(int)
    assert np.abs(picture[200, 200] - (0, 0, 250, 255)).max() <= 2
    assert np.abs(picture[40, 40] - (40, 0, 200, 255)).max() <= 2
    assert (render(tmp_path, format="jpeg", **TOP)[tile_at()][200, 200] == 255).all()


def test_lossy_webp_has_no_dark_fringe_at_an_edge(tmp_path):
    write_scene(tmp_path / "a.tif", flat((230, 200, 120), 101, 101))
    picture = render(tmp_path, format="webp", **TOP)[tile_at()].astype(int)
    assert np.abs(picture[:101, :101] - (230, 200, 120, 255)).max() <= 8
