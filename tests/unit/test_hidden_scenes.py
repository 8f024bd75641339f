"""A scene that another one hides changes no pixel, not even along their common edge."""

import numpy as np
import pytest
from affine import Affine

from tests.support.pictures import colours, prepared, render, render_files
from tests.support.scenes import BLUE, RED, flat, placed, texture, tile_at, write_scene

ZOOM = {"zoom": [9, 10]}
CORNERS = {
    "enlarged": (placed(200.3, 20.6, 3.7), "EPSG:3857"),
    "reduced": (placed(240.3, 20.6, 0.6), "EPSG:3857"),
    "rotated": (Affine(200, 0, 250_000, 0, -200, 6_180_000), "EPSG:32633"),
}


@pytest.mark.parametrize("resampling", ["nearest", "bilinear", "cubic"])
@pytest.mark.parametrize("corner", CORNERS)
@pytest.mark.parametrize("fineness", [1, 2, 0.5])
def test_a_scene_under_one_of_the_same_extent_changes_no_byte(
    tmp_path, resampling, corner, fineness
):
    transform, crs = CORNERS[corner]
    write_scene(tmp_path / "b.tif", texture(1, 60, 60), transform, crs)
    alone = render_files(tmp_path, resampling=resampling, **ZOOM)
    side = int(60 * fineness)
    write_scene(
        tmp_path / "a.tif", flat(BLUE, side, side), transform @ Affine.scale(60 / side), crs
    )
    assert render_files(tmp_path, resampling=resampling, **ZOOM) == alone


@pytest.mark.parametrize("style", ["terrain", "hillshade"])
@pytest.mark.parametrize("resampling", ["bilinear", "cubic"])
def test_hidden_heights_change_no_byte(tmp_path, style, resampling):
    transform, crs = CORNERS["enlarged"]
    settings = {"style": style, "resampling": resampling, **ZOOM}
    write_scene(tmp_path / "b.tif", texture(1, 40, 40)[..., :1] * np.float32(9), transform, crs)
    alone = render_files(tmp_path, **settings)
    write_scene(tmp_path / "a.tif", flat((5,), 40, 40).astype(np.float32), transform, crs)
    assert render_files(tmp_path, **settings) == alone


def test_a_scene_shows_only_where_it_sticks_out(tmp_path):
    write_scene(tmp_path / "a.tif", flat(BLUE, 40, 20), placed(10.3, 10.3, 4))
    write_scene(tmp_path / "b.tif", flat(RED, 20, 20), placed(10.3, 10.3, 4))
    picture = render(tmp_path, **ZOOM)[tile_at()]
    assert colours(picture[:, :84]) == {RED}
    assert colours(picture[:, 93:]) == {BLUE}
    assert len(colours(picture[50:51, 88:92])) == 4  # The join is still interpolated.


def test_a_scene_with_the_same_holes_is_not_counted_as_used(tmp_path):
    for name, colour in (("a.tif", BLUE), ("b.tif", RED)):
        pixels = flat(colour, 50, 50) * np.tri(50, dtype=np.uint8)[..., None]
        write_scene(tmp_path / name, pixels, placed(10.3, 10.3, 2.2), nodata=0)
    planner, materials = prepared(tmp_path, **ZOOM)
    (block,) = planner.coverage.blocks()
    (metatile,) = planner.metatiles(planner.block(block), materials).values()
    assert {scene for tile in metatile.render() for scene in tile.used} == {1}
