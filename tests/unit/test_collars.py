"""Borders are removed, and dark or bright ground is not."""

import cv2
import numpy as np
import pytest

from geo_assets.operations.init import init
from geo_assets.raster.treatment import tracing
from tests.support.pictures import refusal, render, stitch
from tests.support.scenes import BLUE, flat, placed, public_data, texture, write_scene

SIDE = 512
BRIGHT = (190, 170, 150)
JPEG = {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 70, "tiled": True}


def slanted(side=SIDE):
    corners = np.array([(0.2, 0.03), (0.97, 0.2), (0.8, 0.97), (0.03, 0.8)]) * side
    return cv2.fillPoly(np.zeros((side, side), np.uint8), [corners.astype(np.int32)], 1) > 0


def framed(picture, colour=0):
    return np.where(slanted(len(picture))[..., None], picture, colour).astype(picture.dtype)


def top_zoom(folder, **settings):
    tiles = render(folder, zoom=[7, 10], resampling="nearest", **settings)
    return stitch(tiles, 10)[0]


def shrunk(mask, pixels):
    return cv2.erode(mask.view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0


@pytest.mark.parametrize("colour", [0, 9, 255, 247])
def test_the_scene_under_a_collar_shows_through(tmp_path, colour):
    write_scene(tmp_path / "a.tif", flat(BLUE, SIDE, SIDE))
    write_scene(tmp_path / "b.tif", framed(picture := texture(1, SIDE, SIDE), colour))
    drawn = top_zoom(tmp_path, collar=True)[..., :3]
    assert (drawn[~slanted()] == BLUE).all()
    assert (drawn == picture)[shrunk(slanted(), 3)].all()


def test_shadows_water_and_white_roofs_stay(tmp_path):
    picture = texture(1, SIDE, SIDE)
    picture[200:260, 200:260], picture[300:340, 250:330] = 0, 255
    picture[229:231, :200] = 0  # A thin shadow runs from the lake to the collar.
    write_scene(tmp_path / "a.tif", framed(picture))
    alpha = top_zoom(tmp_path, collar=True)[..., 3]
    assert alpha[200:260, 200:260].all()
    assert alpha[300:340, 250:330].all()
    assert not alpha[~slanted()].any()


def test_a_shadow_that_only_touches_the_edge_of_a_sheet_stays(tmp_path):
    picture = texture(1, SIDE, SIDE)
    picture[:30, 100:110] = 2
    write_scene(tmp_path / "a.tif", picture)
    assert top_zoom(tmp_path, collar=True)[..., 3].all()


def test_only_the_colours_that_are_named_are_removed(tmp_path):
    write_scene(tmp_path / "a.tif", framed(texture(1, SIDE, SIDE), 255))
    assert top_zoom(tmp_path, collar={"values": ["black"]})[..., 3].all()


def test_a_black_frame_inside_a_white_margin_goes_too(tmp_path):
    picture = flat((255,) * 3, SIDE, SIDE)
    picture[20:-20, 20:-20], picture[40:-40, 40:-40] = 0, BRIGHT
    write_scene(tmp_path / "a.tif", picture)
    drawn = top_zoom(tmp_path, collar=True)
    assert np.count_nonzero(drawn[..., 3]) == (SIDE - 80) ** 2


@pytest.mark.parametrize(
    ("colour", "settings"),
    [(0, {"collar": True}), (255, {"collar": True}), (0, {"nodata": 0}), (255, {"nodata": 255})],
)
@pytest.mark.parametrize("resampling", ["bilinear", "cubic"])
def test_jpeg_noise_leaves_no_fringe_at_any_zoom(tmp_path, colour, settings, resampling):
    picture = framed(flat(BRIGHT, SIDE, SIDE), colour)
    write_scene(tmp_path / "a.tif", picture, placed(0.3, 0.6, 0.9), **JPEG)
    tiles = render(tmp_path, zoom=[7, 10], resampling=resampling, **settings)
    for zoom in range(7, 11):
        drawn = stitch(tiles, zoom)[0]
        shown = drawn[drawn[..., 3] > 0][:, :3].astype(int)
        assert len(shown) > 0.9 * slanted().sum() * 0.81 / 4 ** (10 - zoom)
        assert abs(shown - BRIGHT).max() < 32


def test_a_scene_of_16_bits_has_its_own_white(tmp_path):
    picture = framed(texture(1, SIDE, SIDE).astype(np.uint16) * 200, 65535)
    write_scene(tmp_path / "a.tif", picture)
    alpha = top_zoom(tmp_path, collar=True)[..., 3]
    assert not alpha[~slanted()].any()
    assert alpha[shrunk(slanted(), 3)].all()


def test_a_large_scene_is_traced_in_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(tracing, "_MAX_CELLS", 128)
    write_scene(tmp_path / "a.tif", framed(texture(1, SIDE, SIDE)))
    alpha = top_zoom(tmp_path, collar=True)[..., 3]
    assert not alpha[~slanted()].any()
    assert alpha[shrunk(slanted(), 14)].all()


def test_real_numbers_are_refused_with_the_remedy(tmp_path):
    write_scene(tmp_path / "a.tif", texture(1)[..., :1].astype(np.float32))
    assert "give the border's value as nodata" in refusal(tmp_path, collar=True)


def proposed(tmp_path, picture, **profile):
    write_scene(tmp_path / "scenes/a.tif", picture, **profile)
    new = init(tmp_path / "scenes", path=tmp_path / "geo-assets.toml")
    collar = new.project.layers["scenes"].settings.collar
    return collar and collar.values


@pytest.mark.parametrize("profile", [{}, JPEG])
@pytest.mark.parametrize(("colour", "name"), [(0, "black"), (255, "white")])
def test_init_proposes_the_collar_that_it_finds(tmp_path, colour, name, profile):
    assert proposed(tmp_path, framed(texture(1, SIDE, SIDE), colour), **profile) == [name]


def test_init_proposes_no_collar_where_nodata_already_hides_the_border(tmp_path):
    assert proposed(tmp_path, framed(texture(1, SIDE, SIDE)), nodata=0) is None


def test_init_does_not_take_a_black_sea_for_a_collar(tmp_path):
    picture = texture(1, SIDE, SIDE)
    picture[texture(2, SIDE, SIDE, grain=40)[..., 0] < 128] = 0
    assert proposed(tmp_path, picture) is None


@pytest.mark.parametrize(("profile", "settings"), [({}, {"collar": True}), (JPEG, {"nodata": 0})])
def test_a_roof_and_a_lake_on_the_joint_of_two_sheets_stay(tmp_path, profile, settings):
    picture = texture(1, SIDE, SIDE)
    picture[100:160, 220:300], picture[300:390, 200:320] = 255, 8
    for left in (0, 256):
        write_scene(
            tmp_path / f"{left}.tif", picture[:, left : left + 256], placed(left), **profile
        )
    alpha = top_zoom(tmp_path, **settings)[..., 3]
    assert np.count_nonzero(alpha == 0) < 100  # JPEG's ringing makes a few pixels nodata.


def test_dark_water_and_a_white_roof_beside_a_pure_collar_stay(tmp_path):
    picture = texture(1, SIDE, SIDE)
    picture[100:200, :150], picture[300:340, :150] = 8, 255
    picture[:, :50] = 0
    write_scene(tmp_path / "a.tif", picture, nodata=0)
    assert top_zoom(tmp_path, collar=True)[:, 62:, 3].all()


def test_init_does_not_take_a_cloud_on_a_joint_for_a_collar(tmp_path):
    new = init(public_data("landsat7_quadrants"), "map", tmp_path / "geo-assets.toml")
    assert new.project.layers["map"].settings.collar is None
