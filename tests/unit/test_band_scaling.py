"""A band's scale, offset, nodata and unit, from the layer, the catalog or the file."""

import json

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from pyproj import CRS

from tests.support.pictures import colours, planner_of, refusal, render, render_files
from tests.support.scenes import flat, tile_at, write_scene

TOP = {"zoom": [10, 10], "resampling": "nearest"}
REFLECTANCE = {"style": {"kind": "ramp", "ramp": "grey", "range": [0, 0.51]}, **TOP}
"""A reflectance of 0.2 is the grey 100."""
SENTINEL = {"scale": 1e-4, "offset": -0.1, "nodata": 0}


def write_item(folder, values, declared, **own):
    """An item with an asset for each of the values. Its files' top halves hold 0."""
    assets = {}
    for name, value in values.items():
        pixels = flat((1,)).astype(np.uint16) * value
        pixels[:50] = 0
        with rasterio.open(write_scene(folder / f"{name}.tif", pixels), "r+") as scene:
            for key, setting in own.items():
                setattr(scene, key, [setting])
        assets[name] = {"href": f"./{name}.tif", "raster:bands": [declared]}
    item = {"type": "Feature", "stac_version": "1.0.0", "id": "a", "geometry": None, "links": []}
    item |= {"properties": {"datetime": "2026-01-01T00:00:00Z"}, "assets": assets}
    (folder / "item.json").write_text(json.dumps(item))
    return folder / "item.json"


def greys(source, **settings):
    return {colour[0] for colour in colours(render(source, **settings)[tile_at()])}


@pytest.mark.parametrize("own", [{}, {"scales": 1e-4, "offsets": -0.1}])
def test_what_an_item_declares_applies_once(tmp_path, own):
    assert greys(write_item(tmp_path, {"red": 3000}, SENTINEL, **own), **REFLECTANCE) == {100}


def test_a_default_in_the_item_does_not_hide_the_scale_of_the_file(tmp_path):
    item = write_item(tmp_path, {"red": 2000}, {"scale": 1, "offset": 0, "nodata": 0}, scales=1e-4)
    assert greys(item, **REFLECTANCE) == {100}


def test_the_layer_overrides_the_item(tmp_path):
    item = write_item(tmp_path, {"red": 3000}, SENTINEL)
    assert greys(item, offset=0, **REFLECTANCE) == {150}
    assert greys(item, offset=0, scale=5e-5, nodata="none", **REFLECTANCE) == {0, 75}


def test_an_index_is_computed_from_the_scaled_values(tmp_path):
    item = write_item(tmp_path, {"red": 1800, "nir": 2200}, SENTINEL)
    (tmp_path / "index.py").write_text("def ndvi(b):\n    return (b[1] - b[0]) / (b[1] + b[0])\n")
    style = {**REFLECTANCE["style"], "kind": "python", "function": "index:ndvi"}
    assert greys(item, asset=["red", "nir"], style=style, **TOP) == {100}


@pytest.mark.parametrize(
    "style", [{"stretch": [0, 5100]}, {"kind": "ramp", "ramp": "grey", "range": [0, 5100]}]
)
def test_a_style_in_stored_numbers_keeps_its_picture(tmp_path, style):
    assert greys(write_item(tmp_path, {"red": 3000}, SENTINEL), style=style, **TOP) == {150}


def test_a_stretch_that_is_measured_is_in_scaled_values(tmp_path):
    planner = planner_of(write_item(tmp_path, {"red": 3000}, SENTINEL), **TOP)
    assert planner.recipe.style.range == pytest.approx([0, 0.4], abs=0.01)


def test_an_item_that_describes_too_many_bands_is_refused(tmp_path):
    item = write_item(tmp_path, {"red": 3000}, SENTINEL)
    item.write_text(
        item.read_text().replace('"raster:bands": [', '"raster:bands": [{"scale": 2}, ')
    )
    assert "has 1 band(s), but its STAC item describes 2" in refusal(item, **REFLECTANCE)


def heights(source, **settings):
    tiles = render(source, style="terrain", zoom=[14, 14], resampling="nearest", **settings)
    found = set().union(*map(colours, tiles.values()))
    return {
        round((red * 65536 + green * 256 + blue) / 10 - 10_000, 1) for red, green, blue in found
    }


NEW_YORK = Affine(10, 0, 985_000, 0, -10, 200_000)
THOUSAND = np.full((32, 32, 1), 1000, np.float32)


@pytest.mark.parametrize("name", ["a.asc", "a.tif", "a.vrt", "prj", "setting"])
def test_heights_take_the_unit_of_a_compound_crs(tmp_path, name):
    crs, settings = "EPSG:2263+6360", {}
    if name == "a.vrt":
        write_scene(tmp_path / "member.tif", THOUSAND, NEW_YORK, None)
        rasterio.shutil.copy(tmp_path / "member.tif", tmp_path / name, driver="VRT")
        with rasterio.open(tmp_path / name, "r+") as scene:
            scene.crs = crs
    elif name in ("prj", "setting"):
        write_scene(tmp_path / "a.tif", THOUSAND, NEW_YORK, None)
        if name == "prj":
            (tmp_path / "a.prj").write_text(CRS(crs).to_wkt())
        else:
            settings = {"crs": crs}
    else:
        driver = "AAIGrid" if name == "a.asc" else "GTiff"
        write_scene(tmp_path / name, THOUSAND, NEW_YORK, crs, driver=driver)
    assert heights(tmp_path, **settings) == {304.8}


@pytest.mark.parametrize(
    ("crs", "unit", "metres"),
    [
        ("EPSG:2263", None, 1000),  # Feet across say nothing of the heights.
        ("EPSG:2263+6360", "metre", 1000),
        ("EPSG:2263+5715", None, -1000),  # Depth below mean sea level.
        ("EPSG:2263", "cm", 10),
        ("EPSG:2263", "US_survey_foot", 304.8),
    ],
)
def test_the_unit_of_the_band_comes_before_that_of_the_crs(tmp_path, crs, unit, metres):
    path = write_scene(tmp_path / "a.tif", THOUSAND, NEW_YORK, None)
    with rasterio.open(path, "r+") as scene:
        scene.units = [unit or ""]
    assert heights(path, crs=crs) == {metres}


def test_heights_take_the_unit_that_the_item_declares(tmp_path):
    in_metres = write_item(tmp_path / "m", {"dem": 3048}, {"scale": 0.1})
    in_feet = write_item(tmp_path / "ft", {"dem": 1000}, {"unit": "foot"})
    settings = {"style": "terrain", **TOP}
    assert render_files(in_feet, **settings) == render_files(in_metres, **settings)
