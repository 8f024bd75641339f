"""Each style's colours, from arithmetic or from GDAL."""

import numpy as np
import pytest
import rasterio

from tests.support.pictures import colours, refusal, render, stitch
from tests.support.scenes import RED, flat, placed, public_data, tile_at, write_scene

TOP = {"zoom": [7, 10]}
BLACK_TO_RED = [[0, "#000000"], [1000, "#c80000"]]


def row_of(values, dtype):
    """A scene with one column for each value, or for each tuple of bands."""
    return np.repeat(np.array(values, dtype).reshape(1, len(values), -1), 4, axis=0)


def drawn(folder, count, **settings):
    """The first pixels of the top tile's first row."""
    return render(folder, **TOP, **settings)[tile_at()][0, :count].tolist()


def greys(*levels):
    return [[level] * 3 + [255] for level in levels]


def test_a_stretch_is_linear_and_clipped(tmp_path):
    write_scene(tmp_path / "a.tif", row_of([500, 1000, 1400, 3000, 60000], np.uint16))
    assert drawn(tmp_path, 5, style={"stretch": [1000, 3000]}) == greys(0, 0, 51, 255, 255)


def test_each_band_may_have_its_own_stretch_and_gamma_brightens(tmp_path):
    write_scene(tmp_path / "a.tif", row_of([(9, 100, 100, 100)], np.uint16))
    style = {"bands": [4, 3, 2], "stretch": [[0, 400], [0, 625], [0, 2500]], "gamma": 2}
    assert drawn(tmp_path, 1, style=style) == [[128, 102, 51, 255]]


def test_gamma_alone_applies_to_8_bit_scenes(tmp_path):
    write_scene(tmp_path / "a.tif", row_of([0, 51, 255], np.uint8))
    assert drawn(tmp_path, 3, style={"gamma": 0.5}) == greys(0, 10, 255)


def test_values_are_averaged_before_they_are_stretched(tmp_path):
    write_scene(tmp_path / "a.tif", row_of([0, 1600], np.uint16))
    tiles = render(tmp_path, style={"stretch": [0, 1000]}, **TOP)
    assert tiles[tile_at(zoom=9)][0, 0].tolist() == [204, 204, 204, 255]


def test_a_ramp_is_linear_between_its_stops_and_level_beyond(tmp_path):
    write_scene(tmp_path / "a.tif", row_of([-5, 250, 1000, 1001, 9000], np.int16))
    stops = [*BLACK_TO_RED, [1002, "#c8006400"]]
    assert drawn(tmp_path, 5, style={"kind": "ramp", "stops": stops}) == [
        [0, 0, 0, 255],
        [50, 0, 0, 255],
        [200, 0, 0, 255],
        [200, 0, 50, 128],
        [200, 0, 100, 0],
    ]


def test_a_named_ramp_spans_the_range(tmp_path):
    write_scene(tmp_path / "a.tif", row_of([-2, 30], np.float32))
    style = {"kind": "ramp", "ramp": "viridis", "range": [-2, 30]}
    assert drawn(tmp_path, 2, style=style) == [[68, 1, 84, 255], [253, 231, 37, 255]]


@pytest.mark.parametrize(
    "text",
    [
        "1000 200 0 0\n0 black\nnv 0 0 0 0\n",
        "\ufeff# heights\r\n0:0:0:0\r\n\r\n1000\t200,0,0\r\n",
        "0% 0 0 0\n50% 200 0 0 255\n",
        "# QGIS\nINTERPOLATION:INTERPOLATED\n0,0,0,0,255,low ground\n1000,200,0,0,255,1000\n",
    ],
)
def test_a_colour_file_is_read_however_it_was_saved(tmp_path, text):
    write_scene(tmp_path / "a/a.tif", row_of([250], np.int16))
    (tmp_path / "relief.txt").write_bytes(text.encode())
    style = {"kind": "ramp", "file": "relief.txt", "range": [0, 2000]}
    assert drawn(tmp_path / "a", 1, style=style) == [[50, 0, 0, 255]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 black\n10 300 0 0\n", "line 2"),
        ("0,5 0 0 0\n1,5 255 255 255\n", "line 1"),
        ("50% red\n", "range"),
        ("", "no colours"),
    ],
)
def test_a_faulty_colour_file_is_refused_by_its_line(tmp_path, text, cause):
    write_scene(tmp_path / "a/a.tif", row_of([250], np.int16))
    (tmp_path / "relief.txt").write_text(text)
    message = refusal(tmp_path / "a", style={"kind": "ramp", "file": "relief.txt"})
    assert "relief.txt" in message
    assert cause in message


def test_scale_and_offset_are_applied(tmp_path):
    path = write_scene(tmp_path / "a.tif", row_of([300, 7], np.int16), nodata=7)
    with rasterio.open(path, "r+") as scene:
        scene.scales, scene.offsets = [0.5], [100]
    first, second = drawn(tmp_path, 2, style={"kind": "ramp", "stops": BLACK_TO_RED})
    assert (first, second[3]) == ([50, 0, 0, 255], 0)


@pytest.mark.parametrize("resampling", ["nearest", "bilinear", "cubic"])
@pytest.mark.parametrize("void", [np.nan, np.inf, -3.4028235e38])
def test_what_is_not_a_number_is_transparent_with_no_nodata_declared(tmp_path, void, resampling):
    values = np.full((40, 40, 1), 250, np.float32)
    values[:, 20:] = void
    write_scene(tmp_path / "a.tif", values, placed(0.3, 0.3, 2))
    style = {"kind": "ramp", "stops": BLACK_TO_RED}
    tiles = render(tmp_path, style=style, resampling=resampling, **TOP)
    assert set().union(*map(colours, tiles.values())) == {(50, 0, 0)}
    assert tiles[tile_at()][10, :, 3].tolist() == [255] * 40 + [0] * 216


@pytest.mark.parametrize("zoom", [None, [6, 9]])
def test_a_palette_gives_only_its_own_colours_at_every_zoom(zoom):
    folder = public_data("nlcd_zion")
    with rasterio.open(folder / "nlcd.tif") as scene:
        palette = {
            scene.colormap(1)[value][:3]
            for value in np.unique(scene.read(1, masked=True).compressed())
        }
    tiles = render(folder, zoom=zoom)
    assert len({tile.z for tile in tiles}) >= 3
    for picture in tiles.values():
        assert colours(picture) <= palette
        assert set(np.unique(picture[..., 3])) <= {0, 255}
    assert len(colours(stitch(tiles, max(tiles).z)[0])) > len(palette) - 2


def test_classes_are_reduced_to_the_commonest_valid_one(tmp_path):
    values = np.array([[1, 2, 0, 0], [2, 300, 0, 300]], np.int32)[..., None]
    write_scene(tmp_path / "a.tif", values, nodata=0)
    style = {"kind": "classes", "table": {"1": "#f00", "2": "#0f0", "300": "#0000ff80"}}
    assert render(tmp_path, style=style, **TOP)[tile_at(zoom=9)][0, :3].tolist() == [
        [0, 255, 0, 255],
        [0, 0, 255, 128],
        [0, 0, 0, 0],
    ]


def test_a_class_with_no_colour_is_refused_unless_there_is_one_for_others(tmp_path):
    write_scene(tmp_path / "a.tif", row_of([1, 5], np.uint8))
    style = {"kind": "classes", "table": {"1": "#f00"}}
    assert "a.tif holds the value 5" in refusal(tmp_path, style=style)
    assert drawn(tmp_path, 2, style={**style, "other": "white"})[1] == [255] * 4


def test_scenes_with_different_palettes_each_keep_their_own(tmp_path):
    for name, left, palette in (("a", 0, {1: RED}), ("b", 1, {1: (0, 0, 9)})):
        with rasterio.open(
            write_scene(tmp_path / f"{name}.tif", row_of([1], np.uint8), placed(left)), "r+"
        ) as scene:
            scene.write_colormap(1, palette)
    assert drawn(tmp_path, 2) == drawn(tmp_path, 2, style="rgb") == [[*RED, 255], [0, 0, 9, 255]]


def python_style(tmp_path, body, **keys):
    (tmp_path / "mine.py").write_text(f"import numpy as np\ndef paint(bands):\n    return {body}\n")
    return {"kind": "python", "function": "mine:paint", **keys}


def test_a_function_may_return_values_for_a_ramp(tmp_path):
    pixels = row_of([(100, 300), (5, -5), (7, 300)], np.int16)
    write_scene(tmp_path / "a/a.tif", pixels, nodata=7)
    body = "(bands[1] - bands[0]) / (bands[1] + bands[0])"
    style = python_style(tmp_path, body, stops=[[0, "#000"], [1, "#00c800"]])
    half, undefined, nodata = drawn(tmp_path / "a", 3, style=style)
    assert (half, undefined[3], nodata[3]) == ([0, 100, 0, 255], 0, 0)


def test_a_function_may_return_colours_from_any_number_of_bands(tmp_path):
    write_scene(tmp_path / "a/a.tif", flat((1, 2, 3, 4, 5, 6, 7)), placed(0.3, 0.3))
    tiles = render(tmp_path / "a", style=python_style(tmp_path, "bands[[6, 0, 3]] * 10"), **TOP)
    assert set().union(*map(colours, tiles.values())) == {(70, 10, 40)}


@pytest.mark.parametrize(
    ("body", "cause"),
    [("bands[9]", "line 3 of"), ("bands.mean()", "returned the shape ()"), ("(", "SyntaxError")],
)
def test_a_faulty_function_is_reported_with_its_cause(tmp_path, body, cause):
    write_scene(tmp_path / "a/a.tif", flat(RED))
    assert cause in refusal(tmp_path / "a", style=python_style(tmp_path, body, range=[0, 1]))
