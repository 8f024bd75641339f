"""What `init` makes of each kind of data."""

import numpy as np
import pytest
import rasterio

from geo_assets.core.errors import SourceError
from geo_assets.operations.init import init
from tests.support import stac
from tests.support.pictures import render, stitch
from tests.support.scenes import RED, flat, public_data, texture, tile_at, write_scene


def chosen(source, tmp_path):
    """The settings, as the project file has them; and its text."""
    new = init(source, path=tmp_path / "geo-assets.toml")
    return new.project.layers[new.name].settings, new.project.path.read_text()


def top_picture(folder, settings):
    tiles = render(folder, **settings.model_dump(exclude_unset=True, exclude={"source"}))
    return stitch(tiles, max(tiles).z)[0]


@pytest.mark.parametrize(
    ("name", "kind", "resampling"),
    [
        ("aerial_jpeg_ycbcr", "rgb", "bilinear"),
        ("drone_rgba", "rgb", "bilinear"),
        ("dem_luxembourg_int16", "hillshade", "cubic"),
        ("dem_new_zealand", "hillshade", "cubic"),
        ("nlcd_zion", "classes", "nearest"),
        ("sea_ice_south_polar", "ramp", "bilinear"),
    ],
)
def test_the_style_suits_the_data_and_every_choice_has_a_comment(tmp_path, name, kind, resampling):
    settings, text = chosen(public_data(name), tmp_path)
    assert (settings.style.kind, settings.resampling, settings.bands) == (kind, resampling, None)
    bare = [line.split()[0] for line in text.splitlines() if " = " in line and "  # " not in line]
    assert bare == ["source", "publish"]


@pytest.mark.parametrize("name", ["quebec_overlap", "sentinel2_jp2"])
def test_16_bit_imagery_gets_one_stretch_and_is_neither_black_nor_white(tmp_path, name):
    settings, _ = chosen(public_data(name), tmp_path)
    assert len(settings.style.stretch) == 1
    picture = top_picture(public_data(name), settings)[..., :3]
    lit = picture[picture.any(axis=2)]
    assert 40 < lit.mean() < 200
    assert lit.std() > 25


def test_a_fourth_band_of_near_infrared_gives_an_opaque_picture(tmp_path):
    settings, text = chosen(public_data("naip_rgbn"), tmp_path)
    assert "bands = [1, 2, 3]  # " in text
    assert set(np.unique(top_picture(public_data("naip_rgbn"), settings)[..., 3])) == {0, 255}


@pytest.mark.parametrize("grain", [1, 40])
def test_near_infrared_is_not_taken_for_alpha_though_it_is_tagged_so(tmp_path, grain):
    pixels = np.dstack([flat(RED), texture(1, grain=grain)[..., 0]])
    write_scene(tmp_path / "in/a.tif", pixels, alpha="yes", photometric="rgb")
    assert chosen(tmp_path / "in", tmp_path)[0].bands == [1, 2, 3]
    assert (render(tmp_path / "in")[tile_at()][:100, :100] == (*RED, 255)).all()


def test_a_mask_in_an_untagged_fourth_band_is_taken_for_alpha(tmp_path):
    pixels = np.dstack([flat(RED), 255 * np.tri(100, dtype=np.uint8)])
    write_scene(tmp_path / "in/a.tif", pixels, photometric="minisblack")
    assert chosen(tmp_path / "in", tmp_path)[0].bands == [1, 2, 3, 4]


def test_16_bit_alpha_is_alpha(tmp_path):
    alpha = np.repeat(np.array([[65535, 65535, 32896, 0]], np.uint16), 9, axis=0)
    pixels = np.dstack([flat(RED, 4, 9), alpha])
    write_scene(tmp_path / "a.tif", pixels, alpha="yes", photometric="rgb")
    assert render(tmp_path, zoom=[10, 10])[tile_at()][0, :4, 3].tolist() == [255, 255, 128, 0]


@pytest.mark.parametrize(
    "names", [["Coastal", "Blue", "Green", "Red", "Red edge"], ["B1", "B02", "B03", "B04", "B8A"]]
)
def test_bands_are_found_by_their_descriptions(tmp_path, names):
    path = write_scene(tmp_path / "in/a.tif", flat((1, 2, 3, 4, 5)).astype(np.uint16))
    with rasterio.open(path, "r+") as scene:
        scene.descriptions = names
    assert chosen(tmp_path / "in", tmp_path)[0].bands == [4, 3, 2]


def test_one_variable_is_chosen_and_the_others_are_listed(tmp_path):
    _, text = chosen(public_data("oisst_0_360"), tmp_path)
    assert 'variable = "sst"  # the others are anom, err, ice' in text


def test_a_few_values_in_patches_become_a_table_of_classes(tmp_path):
    cover = np.repeat(np.array([11, 21, 42, 95], np.uint8), 2500).reshape(100, 100, 1)
    write_scene(tmp_path / "in/a.tif", cover)
    table = chosen(tmp_path / "in", tmp_path)[0].style.table
    assert list(table) == ["11", "21", "42", "95"]
    assert len(set(table.values())) == 4


def test_a_usual_nodata_value_that_is_not_declared_is_noticed(tmp_path):
    heights = texture(1)[..., :1].astype(np.float32)
    heights[:30] = -9999
    write_scene(tmp_path / "dem/a.tif", heights)
    settings, _ = chosen(tmp_path / "dem", tmp_path)
    assert settings.nodata == -9999
    assert settings.style.range[0] >= 0


def test_a_refusal_offers_what_was_chosen_as_a_start(tmp_path):
    with pytest.raises(SourceError, match=r'(?s)set crs = .*style = \{ kind = "hillshade"'):
        chosen(public_data("dem_ascii_no_crs"), tmp_path)
    assert not (tmp_path / "geo-assets.toml").exists()


def test_heights_in_feet_get_a_range_in_the_metres_that_they_are_drawn_in(tmp_path):
    feet = np.linspace(1000, 2000, 10_000, dtype=np.float32).reshape(100, 100, 1)
    with rasterio.open(write_scene(tmp_path / "in/a.tif", feet), "r+") as scene:
        scene.units = ["ft"]
    assert chosen(tmp_path / "in", tmp_path)[0].style.range == [304, 610]


def test_a_unit_and_a_description_in_latin_1_do_no_harm(tmp_path):
    path = write_scene(tmp_path / "in/a.tif", texture(1)[..., :1].astype(np.float32))
    with rasterio.open(path, "r+") as scene:
        scene.units, scene.descriptions = ["#C"], ["Temp#rature"]
    path.write_bytes(path.read_bytes().replace(b">#C<", b">\xb0C<").replace(b"p#ra", b"p\xe9ra"))
    settings, _ = chosen(tmp_path / "in", tmp_path)
    assert settings.style.kind == "ramp"
    assert top_picture(tmp_path / "in", settings)[50, 50, 3] == 255


@pytest.mark.parametrize(("bands", "alpha"), [([3, 2, 1], 128), ([2], 128), ([1, 2, 3], 255)])
def test_choosing_bands_keeps_translucency_unless_that_is_all_it_could_mean(tmp_path, bands, alpha):
    write_scene(tmp_path / "a.tif", flat((*RED, 128)), alpha="yes", photometric="rgb")
    assert render(tmp_path, zoom=[10, 10], bands=bands)[tile_at()][50, 50, 3] == alpha


def test_a_mask_of_0_and_1_is_not_drawn_black(tmp_path):
    write_scene(tmp_path / "in/a.tif", np.tri(100, dtype=np.uint8)[..., None])
    assert chosen(tmp_path / "in", tmp_path)[0].style.table.keys() == {"0", "1"}


@pytest.mark.parametrize(
    ("name", "rule"),
    [("sentinel2_exeter", {"drop": [3, 8, 9, 10], "grow": 2}), ("hls_exeter", {"bits": [1, 2, 3]})],
)
def test_a_known_quality_band_becomes_the_mask(tmp_path, name, rule):
    settings, _ = chosen(public_data(name), tmp_path)
    assert settings.mask.model_dump(exclude_defaults=True) == {"band": 5, **rule}


def test_an_item_of_landsat_gets_its_colours_and_its_mask(tmp_path):
    assets = {
        key: {"href": f"./{key}.tif"} for key in ("blue", "green", "red", "nir08", "qa_pixel")
    }
    for seed, key in enumerate(assets):
        write_scene(tmp_path / f"stac/{key}.tif", texture(seed)[..., :1].astype(np.uint16) * 32)
    stac.write(tmp_path, {"stac/item.json": stac.item("a") | {"assets": assets}})
    settings, _ = chosen(tmp_path / "stac/item.json", tmp_path)
    assert settings.asset == ["red", "green", "blue"]
    assert (settings.mask.asset, settings.mask.bits) == ("qa_pixel", [1, 2, 3, 4])
