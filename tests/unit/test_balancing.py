"""The gains and offsets that `balance` finds, for scenes whose colour casts are known."""

import cv2
import numpy as np
import pytest
import rasterio

from geo_assets.raster.balancing import balance_scenes
from geo_assets.raster.preparation import prepare
from geo_assets.sources.listing import list_scenes
from tests.support.pictures import layer_of, refusal
from tests.support.scenes import placed, public_data, texture, write_scene

GROUND = 60 + texture(7, 640, 256, grain=12) * 0.5


def fly(folder, name, left, width, gain=1, offset=0, change=None):
    pixels = np.rint(GROUND[:, left : left + width] * gain + offset).astype(np.uint8)
    if change:
        pixels[change] = 250
    write_scene(folder / name, pixels, placed(left))


def solve(folder, fixed=(), **settings):
    declared = layer_of(folder, **settings)
    return balance_scenes(*prepare(declared, list_scenes(declared)), dict.fromkeys(fixed))


def corrected(folder, found, name):
    with rasterio.open(folder / name) as scene:
        pixels = scene.read()[:3].transpose(1, 2, 0).astype(float)
    balance = found.balances.get(name)
    return pixels * balance.gain + balance.offset if balance else pixels


@pytest.mark.parametrize("width", [320, 256], ids=["overlapping", "abutting"])
def test_a_cast_is_undone_to_match_the_reference(tmp_path, width):
    fly(tmp_path, "a.tif", 0, width)
    fly(tmp_path, "b.tif", 256, 300, gain=[1.2, 1, 0.8], offset=[-10, 20, 5])
    found = solve(tmp_path, ["a.tif"])
    assert list(found.balances) == ["b.tif"]
    assert abs(corrected(tmp_path, found, "b.tif") - GROUND[:, 256:556]).mean() < 1
    assert found.after < found.before / 10


def test_a_cloud_over_a_third_of_the_overlap_does_not_mislead(tmp_path):
    fly(tmp_path, "a.tif", 0, 400, change=np.s_[:85])
    fly(tmp_path, "b.tif", 200, 400, gain=0.6, offset=10)
    found = solve(tmp_path, ["a.tif"])
    assert found.after < found.before / 10
    assert abs(corrected(tmp_path, found, "b.tif") - GROUND[:, 200:600]).mean() < 1


def test_a_cloud_in_the_darker_flight_does_not_mislead(tmp_path):
    fly(tmp_path, "a.tif", 0, 400)
    fly(tmp_path, "b.tif", 200, 400, gain=0.7, offset=10, change=np.s_[:90])
    assert solve(tmp_path, ["a.tif"]).balances["b.tif"].gain == pytest.approx([1 / 0.7] * 3, 0.02)


def test_without_a_reference_brightness_and_contrast_are_kept(tmp_path):
    casts = {"a.tif": (0, 0.7, 10), "b.tif": (180, 1, 30), "c.tif": (360, 1.25, -20)}
    for name, (left, gain, offset) in casts.items():
        fly(tmp_path, name, left, 280, gain, offset)
    found, unchanged = solve(tmp_path), solve(tmp_path, casts)
    before, after = (
        np.array([corrected(tmp_path, f, n) for n in casts]) for f in (unchanged, found)
    )
    assert after.mean() == pytest.approx(before.mean(), abs=1)
    assert after.std(axis=(1, 2)).mean() == pytest.approx(before.std(axis=(1, 2)).mean(), rel=0.05)
    assert abs(after[0, :, 180:] - after[1, :, :100]).mean() < 1


def test_sheets_that_already_agree_are_left_alone(tmp_path):
    ground = cv2.GaussianBlur(
        np.random.default_rng(1).integers(0, 256, (256, 600, 3), "u1"), None, 2
    )
    for name, left in (("a.tif", 0), ("b.tif", 300)):
        write_scene(tmp_path / name, ground[:, left : left + 300], placed(left))
    assert (corrected(tmp_path, solve(tmp_path), "b.tif") == ground[:, 300:]).all()


def test_scenes_that_are_all_darker_on_one_side_do_not_tilt_the_mosaic(tmp_path):
    tilted = (GROUND[:32, :40] * 0.2 + np.linspace(80, 120, 40)[:, None]).astype(np.uint8)
    for number in range(40):
        write_scene(tmp_path / f"{number:02}.tif", tilted, placed(30 * number))
    found = solve(tmp_path)
    means = [corrected(tmp_path, found, name).mean() for name in found.balances]
    assert np.ptp(means) < 200  # Matching every edge would spread them over 1,200 levels.


def test_heights_get_an_offset_and_no_gain(tmp_path):
    for name, left, offset in (("a.tif", 0, 0), ("b.tif", 200, 47.5)):
        heights = (GROUND[:, left : left + 300, :1] + offset).astype(np.float32)
        write_scene(tmp_path / name, heights, placed(left))
    balance = solve(tmp_path, ["a.tif"], style={"kind": "hillshade"}).balances["b.tif"]
    assert (balance.gain, balance.offset) == ((1,), (pytest.approx(-47.5, abs=0.01),))


def test_a_collar_is_not_compared_and_a_lone_scene_is_named(tmp_path):
    fly(tmp_path, "a.tif", 0, 400)
    pixels = np.rint(GROUND[:, :500] + 20).astype(np.uint8)
    pixels[:, :330] = 0
    write_scene(tmp_path / "b.tif", pixels)
    write_scene(tmp_path / "c.tif", texture(1), placed(900))
    found = solve(tmp_path, ["a.tif"], collar=True)
    assert found.balances["b.tif"].offset == pytest.approx([-20] * 3, abs=0.5)
    assert found.unmatched == ["c.tif"]


def test_three_real_flights_differ_by_a_quarter_as_much_at_most():
    folder = public_data("naip_three_flights")
    found = solve(folder, bands=[1, 2, 3])

    def difference(balancing):
        means = {
            name: corrected(folder, balancing, name).clip(0, 255).mean(axis=(0, 1))
            for name in found.balances
        }
        pairs = [(a, b) for a in means for b in means if a < b and a[-6:] == b[-6:]]
        return np.mean([abs(means[a] - means[b]) for a, b in pairs])

    assert difference(found) < difference(found._replace(balances={})) / 4
    assert found.after < found.before / 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[scenes."a.tif"]\ngain = 0', "gain must be greater than 0"),
        ('[scenes."a.tif"]\ngian = 1', "gian is not a known key"),
        ('[scenes."a.tif"]\ngain = [1, 2]', "3 bands are drawn"),
        ("gain = 1,5", "not TOML"),
    ],
)
def test_a_mistake_in_the_file_is_refused_with_its_cause(tmp_path, text, cause):
    write_scene(tmp_path / "scenes/a.tif", texture(1))
    (tmp_path / "balance.toml").write_text(text)
    assert cause in refusal(tmp_path / "scenes", balance="balance.toml")
