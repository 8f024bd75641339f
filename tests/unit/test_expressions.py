"""The setting `expression`: what it computes, and what it refuses."""

import numpy as np
import pytest
import rasterio

from geo_assets.core.expressions import FUNCTIONS, canonical_expression, parse_expression
from geo_assets.raster.formats.arithmetic import evaluate
from tests.support.pictures import refusal, render
from tests.support.scenes import flat, tile_at, write_scene

NAN = np.nan
GREY = {"kind": "ramp", "stops": [[0, "black"], [255, "white"]]}


def computed(text):
    bands = {"a": np.float32([-1, 0, 4]), "b": np.float32([2, 0, 6])}
    return evaluate(parse_expression(text), bands)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(b − a) ÷ (b + a)", [3, NAN, 0.2]),
        ("1 / (1 / a)", [-1, NAN, 4]),
        ("-a ** 2 + b // 4 + b % 4", [1, 0, -13]),
        ("sqrt(a)", [NAN, 0, 2]),
        ("0 <= a < b", [0, 0, 1]),
        ("(a > 0) | (b == 2)", [1, 0, 1]),
        ("a < 0 or not b", [1, 1, 0]),
        ("b & 4", [0, 0, 4]),
        ("a / b > 0", [0, NAN, 1]),
        ("where(b > 0, a / b, 7)", [-0.5, 7, 2 / 3]),
        ("where(a > 0, a, nan)", [NAN, NAN, 4]),
        ("clip(max(a, b), 1, 5)", [2, 1, 5]),
        ("9 ** 9 ** 9 ** a", [9**9 ** (1 / 9), 9**9, NAN]),
    ],
)
def test_an_expression_gives_its_value_or_none(text, expected):
    np.testing.assert_allclose(computed(text), expected, rtol=1e-5)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_can_be_called(name):
    assert np.isfinite(computed(f"{name}({', '.join(['b / 8'] * FUNCTIONS[name])})")[2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os')", "is no function"),
        ("a.real", "use only bands"),
        ("[x for x in a]", "use only bands"),
        ("a ^ 2", r"as \*\*"),
        ("(a - b", "matching brackets"),
        ("a > 1 & b > 1", "in brackets"),
        ("where(a, b)", "3 argument"),
        ("1 + 2", "1 to 64 bands"),
        ("-" * 200 + "a", "at most 100"),
        ("a+" * 2000 + "a", "at most 2,000"),
    ],
    ids=lambda value: value[:20],
)
def test_anything_else_is_refused_with_the_remedy(text, message):
    with pytest.raises(ValueError, match=message):
        canonical_expression(text)


def test_spaces_and_brackets_do_not_change_the_recipe():
    assert canonical_expression(" (a)+\n b*2") == canonical_expression("a + (b * 2)")


def test_integers_do_not_wrap_and_a_division_by_zero_is_transparent(tmp_path):
    pixels = flat((200, 100, 3))
    pixels[:, 50:, 2] = 0
    write_scene(tmp_path / "a.tif", pixels)
    picture = render(tmp_path, expression="(b1 + b2) / b3", style=GREY, zoom=[10, 10])[tile_at()]
    assert (picture[9, 49].tolist(), picture[9, 50, 3]) == ([100, 100, 100, 255], 0)


def test_a_wrong_name_gets_the_list_of_right_ones(tmp_path):
    with rasterio.open(write_scene(tmp_path / "a.tif", flat((1, 2))), "r+") as scene:
        scene.descriptions = ("Red", "Near infrared")
    message = refusal(tmp_path, expression="nir - red", style=GREY)
    assert all(name in message for name in ("nir", "Red", "Near_infrared", "b2"))
    assert render(tmp_path, expression="near_infrared - red", style=GREY)
