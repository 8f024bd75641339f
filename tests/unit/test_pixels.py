"""What the tiles look like: joins, nodata, alpha, masks and mosaic order."""

import cv2
import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.merge import merge
from rasterio.warp import transform as transform_points

from tests.support.pictures import colours, gdal_warp, render, stitch
from tests.support.scenes import (
    BLUE,
    GREEN,
    RED,
    flat,
    placed,
    public_data,
    texture,
    tile_at,
    write_scene,
)

TOP = {"zoom": [7, 10]}
UTM = {"crs": "EPSG:32633"}
RESAMPLINGS = ["nearest", "bilinear", "cubic"]


def utm(column=0, row=0):
    return Affine(100, 0, 300_000 + 100 * column, 0, -100, 5_800_000 - 100 * row)


@pytest.mark.parametrize("resampling", RESAMPLINGS)
@pytest.mark.parametrize("zoom", [8, 10, 13])
def test_four_adjacent_scenes_look_like_the_one_they_were_cut_from(tmp_path, zoom, resampling):
    whole = texture(1, 120, 120)
    write_scene(tmp_path / "whole/a.tif", whole, utm(), **UTM)
    for row, column in np.ndindex(2, 2):
        part = whole[60 * row : 60 * row + 60, 60 * column : 60 * column + 60]
        write_scene(tmp_path / f"cut/{row}{column}.tif", part, utm(60 * column, 60 * row), **UTM)

    settings = {"zoom": [zoom, zoom], "resampling": resampling}
    cut, uncut = (stitch(render(tmp_path / name, **settings), zoom)[0] for name in ("cut", "whole"))

    inside = cv2.erode(uncut[..., 3], np.ones((3, 3)), borderValue=0) == 255
    assert inside.sum() > 500
    assert (cut[inside][:, 3] == 255).all()
    difference = np.abs(cut.astype(int) - uncut)[inside]
    # Nearest may pick the other of two pixels on their border, and cubic is bilinear at a join.
    assert np.percentile(difference, 85) <= 1
    assert difference.max() <= {"nearest": 30, "bilinear": 3, "cubic": 15}[resampling]


@pytest.mark.parametrize("zoom", [9, pytest.param(12, marks=pytest.mark.long)])
def test_the_landsat_quadrants_have_no_seam(tmp_path, zoom):
    quadrants = public_data("landsat7_quadrants")
    paths = sorted(quadrants.glob("*.tif"))
    merge(paths, dst_path=tmp_path / "merged.tif")
    with rasterio.open(paths[0]) as first:
        corner = first.transform @ (first.width, first.height)
        (x,), (y,) = transform_points(first.crs, "EPSG:3857", [corner[0]], [corner[1]])

    ours, transform = stitch(render(quadrants, zoom=[zoom, zoom]), zoom)
    column, row = map(int, ~transform @ (x, y))
    ours = ours[row - 150 : row + 150, column - 150 : column + 150]
    around = transform @ Affine.translation(column - 150, row - 150)
    expected = gdal_warp(tmp_path / "merged.tif", around, (300, 300))

    inside = cv2.erode(expected[..., 3], np.ones((21, 21))) == 255
    assert inside.mean() > 0.8
    assert (ours[inside][:, 3] == 255).all()
    difference = (ours.astype(int) - expected)[..., :3] * inside[..., None]
    assert np.abs(difference).mean() < 1.5
    for line in ((0, 2), (1, 2)):  # No row or column is darker or lighter.
        assert np.abs(difference.mean(axis=line)).max() < 1.5


def test_a_pixel_is_nodata_only_if_all_its_bands_are(tmp_path):
    pixels = flat((0, 40, 12))
    pixels[:, 50:] = 0
    write_scene(tmp_path / "a.tif", pixels, nodata=0)
    picture = render(tmp_path, **TOP)[tile_at()]
    assert (picture[:100, :50] == (0, 40, 12, 255)).all()
    assert not picture[:, 50:, 3].any()


def test_black_is_opaque_when_no_nodata_is_declared(tmp_path):
    write_scene(tmp_path / "a.tif", flat((0, 0, 0)))
    assert (render(tmp_path, **TOP)[tile_at()][:100, :100] == (0, 0, 0, 255)).all()


@pytest.mark.parametrize("resampling", RESAMPLINGS)
@pytest.mark.parametrize("zoom", [8, 10, 12])
@pytest.mark.parametrize("collar", [0, 255])
def test_a_collar_leaves_no_fringe_at_any_zoom(tmp_path, collar, zoom, resampling):
    pixels = flat((collar,) * 3)
    cv2.fillPoly(pixels, [np.array([[50, 5], [95, 50], [50, 95], [5, 50]])], (90, 120, 60))
    write_scene(tmp_path / "a.tif", pixels, utm(), nodata=collar, **UTM)
    tiles = render(tmp_path, zoom=[zoom - 3, zoom], resampling=resampling)
    assert {tile.z for tile in tiles} == set(range(zoom - 3, zoom + 1))
    assert set().union(*map(colours, tiles.values())) == {(90, 120, 60)}


def test_the_nodata_setting_overrides_the_file(tmp_path):
    pixels = flat((255, 255, 255))
    pixels[:, :50] = 0
    write_scene(tmp_path / "a.tif", pixels, nodata=0)
    assert colours(render(tmp_path, nodata=255, **TOP)[tile_at()]) == {(0, 0, 0)}


def test_partial_alpha_is_kept_and_blended_over_a_lower_scene(tmp_path):
    write_scene(tmp_path / "a.tif", flat(BLUE), placed(50, 0))
    write_scene(tmp_path / "b.tif", flat((*RED, 128)), alpha="yes", photometric="rgb")
    picture = render(tmp_path, **TOP)[tile_at()]
    assert (picture[:100, :49] == (*RED, 128)).all()
    blended = (round(200 * 128 / 255), 0, round(200 * 127 / 255), 255)
    assert (picture[:100, 51:99] == blended).all()


def test_one_red_pixel_among_transparent_ones_stays_red(tmp_path):
    pixels = flat((0, 0, 0, 0), 2, 2)
    pixels[0, 0] = (255, 0, 0, 255)
    write_scene(tmp_path / "a.tif", pixels, alpha="yes", photometric="rgb")
    tiles = render(tmp_path, **TOP)
    assert [tuple(tiles[tile_at(zoom=zoom)][0, 0]) for zoom in (10, 9, 8)] == [
        (255, 0, 0, 255),
        (255, 0, 0, 64),
        (255, 0, 0, 16),
    ]


@pytest.mark.parametrize("resampling", RESAMPLINGS)
@pytest.mark.parametrize("scale", [0.25, 1, 8])
def test_an_extent_that_ends_on_a_tile_edge_has_no_tiles_beyond(tmp_path, scale, resampling):
    side = int(256 / scale)
    write_scene(tmp_path / "a.tif", flat(RED, side, side), placed(256, 256, scale))
    tiles = render(tmp_path, resampling=resampling, **TOP)
    assert set(tiles) == {tile_at(1, 1, zoom) for zoom in range(7, 11)}
    assert (tiles[tile_at(1, 1)] == (*RED, 255)).all()


@pytest.mark.parametrize("inside", [True, False])
def test_a_mask_is_respected(tmp_path, inside):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=inside):
        write_scene(tmp_path / "a.tif", flat(RED), mask=np.tri(100, dtype=bool))
    assert (tmp_path / "a.tif.msk").exists() != inside
    alpha = render(tmp_path, **TOP)[tile_at()][:100, :100, 3]
    assert np.array_equal(alpha, 255 * np.tri(100))


@pytest.mark.parametrize("name", ["landsat7_sidecar_mask", "aerial_jpeg_ycbcr", "drone_rgba"])
def test_the_masks_of_real_scenes_are_respected(name):
    folder = public_data(name)
    tiles = render(folder)
    ours, transform = stitch(tiles, max(tiles).z)
    expected = gdal_warp(next(folder.glob("*.tif")), transform, ours.shape, "nearest")
    assert ((ours[..., 3] > 127) != (expected[..., 3] > 127)).mean() < 0.0005


def test_the_last_scene_by_name_is_on_top_and_its_holes_show_the_next(tmp_path):
    top = flat(GREEN)
    top[40:60, 40:60] = 0
    write_scene(tmp_path / "b.tif", top, nodata=0)
    write_scene(tmp_path / "a.tif", flat(RED))
    picture = render(tmp_path, **TOP)[tile_at()]
    assert (picture[:39, :100] == (*GREEN, 255)).all()
    assert (picture[41:59, 41:59] == (*RED, 255)).all()


def test_bands_chooses_and_orders_the_channels(tmp_path):
    write_scene(tmp_path / "a.tif", flat((1, 2, 3, 4, 5)))
    assert tuple(render(tmp_path, bands=[4, 1, 2], **TOP)[tile_at()][0, 0]) == (4, 1, 2, 255)
