"""Terrain tiles and hillshades."""

import math

import cv2
import numpy as np
import pytest
import rasterio
from affine import Affine

from tests.support.pictures import gdal_values, inner, render, stitch
from tests.support.scenes import placed, public_data, tile_at, write_scene

UTM = "EPSG:32633"
STEPS = {"mapbox": 0.1, "terrarium": 1 / 256}


def heights(picture, encoding="mapbox"):
    counts = picture[..., :3].astype(float) @ [65536, 256, 1]
    decoded = counts / 10 - 10_000 if encoding == "mapbox" else counts / 256 - 32_768
    return np.where(picture[..., 3] > 0, decoded, np.nan)


def plane(east=0, north=0, side=60, dtype=np.int16):
    """It rises by so much for each pixel."""
    rows, columns = np.indices((side, side))
    return (1000 + east * columns - north * rows).astype(dtype)[..., None]


def hills(side):
    rows, columns = np.indices((side, side))
    return (500 + 60 * np.sin(columns / 7) * np.cos(rows / 9)).astype(np.float32)[..., None]


def utm(column=0, row=0, north=5_800_000):
    """On the central meridian, where the grid's north is the projection's."""
    return Affine(30, 0, 499_100 + 30 * column, 0, -30, north - 30 * row)


def brightness(east, north, azimuth=315, altitude=45):
    """As `gdaldem` defines it, for a slope of so many metres in each."""
    azimuth, altitude = math.radians(azimuth), math.radians(altitude)
    light = np.array([math.sin(azimuth), math.cos(azimuth), math.tan(altitude)])
    normal = np.array([-east, -north, 1])
    return 1 + 254 * max(light @ normal / np.linalg.norm(light) / np.linalg.norm(normal), 0)


def shades(folder, zoom, **settings):
    settings = {"style": "hillshade", "zoom": [zoom, zoom], **settings}
    picture, _ = stitch(render(folder, **settings), zoom)
    return picture[inner(picture, 2 ** max(zoom - 11, 1))][:, 0].astype(int)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "zoom", "encoding", "settings"),
    [
        ("dem_new_zealand", 7, "mapbox", {}),
        ("dem_luxembourg_int16", 10, "terrarium", {"format": "webp"}),
        ("dem_luxembourg_int16", 9, "terrarium", {"resampling": "cubic"}),
    ],
)
def test_terrain_is_within_one_step_of_the_resampled_height_at_every_zoom(
    name, zoom, encoding, settings
):
    folder, style = public_data(name), {"kind": "terrain", "encoding": encoding}
    tiles = render(folder, style=style, zoom=[zoom - 3, zoom], **settings)
    for levels in range(4):
        picture, transform = stitch(tiles, zoom - levels)
        (rows, columns, _), side = picture.shape, 2**levels
        fine, shape = transform @ Affine.scale(1 / side), (rows * side, columns * side)
        expected = gdal_values(
            next(folder.glob("*.tif")), fine, shape, settings.get("resampling", "bilinear")
        )
        expected[cv2.dilate(np.isnan(expected).view(np.uint8), np.ones((25, 25))) > 0] = np.nan
        expected = expected.reshape(rows, side, columns, side).mean(axis=(1, 3))
        inside = ~np.isnan(expected)
        assert inside.sum() > 100
        assert np.abs(heights(picture, encoding) - expected)[inside].max() <= STEPS[encoding]
        assert set(np.unique(picture[..., 3])) == {0, 255}


@pytest.mark.parametrize("format_", ["png", "webp"])
def test_where_terrain_has_no_data_its_colour_is_sea_level(tmp_path, format_):
    write_scene(tmp_path / "a.tif", plane() - 1400)
    picture = render(tmp_path, style="terrain", format=format_, zoom=[10, 10])[tile_at()]
    assert heights(picture)[0, 0] == -400
    assert picture[200, 200].tolist() == [1, 134, 160, 0]


def test_heights_that_say_they_are_in_feet_become_metres(tmp_path):
    with rasterio.open(write_scene(tmp_path / "a.tif", plane()), "r+") as scene:
        scene.units = ["ft"]
    picture = render(tmp_path, style="terrain", zoom=[10, 10])[tile_at()]
    assert heights(picture)[0, 0] == pytest.approx(304.8)


@pytest.mark.parametrize("zoom", [10, 14])
@pytest.mark.parametrize("north", [100_000, 7_800_000])
def test_a_gentle_integer_slope_has_one_brightness_at_any_latitude_and_zoom(tmp_path, north, zoom):
    write_scene(tmp_path / "a.tif", plane(east=2, north=-1), utm(north=north), UTM)
    found = shades(tmp_path, zoom)
    assert np.abs(found - brightness(2 / 30, -1 / 30)).max() < 1


def test_a_slope_in_degrees_of_longitude_is_measured_on_the_ground(tmp_path):
    write_scene(
        tmp_path / "a.tif", plane(east=20), Affine(0.001, 0, 10, 0, -0.001, 60.03), "EPSG:4326"
    )
    assert np.abs(shades(tmp_path, 11) - brightness(20 / 55.8, 0)).max() < 1


def test_lower_zooms_are_as_bright_as_the_top(tmp_path):
    write_scene(tmp_path / "a.tif", plane(east=9, side=200), utm(), UTM)
    picture, _ = stitch(render(tmp_path, style="hillshade", zoom=[9, 12]), 9)
    assert np.abs(picture[inner(picture, 1)][:, 0] - brightness(0.3, 0)).max() < 1


def test_the_light_and_the_exaggeration_may_be_chosen(tmp_path):
    write_scene(tmp_path / "a.tif", plane(east=2, north=3), utm(), UTM)
    style = {"kind": "hillshade", "azimuth": 120, "altitude": 30, "exaggeration": 3}
    assert np.abs(shades(tmp_path, 12, style=style) - brightness(0.2, 0.3, 120, 30)).max() < 1


def test_multidirectional_light_weighs_four_azimuths_by_the_aspect(tmp_path):
    write_scene(tmp_path / "a.tif", plane(east=15), utm(), UTM)
    weights = {225: 1 / 4, 270: 1 / 2, 315: 1 / 4, 360: 0}
    expected = sum(weight * brightness(0.5, 0, azimuth) for azimuth, weight in weights.items())
    found = shades(tmp_path, 12, style={"kind": "hillshade", "multidirectional": True})
    assert np.abs(found - expected).max() < 1


def test_under_a_ramp_level_ground_keeps_its_colour_and_a_slope_is_shaded(tmp_path):
    style = {"kind": "hillshade", "stops": [[0, "#c80000"], [5000, "#c80000"]]}
    write_scene(tmp_path / "level/a.tif", plane(), utm(), UTM)
    write_scene(tmp_path / "steep/a.tif", plane(east=-15), utm(), UTM)
    darker = (brightness(-0.5, 0) - brightness(0, 0)) / 254
    assert set(shades(tmp_path / "level", 12, style=style)) == {200}
    assert np.abs(shades(tmp_path / "steep", 12, style=style) - 200 * (1 + darker)).max() < 1


@pytest.mark.parametrize(
    ("zoom", "resampling", "shared"),
    [
        (10, "bilinear", 0),
        (14, "bilinear", 0),
        (14, "cubic", 0),
        (11, "cubic", 0),
        (14, "bilinear", 1),
    ],
)
def test_adjacent_cells_are_shaded_as_the_one_they_were_cut_from(
    tmp_path, zoom, resampling, shared
):
    whole = hills(81)
    write_scene(tmp_path / "whole/a.tif", whole, utm(), UTM)
    parts = [slice(0, 40 + shared), slice(40, 81)]
    for row, column in np.ndindex(2, 2):
        part, corner = whole[parts[row], parts[column]], utm(40 * column, 40 * row)
        write_scene(tmp_path / f"cut/{row}{column}.tif", part, corner, UTM)
    cut, uncut = (shades(tmp_path / name, zoom, resampling=resampling) for name in ("cut", "whole"))
    assert np.ptp(uncut) > 30
    assert np.abs(cut - uncut).max() <= 1


def test_there_is_no_ridge_where_tiles_metatiles_and_blocks_meet(tmp_path):
    relief, settings = hills(100) * 20, {"style": "hillshade", "zoom": [10, 10], "block_zoom": 7}
    write_scene(tmp_path / "across/a.tif", relief, placed(2048 - 50, 2048 - 50))
    write_scene(tmp_path / "within/a.tif", relief, placed(2048, 2048))
    across, within = (
        stitch(render(tmp_path / name, **settings), 10)[0] for name in ("across", "within")
    )
    assert np.ptp(within[:100, :100, 0]) > 60
    assert np.abs(across[206:306, 206:306].astype(int) - within[:100, :100]).max() <= 1
