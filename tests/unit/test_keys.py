import hashlib
import shutil

import pytest

from geo_assets.core.grid import Tile
from geo_assets.core.keys import Recipe, top_source_digest, work_key
from tests.support.pictures import layer_of, planner_of
from tests.support.scenes import BLUE, RED, flat, placed, tile_at, write_scene


def keys_of(folder, **settings):
    planner = planner_of(folder, zoom=[7, 10], **settings)
    plans = map(planner.block, planner.coverage.blocks())
    return {tile: planned.work_key for plan in plans for tile, planned in plan.items()}


def test_the_keys_that_users_have_stored_still_hold():
    recipe = hashlib.sha256(
        b'{"format":"png","grid":"WebMercatorQuad","renderer":4,"resampling":"bilinear",'
        b'"tile_size":256,"version":"1"}'
    ).digest()
    source = hashlib.sha256(b"top" + bytes(32)).digest()
    assert Recipe(renderer=4).digest() == recipe
    assert top_source_digest([bytes(32)]) == source
    assert (
        work_key("WebMercatorQuad", Tile(3, 2, 1), source, recipe)
        == hashlib.sha256(b"WebMercatorQuad/3/2/1/" + source + recipe).digest()
    )


def test_a_scene_without_sidecars_has_the_digest_of_its_file(tmp_path):
    path = write_scene(tmp_path / "a.tif", flat(RED))
    assert planner_of(tmp_path).scenes[0].digest == hashlib.sha256(path.read_bytes()).digest()


@pytest.mark.parametrize(
    "setting",
    [
        {"version": "2"},
        {"resampling": "cubic"},
        {"nodata": 0},
        {"scale": 2},
        {"offset": 0},
        {"bands": [1]},
        {"crs": "EPSG:4326"},
        {"style": {"gamma": 1.2}},
        {"style": "terrain"},
        {"format": "webp"},
        {"tile_size": 512},
        {"grid": "WorldCRS84Quad"},
        {"variable": "sst"},
    ],
)
def test_a_setting_that_affects_bytes_changes_the_recipe_version(tmp_path, setting):
    assert layer_of(tmp_path, **setting).recipe.digest() != layer_of(tmp_path).recipe.digest()


def test_a_file_that_the_recipe_names_counts_by_its_content(tmp_path):
    def version(module, text):
        (tmp_path / f"{module}.txt").write_text(text)
        style = {"kind": "ramp", "file": f"{module}.txt"}
        return layer_of(tmp_path / "scenes", style=style).recipe.digest()

    assert version("a", "0 red") == version("b", "0 red") != version("b", "0 blue")


def test_a_default_that_is_spelt_out_changes_no_recipe_version(tmp_path):
    spelt = {"style": {"kind": "rgb", "gamma": 1}, "resampling": "bilinear", "tile_size": 256}
    assert layer_of(tmp_path, **spelt).recipe.digest() == Recipe().digest()


def test_names_and_blocks_are_in_no_key_but_the_order_is(tmp_path):
    write_scene(tmp_path / "one/a.tif", flat(RED), placed(20, 20))
    write_scene(tmp_path / "one/b.tif", flat(BLUE, 400), placed(50, 50))
    before = keys_of(tmp_path / "one", block_zoom=7)

    other = shutil.copytree(tmp_path / "one", tmp_path / "other")
    (other / "b.tif").rename(other / "c.tif")
    assert keys_of(other, block_zoom=3, attribution="x", max_age="1d") == before

    (other / "a.tif").rename(other / "d.tif")
    changed = {tile for tile, key in keys_of(other).items() if key != before[tile]}
    assert changed == {tile_at(zoom=zoom) for zoom in range(7, 11)}
