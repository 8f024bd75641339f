"""A style that was written for the stored numbers of a scaled band is honoured or refused."""

import json

import pytest
import rasterio

from geo_assets.raster.preparation import prepare
from geo_assets.sources.listing import list_scenes
from tests.support.pictures import colours, layer_of, refusal, render
from tests.support.scenes import flat, tile_at, write_scene

TOP = {"zoom": [10, 10], "resampling": "nearest"}
STORED = (1000, 3000)
"""These are the greys 50 and 150 in a range of [0, 5100]."""


def grey_ramp(low, high):
    return {"kind": "ramp", "ramp": "grey", "range": [low, high]}


def write_items(folder, declared, scenes=(STORED,), dtype="uint16", **own):
    """Write an item for each pair of numbers, which fill the two halves of its file."""
    items = []
    for number, (top, bottom) in enumerate(scenes):
        pixels = flat((1,)).astype(dtype) * bottom
        pixels[:50] = top
        if not (path := folder / f"{top}-{bottom}.tif").exists():
            with rasterio.open(write_scene(path, pixels), "r+") as scene:
                for key, setting in own.items():
                    setattr(scene, key, [setting])
        item = {"type": "Feature", "stac_version": "1.0.0", "id": path.stem, "geometry": None}
        item["properties"] = {"datetime": f"2026-01-0{number + 1}T00:00:00Z"}
        item["assets"] = {"data": {"href": f"./{path.name}", "raster:bands": [declared]}}
        items.append({**item, "links": []})
    (folder / "items.json").write_text(json.dumps({"type": "FeatureCollection", "features": items}))
    return folder / "items.json"


def greys(source, **settings):
    return {colour[0] for colour in colours(render(source, **TOP, **settings)[tile_at()])}


@pytest.mark.parametrize(
    ("lines", "more"),
    [("0 black\n5100 white", {}), ("0% black\n100% white", {"range": [0, 5100]})],
)
def test_a_colour_file_in_stored_numbers_keeps_its_picture(tmp_path, lines, more):
    (tmp_path / "colours.txt").write_text(lines)
    style = {"kind": "ramp", "file": "colours.txt", **more}
    assert greys(write_items(tmp_path, {"scale": 1e-4}), style=style) == {50, 150}


def test_a_stop_for_nodata_does_not_put_a_style_in_stored_numbers(tmp_path):
    style = {"kind": "ramp", "stops": [[-9999, "red"], [0, "black"], [0.51, "white"]]}
    assert greys(write_items(tmp_path, {"scale": 1e-4}), style=style) == {50, 150}


@pytest.mark.parametrize("style", [{"stretch": [0, 5100]}, grey_ramp(0, 5100)])
@pytest.mark.parametrize(
    ("dtype", "declared"),
    [
        ("float32", {"scale": 1e-4}),
        ("uint16", {"scale": 0.1}),
        ("int32", {"scale": 0.01, "offset": 273.15}),
        ("uint16", {"scale": 10}),
        ("uint16", {"offset": -10_000}),
    ],
)
def test_a_style_that_scaling_would_flatten_is_refused(tmp_path, style, dtype, declared):
    items = write_items(tmp_path, declared, dtype=dtype)
    message = refusal(items, style=style, **TOP)
    assert "1000-3000.tif stores numbers from 1000 to 3000" in message
    assert "set scale = 1 and offset = 0 under [layers.test]" in message
    assert greys(items, style=style, scale=1, offset=0) == {50, 150}


@pytest.mark.parametrize(
    "style",
    [
        {"kind": "ramp", "file": "colours.txt"},
        {"kind": "hillshade", "ramp": "grey", "range": [0, 5100]},
        {**grey_ramp(0, 5100), "kind": "python", "function": "own:value"},
        {"kind": "python", "function": "own:colour"},
    ],
)
def test_every_kind_of_style_with_limits_is_checked(tmp_path, style):
    (tmp_path / "colours.txt").write_text("-9999 red\n0 black\n5100 white")
    (tmp_path / "own.py").write_text("value = lambda b: b[0]\ncolour = lambda b: b[[0] * 3] / 20\n")
    items = write_items(tmp_path, {"scale": 0.1})
    assert "seems to be written in stored numbers" in refusal(items, style=style, zoom=[10, 10])


def test_a_hillshade_whose_ramp_is_in_centimetres_is_refused(tmp_path):
    write_items(tmp_path, {}, units="cm")
    style = {"kind": "hillshade", "ramp": "grey", "range": [0, 5100]}
    assert "in metres" in refusal(tmp_path / "1000-3000.tif", style=style, zoom=[10, 10])


def test_the_offset_setting_alone_confirms_nothing(tmp_path):
    items = write_items(tmp_path, {"scale": 0.1})
    assert "set scale = 0.1" in refusal(items, style=grey_ramp(0, 5100), offset=0, **TOP)


def test_a_files_own_scale_is_refused_only_if_it_leaves_no_contrast(tmp_path):
    for folder, scale in (("dark", 0.1), ("black", 1e-4)):
        write_items(tmp_path / folder, {}, scales=scale)
    style = grey_ramp(0, 5100)
    assert greys(tmp_path / "dark/1000-3000.tif", style=style) == {5, 15}
    assert "set scale = 0.0001" in refusal(tmp_path / "black/1000-3000.tif", style=style, **TOP)


def test_a_style_in_scaled_values_is_drawn(tmp_path):
    items = write_items(tmp_path, {"scale": 0.1}, dtype="float32")
    assert greys(items, style=grey_ramp(0, 510)) == {50, 150}


def test_the_scale_setting_confirms_a_wide_range(tmp_path):
    items = write_items(tmp_path, {"scale": 0.1})
    assert "set scale = 0.1" in refusal(items, style=grey_ramp(0, 5100), **TOP)
    assert greys(items, style=grey_ramp(0, 5100), scale=0.1) == {5, 15}


def test_one_dark_scene_among_others_is_drawn(tmp_path):
    items = write_items(tmp_path, {"scale": 0.1}, [(100, 300), STORED])
    assert greys(items, style=grey_ramp(0, 510)) == {50, 150}


def test_a_dark_delivery_does_not_stop_a_layer_that_has_been_built(tmp_path):
    layer = layer_of(write_items(tmp_path, {"scale": 0.1}), style=grey_ramp(0, 510), **TOP)
    _, known = prepare(layer, list_scenes(layer))
    write_items(tmp_path, {"scale": 0.1}, [(100, 300)])
    _, scenes = prepare(layer, list_scenes(layer), known, layer.recipe)
    assert [scene.name for scene in scenes] == ["100-300"]


@pytest.mark.parametrize(
    ("declared", "own", "expected"),
    [
        ({"scale": 0.1}, {"offsets": -100}, {0, 100}),
        ({"offset": -100}, {"scales": 0.1}, {0, 100}),
        ({"scale": 0.1, "offset": 0}, {"offsets": -100}, {50, 150}),
    ],
)
def test_the_file_supplies_what_the_item_leaves_out(tmp_path, declared, own, expected):
    assert greys(write_items(tmp_path, declared, **own), style=grey_ramp(0, 510)) == expected
