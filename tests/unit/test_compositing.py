"""A class in the table of compositing rules is all that planning and rendering need."""

import numpy as np
import pytest

from geo_assets.raster.render import compositing
from geo_assets.raster.render.compositing.top import Top
from geo_assets.raster.render.mosaic import Mosaic
from geo_assets.raster.render.pixels import Pixels, as_type_of
from tests.support.pictures import planner_of, prepared, render
from tests.support.scenes import BLUE, RED, flat, placed, texture, tile_at, write_scene

TOP_ZOOM = {"zoom": [10, 10]}


class Maximum:
    margin = 0
    reads_every_scene = True

    def __init__(self, recipe, pixel_size):
        pass

    def combine(self, patches):
        highest, masks = -np.inf, {}
        for scene, patch in patches:
            covered, (values, _, _) = patch.coverage() > 0, patch.sample()
            highest = np.maximum(highest, np.where(covered[..., None], values, -np.inf))
            masks[scene], like = covered | masks.get(scene, False), patch.planes.like
        if not masks:
            return None
        pixels = Pixels(as_type_of(like, np.nan_to_num(highest, neginf=0)))
        return Mosaic(pixels, masks).masked(np.any(list(masks.values()), axis=0))


class TopWithMargin(Top):
    margin = 8


class MovedWest(TopWithMargin):
    """Takes each pixel from 8 pixels to its east, which may lie in the next tile."""

    def combine(self, patches):
        if (mosaic := super().combine(patches)) is None:
            return None
        pixels = Pixels(*(np.roll(a, -8, 1) for a in (mosaic.pixels.values, mosaic.pixels.alpha)))
        return Mosaic(pixels, {n: np.roll(mask, -8, 1) for n, mask in mosaic.contributions.items()})


@pytest.fixture
def use_rule(monkeypatch):
    def use(rule):
        monkeypatch.setitem(compositing.COMPOSITORS, "top", rule)

    return use


def work_keys(source):
    planner = planner_of(source, **TOP_ZOOM)
    plans = map(planner.block, planner.coverage.blocks())
    return {tile: planned.work_key for plan in plans for tile, planned in plan.items()}


def test_a_rule_in_the_table_decides_the_pixels(tmp_path, use_rule):
    expected = np.zeros((2, 256, 256, 4), np.uint8)
    for number, left in enumerate((20, 70)):
        write_scene(tmp_path / f"{number}.tif", texture(number), placed(left, 20))
        expected[number, 20:120, left : left + 100] = np.dstack([texture(number), flat([255])])
    use_rule(Maximum)
    assert np.array_equal(render(tmp_path, **TOP_ZOOM)[tile_at()], expected.max(axis=0))


def test_a_rule_sees_the_pixels_within_its_margin(tmp_path, use_rule):
    write_scene(tmp_path / "a.tif", texture(1), placed(256 + 5, 20))
    use_rule(MovedWest)
    expected = np.zeros((256, 256, 4), np.uint8)
    expected[20:120, 253:] = np.dstack([texture(1), flat([255])])[:, :3]
    assert np.array_equal(render(tmp_path, **TOP_ZOOM)[tile_at()], expected)


@pytest.mark.parametrize(
    ("rule", "distance", "in_key"),
    [(Top, 5, False), (TopWithMargin, 5, True), (TopWithMargin, 20, False)],
)
def test_a_key_covers_the_scenes_within_the_margin(tmp_path, use_rule, rule, distance, in_key):
    use_rule(rule)
    write_scene(tmp_path / "a.tif", flat(RED), placed(20, 20))
    before = work_keys(tmp_path)[tile_at()]
    write_scene(tmp_path / "b.tif", flat(BLUE), placed(256 + distance, 20))
    assert (work_keys(tmp_path)[tile_at()] != before) == in_key


def test_a_scene_that_shows_only_in_the_margin_is_not_used(tmp_path, use_rule):
    write_scene(tmp_path / "a.tif", flat(RED), placed(20, 20))
    write_scene(tmp_path / "b.tif", flat(BLUE), placed(256 + 5, 256 - 105))
    use_rule(TopWithMargin)
    planner, materials = prepared(tmp_path, order="name", **TOP_ZOOM)
    (block,) = planner.coverage.blocks()
    (metatile,) = planner.metatiles(planner.block(block), materials).values()
    tiles = {rendered.tile: rendered for rendered in metatile.render()}
    assert (tiles[tile_at()].used, tiles[tile_at(1)].used) == ({0}, {1})
    assert tiles[tile_at(1, 1)].pixels is None


@pytest.mark.parametrize("settings", [{}, {"bands": [1], "style": "hillshade"}])
def test_a_margin_that_the_rule_does_not_use_changes_no_pixel(tmp_path, use_rule, settings):
    write_scene(tmp_path / "a.tif", texture(1, 600, 600), placed(200, 200))
    expected = render(tmp_path, **TOP_ZOOM, **settings)
    use_rule(TopWithMargin)
    tiles = render(tmp_path, **TOP_ZOOM, **settings)
    assert tiles.keys() == expected.keys()
    assert all(np.array_equal(tiles[tile], expected[tile]) for tile in expected)
