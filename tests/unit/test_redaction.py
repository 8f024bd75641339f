"""Nothing of what a redaction hides is left in any tile."""

import math

import numpy as np
import pytest
import shapely

from tests.support.features import in_degrees, write_geojson
from tests.support.pictures import colours, refusal, render, render_files, stitch
from tests.support.scenes import PIXEL, lonlat, placed, texture, write_scene

METRES = PIXEL * math.cos(math.radians(lonlat(0, 128)[1]))
SITE = shapely.box(224, 64, 320, 160)


@pytest.fixture
def scenes(tmp_path):
    write_geojson(tmp_path / "site.geojson", [(in_degrees(SITE), {})])
    return tmp_path / "scenes"


@pytest.mark.parametrize(
    "settings",
    [
        {"resampling": "cubic"},
        {"style": {"kind": "rgb", "stretch": [0, 200], "gamma": 2}},
        {"style": {"kind": "hillshade"}, "bands": [1]},
        {"style": {"kind": "terrain"}, "bands": [1]},
        {"style": {"kind": "classes", "table": {"120": "#f00"}, "other": "#00f"}, "bands": [1]},
    ],
)
def test_filled_tiles_are_the_same_whatever_was_there(scenes, settings):
    def tiles(seed):
        pixels = texture(1, 256, 128)
        pixels[32:80, 112:160] = texture(seed, 48, 48, grain=2)
        write_scene(scenes / "a.tif", pixels, placed(scale=2))
        redact = {"file": "site.geojson", "mode": "fill"}
        return render_files(scenes, zoom=[7, 10], redact=redact, **settings)

    assert tiles(2) == tiles(3)


@pytest.mark.parametrize("style", [{}, {"stretch": [10, 900], "gamma": 2}])
def test_a_fill_has_the_colour_that_is_asked_for(scenes, style):
    write_scene(scenes / "a.tif", texture(1, 512, 256))
    redact = {"file": "site.geojson", "mode": "fill", "colour": "#204060"}
    drawn = stitch(render(scenes, zoom=[10, 10], redact=redact, style=style), 10)[0]
    assert colours(drawn[64:160, 224:320].copy()) == {(0x20, 0x40, 0x60)}


def test_pixelating_gives_the_means_of_squares_and_leaves_the_rest(scenes):
    write_scene(scenes / "a.tif", picture := texture(1, 512, 256, grain=2))
    redact = {"file": "site.geojson", "size": 12 * METRES}
    tiles = render(scenes, zoom=[8, 10], redact=redact)
    drawn = stitch(tiles, 10)[0][..., :3].astype(int)
    squares = drawn[64:160, 224:320].reshape(6, 16, 6, 16, 3)
    means = picture[64:160, 224:320].reshape(6, 16, 6, 16, 3).mean(axis=(1, 3), keepdims=True)
    assert np.ptp(squares, axis=(1, 3)).max() == 0
    assert abs(squares - means).max() < 1.5
    assert (drawn[:, :220] == picture[:, :220]).all()
    assert np.ptp(stitch(tiles, 8)[0][16:20, 56:60], axis=(0, 1)).max() == 0


def test_a_shape_in_the_transparency_is_hidden_too(scenes):
    pixels = texture(1, 512, 256)
    pixels[70:150:4, 230:310] = 0
    write_scene(scenes / "a.tif", pixels, nodata=0)
    tiles = render(scenes, zoom=[10, 10], redact={"file": "site.geojson", "size": 12 * METRES})
    assert (stitch(tiles, 10)[0][..., 3] == 255).all()


def test_a_point_in_the_file_or_too_large_a_size_is_refused(scenes):
    write_scene(scenes / "a.tif", texture(1, 512, 256))
    assert "smaller size" in refusal(scenes, redact={"file": "site.geojson", "size": 900_000})
    shapes = [(in_degrees(shape), {}) for shape in (SITE, SITE.centroid)]
    write_geojson(scenes.parent / "site.geojson", shapes)
    assert "would hide nothing" in refusal(scenes, redact="site.geojson")
