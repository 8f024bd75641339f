"""A NetCDF variable lies where its coordinates say, however its axes are stored."""

import numpy as np
import pytest
from affine import Affine

from tests.support.netcdf import write_netcdf
from tests.support.pictures import refusal, render, render_files
from tests.support.scenes import write_scene

AXES = {"t": np.arange(2.0), "z": np.arange(3.0), "y": 40.25 + np.arange(8) / 2}
AXES["x"] = 10.25 + np.arange(12) / 2
CF = {"x": {"units": "degrees_east"}, "y": {"units": "degrees_north"}}
SETTINGS = {"zoom": [5, 5], "style": {"kind": "ramp", "ramp": "grey", "range": [0, 255]}}


def rain(x, y, t=0, z=0):
    return 20 * (x - 10.25) + 14 * (y - 40.25) + 50 * t + 7 * z


def write_rain(path, order, axes=AXES, names="tzyx", attributes=CF, **own):
    names = dict(zip("tzyx", names, strict=True))
    grids = np.meshgrid(*(axes[axis] for axis in order), indexing="ij")
    variables = {names[a]: ([names[a]], axes[a], attributes.get(a, {})) for a in order}
    values = rain(**dict(zip(order, grids, strict=True)))
    variables["rain"] = ([names[axis] for axis in order], values, own)
    return write_netcdf(path, {names[axis]: len(axes[axis]) for axis in order}, variables)


def as_geotiff(folder, **others):
    values = rain(AXES["x"], AXES["y"][::-1, None], **others)[..., None]
    path = write_scene(folder / "a.tif", values, Affine(0.5, 0, 10, 0, -0.5, 44), "EPSG:4326")
    return render(path, **SETTINGS)


def assert_alike(tiles, expected):
    assert tiles.keys() == expected.keys()
    assert all(np.abs(tiles[tile].astype(int) - expected[tile]).max() <= 1 for tile in tiles)


@pytest.mark.parametrize("order", ["tyx", "txy", "ytx", "yxt", "xty", "xyt"])
def test_a_time_step_is_drawn_in_any_order_of_three_axes(tmp_path, order):
    path = write_rain(tmp_path / "a b/é.nc", order, names="abcd")
    assert_alike(render(path, bands=[2], **SETTINGS), as_geotiff(tmp_path, t=1))


@pytest.mark.parametrize("order", ["xy", "tzxy", "xytz", "tyzx"])
def test_two_or_four_axes_may_come_in_any_order(tmp_path, order):
    band, others = (1, {}) if order == "xy" else (6, {"t": 1, "z": 2})
    path = write_rain(tmp_path / "a.nc", order)
    assert_alike(render(path, bands=[band], **SETTINGS), as_geotiff(tmp_path, **others))


@pytest.mark.parametrize("order", ["yx", "xy"])
@pytest.mark.parametrize("falling", ["x", "y", "xy"])
def test_coordinates_may_fall(tmp_path, order, falling):
    axes = {**AXES, **{axis: AXES[axis][::-1] for axis in falling}}
    path = write_rain(tmp_path / "a.nc", order, axes)
    assert_alike(render(path, **SETTINGS), as_geotiff(tmp_path))


def test_axes_with_no_attributes_are_known_by_their_names(tmp_path):
    path = write_rain(tmp_path / "a.nc", "xy", names=["t", "z", "lat", "lon"], attributes={})
    assert_alike(render(path, crs="EPSG:4326", **SETTINGS), as_geotiff(tmp_path))


def test_the_unit_of_transposed_heights_applies(tmp_path):
    usual, swapped = (write_rain(tmp_path / f"{o}.nc", o, units="feet") for o in ("yx", "xy"))
    settings = {"zoom": [5, 5], "style": "terrain", "resampling": "nearest"}
    assert render_files(swapped, **settings) == render_files(usual, **settings)


def test_unevenly_spaced_coordinates_are_refused(tmp_path):
    path = write_rain(tmp_path / "a.nc", "xy", {**AXES, "y": 40 + np.arange(8) ** 2 / 9})
    assert "a.nc has no evenly spaced coordinates for y" in refusal(path, **SETTINGS)
