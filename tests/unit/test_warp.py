"""Top-zoom tiles against GDAL's warper."""

import cv2
import numpy as np
import pytest
from affine import Affine

from geo_assets.raster.render.warp import Warp
from tests.support.pictures import gdal_warp, render, stitch
from tests.support.scenes import RED, flat, placed, public_data, texture, write_scene

ROTATED = Affine.translation(500_000, 5_800_000) @ Affine.rotation(31) @ Affine.scale(2, -2)
PLACES = {
    "utm": ("EPSG:32633", Affine(0.5, 0, 389_000, 0, -0.5, 5_821_000), 18),
    "utm, enlarged": ("EPSG:32633", Affine(4, 0, 389_000, 0, -4, 5_821_000), 16),
    "utm, reduced": ("EPSG:32633", Affine(0.5, 0, 389_000, 0, -0.5, 5_821_000), 17),
    "utm, coarse": ("EPSG:32633", Affine(900, 0, 200_000, 0, -900, 7_800_000), 6),
    "rotated": ("EPSG:32633", ROTATED, 16),
    "south-up": ("EPSG:4326", Affine(0.001, 0, 10, 0, 0.001, 50), 11),
    "degrees, a continent": ("EPSG:4326", Affine(0.1, 0, -10, 0, -0.1, 70), 4),
    "british grid": ("EPSG:27700", Affine(10, 0, 400_000, 0, -10, 300_000), 14),
    "feet": ("EPSG:2263", Affine(3, 0, 980_000, 0, -3, 200_000), 17),
    "polar": ("EPSG:3413", Affine(2000, 0, -400_000, 0, -2000, -1_500_000), 5),
}


def away_from_edges(picture):
    return cv2.erode(picture[..., 3], np.ones((15, 15)), borderValue=0) == 255


def displacement(ours, expected, inside):
    """The largest shift, in pixels, that least squares finds in any square of 64."""
    down, across = np.gradient(expected[..., :3].astype(float), axis=(0, 1))
    difference = ours[..., :3].astype(float) - expected[..., :3]
    shifts = []
    for row, column in np.ndindex(len(ours) // 64, ours.shape[1] // 64):
        square = np.s_[64 * row : 64 * row + 64, 64 * column : 64 * column + 64]
        if inside[square].all():
            slopes = np.column_stack([across[square].ravel(), down[square].ravel()])
            shifts.append(np.hypot(*np.linalg.lstsq(slopes, difference[square].ravel())[0]))
    return max(shifts)


@pytest.mark.parametrize("resampling", ["bilinear", "cubic"])
@pytest.mark.parametrize("place", PLACES)
def test_tiles_agree_with_gdal(tmp_path, place, resampling):
    crs, transform, zoom = PLACES[place]
    scene = write_scene(tmp_path / "a.tif", texture(3, 400, 400), transform, crs)
    ours, grid = stitch(render(tmp_path, zoom=[zoom, zoom], resampling=resampling), zoom)
    expected = gdal_warp(scene, grid, ours.shape, resampling)

    inside = away_from_edges(expected)
    assert (ours[inside][:, 3] == 255).all()
    assert (ours[..., 3] != expected[..., 3]).mean() < 0.001
    assert np.abs(ours.astype(int) - expected)[inside][:, :3].mean() < 1.5
    assert displacement(ours, expected, inside) < 1 / 8


def test_the_measure_of_displacement_notices_a_fifth_of_a_pixel(tmp_path):
    scene = write_scene(tmp_path / "a.tif", texture(3, 200, 200))
    here, beside = (gdal_warp(scene, placed(left, 0.3), (192, 192)) for left in (0.3, 0.5))
    assert displacement(here, beside, away_from_edges(here)) == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize(
    "name", ["landsat7_sidecar_mask", "aerial_jpeg_ycbcr", "drone_rgba", "world_rgb"]
)
def test_real_scenes_agree_with_gdal(name):
    folder = public_data(name)
    tiles = render(folder)
    ours, grid = stitch(tiles, max(tiles).z)
    expected = gdal_warp(next(folder.glob("*.tif")), grid, ours.shape)
    inside = away_from_edges(expected)
    assert np.abs(ours.astype(int) - expected)[inside][:, :3].mean() < 1.5


def test_a_fine_pattern_is_averaged_and_not_aliased(tmp_path):
    stripes = np.zeros((2000, 2000, 1), np.uint8)
    stripes[:, ::2] = 200
    write_scene(tmp_path / "a.tif", stripes, placed(scale=1 / 9.1))
    ours, _ = stitch(render(tmp_path, zoom=[10, 10]), 10)
    assert np.abs(ours[away_from_edges(ours)][:, 0].astype(int) - 100).max() <= 3


def test_a_scene_across_the_antimeridian_has_tiles_on_both_sides_and_none_between(tmp_path):
    transform = Affine(1000, 0, 780_000, 0, -1000, 1_000_000)
    write_scene(tmp_path / "a.tif", flat(RED), transform, "EPSG:32660")
    assert {tile.x for tile in render(tmp_path, zoom=[7, 7]) if tile.z == 7} == {0, 127}


@pytest.mark.parametrize("resampling", ["bilinear", "cubic"])
@pytest.mark.parametrize("degrees", [0, 31, 200])
@pytest.mark.parametrize("scale", [(0.5, 0.5), (1, -1), (2.5, 1.5)])
def test_a_cropped_warp_leaves_out_only_zeros(resampling, degrees, scale):
    image = np.random.default_rng(1).random((20, 30, 3), np.float32)
    mapping = Affine.scale(*scale) @ Affine.rotation(degrees) @ Affine.translation(-40.3, -70.6)
    warp = Warp(np.reshape(mapping[:6], (2, 3)), 128, tuple(map(abs, scale)))
    cropped, whole = warp.cropped(20, 30), np.zeros((128, 128, 3))
    whole[cropped.part.within(warp.square)] = cropped(image, resampling, (0.17, 0.11))
    assert cropped.part != warp.square
    assert whole.any()
    assert np.allclose(whole, warp(image, resampling, (0.17, 0.11)), atol=1e-3)
