"""The CF conventions that GDAL applies only in part: units, valid ranges and wrapped longitudes."""

import struct
from itertools import product

import numpy as np
import pytest
from affine import Affine
from pyproj import CRS

from tests.support.netcdf import write_netcdf
from tests.support.pictures import refusal, render
from tests.support.scenes import write_scene

GREY = {"style": {"kind": "ramp", "ramp": "grey", "range": [0, 255]}, "resampling": "nearest"}
DEGREES = {"x": {"units": "degrees_east"}, "y": {"units": "degrees_north"}}
LATITUDES = 40.5 + np.arange(8)
UTM_33 = CRS(32633).to_wkt()
TRANSVERSE_MERCATOR = {
    "grid_mapping_name": "transverse_mercator",
    "scale_factor_at_central_meridian": 0.9996,
    "longitude_of_central_meridian": 15,
    "latitude_of_projection_origin": 0,
    "false_northing": 0,
    "semi_major_axis": 6378137,
    "inverse_flattening": 298.257223563,
}


def write_grid(path, order, x, y, values, axes=DEGREES, grid_mapping=None, **attributes):
    """Write `values`, of the shape (y, x), with its dimensions in the given order."""
    variables = {"x": (["x"], x, axes["x"]), "y": (["y"], y, axes["y"])}
    if grid_mapping:
        variables["crs"] = ([], 0, grid_mapping)
        attributes["grid_mapping"] = "crs"
    variables["rain"] = (list(order), values if order == "yx" else values.T, attributes)

    # The writer takes only text. So numbers are written as text of their size, and then replaced.
    patches = {}

    def as_text(value):
        if isinstance(value, str):
            return value
        count = np.size(value)
        text = f"{len(patches):#>{8 * count}}"
        doubles = struct.pack(f">2i{count}d", 6, count, *np.ravel(value))
        patches[struct.pack(">2i", 2, len(text)) + text.encode()] = doubles
        return text

    variables = {
        name: (dimensions, data, {key: as_text(value) for key, value in own.items()})
        for name, (dimensions, data, own) in variables.items()
    }
    content = write_netcdf(path, {"x": len(x), "y": len(y)}, variables).read_bytes()
    for text, doubles in patches.items():
        content = content.replace(text, doubles)
    path.write_bytes(content)
    return path


def assert_draws_as(path, values, transform, crs, zoom, /, **settings):
    """Compare with a GeoTIFF of the values, whose first row is the southernmost."""
    geotiff = write_scene(path.with_suffix(".tif"), values[::-1, :, None], transform, crs)
    expected = render(geotiff, zoom=[zoom, zoom], **GREY)
    tiles = render(path, zoom=[zoom, zoom], **GREY, **settings)
    assert tiles.keys() == expected.keys()
    assert all(np.array_equal(tiles[tile], expected[tile]) for tile in tiles)


@pytest.mark.parametrize("order", ["yx", "xy"])
@pytest.mark.parametrize(
    ("unit", "metres", "crs_from"),
    [
        *product(["km"], [1000], ["wkt", "parameters", "parameters in metres", "setting"]),
        *product(["ft"], [0.3048], ["wkt", "parameters", "setting"]),
        ("kilometers", 1000, "parameters"),
    ],
)
def test_projected_coordinates_are_converted_from_their_unit(
    tmp_path, order, unit, metres, crs_from
):
    grid_mapping = {
        "wkt": {"crs_wkt": UTM_33},
        "parameters": {**TRANSVERSE_MERCATOR, "false_easting": 500_000 / metres},
        "parameters in metres": {**TRANSVERSE_MERCATOR, "false_easting": 500_000},
    }.get(crs_from)
    axes = {a: {"units": unit, "standard_name": f"projection_{a}_coordinate"} for a in "xy"}
    x, y = 401_000 + 2000 * np.arange(12), 5_301_000 + 2000 * np.arange(8)
    values = np.arange(96.0).reshape(8, 12)
    path = write_grid(tmp_path / "a.nc", order, x / metres, y / metres, values, axes, grid_mapping)
    settings = {"crs": "EPSG:32633"} if crs_from == "setting" else {}
    transform = Affine(2000, 0, 400_000, 0, -2000, 5_316_000)
    assert_draws_as(path, values, transform, "EPSG:32633", 8, **settings)


@pytest.mark.parametrize("order", ["yx", "xy"])
@pytest.mark.parametrize(
    ("attributes", "low", "high"),
    [
        ({"valid_range": [20, 70]}, 20, 70),
        ({"valid_min": 20, "valid_max": 70}, 20, 70),
        ({"valid_min": 20}, 20, 95),
        ({"valid_max": 70}, 0, 70),
        ({"valid_range": [70, 20]}, 0, 95),
    ],
)
def test_values_outside_the_valid_range_are_transparent(tmp_path, order, attributes, low, high):
    values = np.arange(96.0).reshape(8, 12)
    x = 10.5 + np.arange(12)
    path = write_grid(tmp_path / "a.nc", order, x, LATITUDES, values, **attributes)
    expected = np.where((low <= values) & (values <= high), values, np.nan)
    assert_draws_as(path, expected, Affine(1, 0, 10, 0, -1, 48), "EPSG:4326", 4)


@pytest.mark.parametrize("order", ["yx", "xy"])
@pytest.mark.parametrize("variant", ["rising", "falling", "actual_range"])
@pytest.mark.parametrize(
    ("longitudes", "west"),
    [
        (np.r_[350:360, 0:11], -10),
        (np.r_[359:360, 0:11], -1),
        (np.r_[180:360, 0:180], -180),
        (np.r_[0:180, -180:0], 0),
        (np.r_[170:180, -180:-170], 170),
        (np.r_[270:360, 0:200], -90),
    ],
)
def test_longitudes_may_wrap_round(tmp_path, order, variant, longitudes, west):
    x, axes = longitudes + 0.5, DEGREES
    values = np.add.outer(np.arange(8.0), np.arange(len(x)) * 7 % 240)
    if variant == "actual_range":
        axes = {**axes, "x": {**axes["x"], "actual_range": [x.min(), x.max()]}}
        axes["y"] = {**axes["y"], "actual_range": [40.5, 47.5]}
    step = -1 if variant == "falling" else 1
    path = write_grid(tmp_path / "a.nc", order, x[::step], LATITUDES, values[:, ::step], axes)
    assert_draws_as(path, values, Affine(1, 0, west, 0, -1, 48), "EPSG:4326", 1)


def test_uneven_latitudes_are_refused_with_that_cause(tmp_path):
    path = write_grid(tmp_path / "a.nc", "yx", LATITUDES, np.r_[1, 2, 5, 20], np.ones((4, 8)))
    assert "coordinates that are not evenly spaced" in refusal(path, zoom=[1, 1], **GREY)


@pytest.mark.parametrize("order", ["yx", "xy"])
def test_a_gap_in_the_longitudes_is_refused(tmp_path, order):
    x = np.r_[0:11, 340:360] + 0.5
    path = write_grid(tmp_path / "a.nc", order, x, LATITUDES, np.ones((8, len(x))))
    assert "a.nc has no evenly spaced coordinates for x" in refusal(path, zoom=[1, 1], **GREY)
