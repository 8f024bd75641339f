"""The setting `mask`, and bands that come in files of different resolutions."""

import numpy as np
import pytest

from geo_assets import GeoAssetsError
from tests.support import stac
from tests.support.pictures import colours, decode, refusal, render, render_layer
from tests.support.scenes import BLUE, RED, flat, placed, tile_at, write_scene

ONE_ZOOM = {"zoom": [10, 10], "bands": [1, 2, 3]}
WHITE, CLOUD, CLEAR = (255, 255, 255), 9, 4


def cloudy(colour):
    """A scene with a fourth band of classes, and a white cloud in rows and columns 40 to 59."""
    pixels = flat((*colour, CLEAR))
    pixels[40:60, 40:60] = (*WHITE, CLOUD)
    return pixels


def write_classified(path, pixels, transform=None):
    write_scene(path, pixels, transform, photometric="rgb", alpha="unspecified")


@pytest.mark.parametrize(
    ("rule", "margin"),
    [
        ({"drop": [CLOUD]}, 0),
        ({"keep": CLEAR}, 0),
        ({"bits": [0, 5]}, 0),
        ({"bits": 3, "grow": 3}, 3),
    ],
)
def test_the_next_scene_shows_through_exactly_where_the_mask_applies(tmp_path, rule, margin):
    write_classified(tmp_path / "a.tif", flat((*BLUE, CLEAR)))
    write_classified(tmp_path / "b.tif", cloudy(RED))
    expected = flat(RED)
    expected[40 - margin : 60 + margin, 40 - margin : 60 + margin] = BLUE
    picture = render(tmp_path, mask={"band": 4, **rule}, **ONE_ZOOM)[tile_at()]
    assert np.array_equal(picture[:100, :100, :3], expected)


@pytest.mark.parametrize("composite", ["top", "median", "max"])
@pytest.mark.parametrize("resampling", ["nearest", "bilinear", "cubic"])
@pytest.mark.parametrize("scale", [2.3, 0.3])
def test_a_masked_pixel_lends_no_colour(tmp_path, composite, resampling, scale):
    write_classified(tmp_path / "a.tif", cloudy(RED), placed(3.3, 7.6, scale))
    settings = {"composite": composite, "resampling": resampling, **ONE_ZOOM, "zoom": [8, 10]}
    tiles = render(tmp_path, mask={"band": 4, "drop": [CLOUD]}, **settings)
    assert set().union(*map(colours, tiles.values())) == {RED}
    assert tiles[tile_at()][int(7.6 + 50 * scale), int(3.3 + 50 * scale), 3] == 0


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ({"band": 7, "drop": [1]}, "band 7"),
        ({"band": "SCL", "drop": [1]}, "SCL"),
        ({"asset": "scl", "drop": [1]}, "asset"),
    ],
)
def test_a_mask_that_the_scene_lacks_is_named(tmp_path, mask, message):
    write_classified(tmp_path / "a.tif", cloudy(RED))
    assert message in refusal(tmp_path, mask=mask, **ONE_ZOOM)


def deliver_item(folder, name, planes, **properties):
    """Write one file for each asset, all of which cover 120 pixels of the grid."""
    for key, plane in planes.items():
        transform = placed(scale=120 / len(plane))
        write_scene(folder / f"{name}_{key}.tif", plane[..., None].astype(np.uint8), transform)
    assets = {key: {"href": f"./{name}_{key}.tif"} for key in planes}
    stac.write(
        folder, {f"{name}.json": stac.item(name, properties=properties) | {"assets": assets}}
    )
    links = [stac.link("item", f"./{path.name}") for path in sorted(folder.glob("?.json"))]
    stac.write(folder, {"catalog.json": stac.catalog(*links)})


def first_tile(folder, **settings):
    layer = stac.layer_of(folder, "catalog.json", zoom=[10, 10], **settings)
    return decode(render_layer(layer)[tile_at()])[:120, :120]


def test_a_coarse_band_is_interpolated_and_a_coarse_mask_is_not(tmp_path):
    classes = np.full((30, 30), 2)
    classes[10:20] = 8  # Interpolation would make up the class 5 along these rows.
    classes[25:] = 5
    ramp = np.tile(4 * np.arange(60), (60, 1))
    planes = {"blue": ramp, "red": np.full((120, 120), 200), "green": ramp.T, "scl": classes}
    deliver_item(tmp_path, "a", planes)
    mask = {"asset": "scl", "drop": [5], "grow": 1}
    picture = first_tile(tmp_path, asset=["red", "green", "blue"], mask=mask)
    assert np.array_equal(picture[..., 3].any(axis=1), np.arange(120) < 96)
    assert picture[50, 1:119, 2].tolist() == list(range(1, 237, 2))


def test_the_clearest_item_is_on_top(tmp_path):
    for name, cover in {"a": 30, "b": 2.5, "c": 60}.items():
        planes = {"grey": np.full((120, 120), int(2 * cover))}
        deliver_item(tmp_path, name, planes, **{"eo:cloud_cover": cover})
    assert colours(first_tile(tmp_path, order="clearest")) == {(5, 5, 5)}


def test_an_expression_names_assets_and_a_wrong_name_gets_the_right_ones(tmp_path):
    planes = {"red": np.full((120, 120), 50), "nir": np.full((60, 60), 150)}
    deliver_item(tmp_path, "a", planes)
    style = {"kind": "ramp", "stops": [[0, "black"], [2.5, "white"]]}
    picture = first_tile(tmp_path, expression="(nir - red) / (nir + red)", style=style)
    assert colours(picture) == {(51, 51, 51)}
    with pytest.raises(GeoAssetsError, match=r"(?s)swir.*(nir, red|red, nir)"):
        first_tile(tmp_path, expression="swir - red", style=style)
