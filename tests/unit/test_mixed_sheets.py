"""Paletted, grey, 1-bit and colour sheets make one picture, with the settings that init writes."""

import numpy as np
import pytest
import rasterio
from PIL import Image

from geo_assets.operations.init import init
from tests.support.pictures import colours, render
from tests.support.scenes import BLUE, RED, flat, placed, tile_at, write_scene, write_world_file

GREY = (70, 70, 70)
ZOOM = {"zoom": [9, 10]}


def write_sheet(path, kind, left):
    pixels = {"colour": flat(RED, 64), "grey": flat(GREY[:1], 64), "palette": flat((1,), 64)}[kind]
    write_scene(path, pixels, placed(left))
    if kind == "palette":
        with rasterio.open(path, "r+") as scene:
            scene.write_colormap(1, {0: (0, 0, 0), 1: BLUE})


def write_image(path, image, **options):
    path.parent.mkdir(exist_ok=True)
    image.save(path, **options)
    write_world_file(path.with_suffix(".wld"), placed())
    path.with_suffix(".prj").write_text(rasterio.CRS.from_epsg(3857).to_wkt())


def as_init_has_it(folder):
    """The tiles, and the project file's text."""
    new = init(folder, path=folder.parent / "geo-assets.toml")
    settings = new.project.layers[new.name].settings.model_dump(exclude_unset=True)
    del settings["source"]
    return render(folder, **settings | ZOOM), new.project.path.read_text()


@pytest.mark.parametrize("through_init", [True, False])
@pytest.mark.parametrize(
    "kinds",
    [
        ("palette", "palette", "colour"),
        ("grey", "grey", "colour"),
        ("colour", "colour", "grey"),
        ("palette", "grey", "palette"),
    ],
)
def test_sheets_of_different_kinds_keep_their_colours(tmp_path, kinds, through_init):
    for number, kind in enumerate(kinds):  # The second meets the first, and the third stands apart.
        write_sheet(tmp_path / f"in/{number}.tif", kind, (0, 64, 320)[number])
    tiles = as_init_has_it(tmp_path / "in")[0] if through_init else render(tmp_path / "in", **ZOOM)
    expected = [[*{"colour": RED, "grey": GREY, "palette": BLUE}[kind], 255] for kind in kinds]
    assert tiles[tile_at(zoom=9)][20, [16, 48, 176]].tolist() == expected


def test_a_colour_sheet_may_join_a_layer_of_palettes(tmp_path):
    write_sheet(tmp_path / "a.tif", "palette", 0)
    write_sheet(tmp_path / "b.tif", "colour", 64)
    assert colours(render(tmp_path, style="classes", **ZOOM)[tile_at()]) == {RED, BLUE}


def test_a_grey_sheet_fits_among_sheets_whose_bands_are_chosen(tmp_path):
    write_scene(tmp_path / "a.tif", flat((*RED, 9), 64), photometric="minisblack")
    write_sheet(tmp_path / "b.tif", "grey", 64)
    assert colours(render(tmp_path, bands=[1, 2, 3], **ZOOM)[tile_at()]) == {RED, GREY}


@pytest.mark.parametrize("through_init", [True, False])
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp", "a.gif"])
def test_one_bit_is_black_and_white(tmp_path, name, through_init):
    write_image(tmp_path / "in" / name, Image.fromarray(np.tile(np.arange(32) >= 16, (32, 1))))
    tiles = as_init_has_it(tmp_path / "in")[0] if through_init else render(tmp_path / "in", **ZOOM)
    assert tiles[tile_at()][9, [4, 28]].tolist() == [[0, 0, 0, 255], [255] * 4]


@pytest.mark.parametrize("bits", [2, 4])
def test_a_png_of_a_few_bits_spans_black_to_white(tmp_path, bits):
    levels = np.tile(np.arange(2**bits, dtype=np.uint8), (9, 1))[..., None]
    write_scene(tmp_path / "in/a.png", levels, driver="PNG", nbits=bits)
    row = as_init_has_it(tmp_path / "in")[0][tile_at()][4, : 2**bits, 0]
    assert row.tolist() == np.linspace(0, 255, 2**bits).tolist()


def test_init_says_what_becomes_of_values_past_the_end_of_a_palette(tmp_path):
    values = np.ones((200, 600), np.uint8)
    values[101, 1] = 9  # Too rare to be sampled.
    write_scene(tmp_path / "in/a.img", values[..., None], driver="HFA")
    with rasterio.open(tmp_path / "in/a.img", "r+") as scene:
        scene.write_colormap(1, {0: (0, 0, 0), 1: BLUE})
    tiles, text = as_init_has_it(tmp_path / "in")
    assert "a value past its end is transparent" in text
    for picture in (tiles[tile_at()], render(tmp_path / "in", style="rgb", **ZOOM)[tile_at()]):
        assert picture[101, :3, 3].tolist() == [255, 0, 255]
        assert colours(picture) == {BLUE}
