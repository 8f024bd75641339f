import morecantile
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geo_assets.core.errors import ProjectError
from geo_assets.core.grid import Layout, Tile
from geo_assets.core.keys import Recipe
from tests.support.pictures import planner_of
from tests.support.scenes import RED, flat, placed, write_scene

MERCATOR = morecantile.tms.get("WebMercatorQuad")

tiles = st.integers(1, 22).flatmap(
    lambda z: st.builds(Tile, st.just(z), st.integers(0, 2**z - 1), st.integers(0, 2**z - 1))
)


@given(tiles)
def test_addresses_agree_with_morecantile(tile):
    theirs = morecantile.Tile(tile.x, tile.y, tile.z)
    bounds = Recipe().load_grid().bounds(tile)
    assert bounds == pytest.approx(tuple(MERCATOR.xy_bounds(theirs)), abs=1e-5)
    assert set(tile.children()) == {Tile(c.z, c.x, c.y) for c in MERCATOR.children(theirs)}
    assert tile.morton() == int(MERCATOR.quadkey(theirs), 4)
    assert {child.ancestor(tile.z) for child in tile.children()} == {Tile.parse(str(tile))}


@pytest.mark.parametrize(("scale", "top"), [(1, 10), (0.99, 10), (0.7, 11), (1.9, 10), (2, 9)])
def test_the_top_zoom_is_the_first_that_holds_the_detail(tmp_path, scale, top):
    write_scene(tmp_path / "a.tif", flat(RED), placed(scale=scale))
    assert planner_of(tmp_path).layout.top_zoom == top


def test_a_block_is_never_smaller_than_a_metatile(tmp_path):
    write_scene(tmp_path / "a.tif", flat(RED))
    assert planner_of(tmp_path, zoom=[2, 10], block_zoom=9).layout == Layout(2, 10, 7)


def test_an_impossible_number_of_tiles_is_refused(tmp_path):
    write_scene(tmp_path / "a.tif", flat(RED), placed(scale=100))
    with pytest.raises(ProjectError, match="Lower zoom"):
        planner_of(tmp_path, zoom=[0, 24])
