"""Masks and compositing rules give the values that NumPy computes over GDAL's warp."""

import cv2
import numpy as np
import pytest
import rasterio

from geo_assets.raster import scene_windows
from geo_assets.raster.render.compositing import median
from tests.support.pictures import gdal_values, render, stitch
from tests.support.scenes import placed, public_data, texture, tile_at, write_scene

pytestmark = pytest.mark.filterwarnings("ignore:All-NaN", "ignore:Mean of empty slice")

RULES = {"median": np.nanmedian, "mean": np.nanmean, "max": np.nanmax, "min": np.nanmin}
COLLECTIONS = {
    "sentinel2_exeter": ({"drop": [3, 8, 9, 10], "grow": 2}, [1000, 3550]),
    "hls_exeter": ({"bits": [1, 2, 3]}, [0, 0.255]),
}
ZOOM = 13


def is_cloud(quality, mask):
    flagged = np.isin(quality, mask["drop"]) if "drop" in mask else quality & 0b1110 != 0
    side = 2 * mask.get("grow", 0) + 1
    return cv2.dilate(flagged.astype(np.uint8), np.ones((side, side))) > 0


def warped_stack(collection, folder, formula, transform, shape, resampling):
    """Mask each scene and apply the formula on its own pixels, and then warp it with GDAL."""
    stack = []
    for path in sorted(public_data(collection).iterdir()):
        with rasterio.open(path) as scene:
            stored, where = scene.read(), (scene.transform, scene.crs)
            bands = np.where(stored == scene.nodata, np.nan, stored * scene.scales[0])
        values = np.where(is_cloud(stored[4], COLLECTIONS[collection][0]), np.nan, formula(bands))
        clear = write_scene(folder / path.name, values[..., None], *where, nodata=np.nan)
        stack.append(gdal_values(clear, transform, shape, resampling))
    return np.array(stack)


def rendered(collection, **settings):
    mask = {"band": 5, **COLLECTIONS[collection][0]}
    return stitch(render(public_data(collection), mask=mask, zoom=[ZOOM, ZOOM], **settings), ZOOM)


def assert_agrees(picture, expected, limits):
    """Only pixels at the very edge of a cloud may differ, since the warps differ by a hairline."""
    levels = ((expected - limits[0]) * 255 / (limits[1] - limits[0])).clip(0, 255)
    assert np.mean((picture[..., 3] > 0) != ~np.isnan(levels)) < 0.002
    both = (picture[..., 3] > 0) & ~np.isnan(levels)
    assert both.sum() > 100_000
    assert np.mean(np.abs(picture[..., 0] - levels)[both] > 1.5) < 0.01


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("collection", COLLECTIONS)
def test_a_rule_gives_numpys_value_of_the_clear_scenes(tmp_path, collection, rule):
    limits = COLLECTIONS[collection][1]
    style = {"kind": "rgb", "stretch": limits}
    picture, transform = rendered(collection, bands=[3, 2, 1], style=style, composite=rule)
    red = warped_stack(collection, tmp_path, lambda b: b[2], transform, picture.shape, "bilinear")
    assert_agrees(picture, RULES[rule](red, axis=0), limits)


def test_the_greenest_pixel_takes_its_colour_from_the_scene_with_the_highest_index(tmp_path):
    collection, limits = "sentinel2_exeter", [1000, 3550]
    picture, transform = rendered(
        collection,
        bands=[3, 2, 1],
        style={"kind": "rgb", "stretch": limits},
        composite="max",
        expression="(B08 - B04) / (B08 + B04)",
    )
    red, index = (
        warped_stack(collection, tmp_path, formula, transform, picture.shape, "bilinear")
        for formula in (lambda b: b[2], lambda b: (b[3] - b[2]) / (b[3] + b[2]))
    )
    greenest = np.nan_to_num(index, nan=-9).argmax(axis=0)
    assert_agrees(picture, np.take_along_axis(red, greenest[None], 0)[0], limits)


def test_an_index_is_composited_after_it_is_computed(tmp_path):
    picture, transform = rendered(
        "hls_exeter",
        expression="(b4 - b3) / (b4 + b3)",
        style={"kind": "ramp", "stops": [[0, "black"], [1, "white"]]},
        composite="median",
    )
    index = warped_stack(
        "hls_exeter",
        tmp_path,
        lambda b: (b[3] - b[2]) / (b[3] + b[2]),
        transform,
        picture.shape,
        "bilinear",
    )
    assert_agrees(picture, np.nanmedian(index, axis=0), [0, 1])


@pytest.mark.parametrize("depth", [1, 2, 3, 5, 12, 33])
def test_a_median_of_any_depth_is_exact_however_little_memory_it_has(tmp_path, monkeypatch, depth):
    stack = np.array([texture(seed) for seed in range(depth)])
    stack[stack[..., 0] < 100] = 0
    for number, pixels in enumerate(stack):
        write_scene(tmp_path / f"{number}.tif", pixels, placed(20, 20), nodata=0)
    picture = render(tmp_path, composite="median", zoom=[10, 10])[tile_at()]
    expected = np.nan_to_num(np.nanmedian(np.where(stack > 0, stack, np.nan), axis=0))
    assert np.abs(picture[20:120, 20:120, :3] - expected).max() <= 0.5
    monkeypatch.setattr(median, "_STACK_BYTES", depth << 18)
    monkeypatch.setattr(scene_windows, "_STACK_WINDOW_BYTES", 0)
    assert np.array_equal(render(tmp_path, composite="median", zoom=[10, 10])[tile_at()], picture)
