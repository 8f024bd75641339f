"""A choice may be spelled in any usual way, and a suggestion is made only when one is close."""

import pytest

from geo_assets.core.errors import ProjectError
from geo_assets.project.reading import parse_project


def layer(folder, text):
    document = f'[layers.ortho]\nsource = "scenes"\n{text}'
    return parse_project(document, folder / "geo-assets.toml").layers["ortho"]


@pytest.mark.parametrize(
    ("template", "canonical", "others"),
    [
        ('format = "%s"', "png", ["PNG", ".png", "image/png"]),
        ('format = "%s"', "jpeg", ["jpg", "JPG", "Jpeg"]),
        ('format = "%s"', "mvt", ["MVT", "pbf"]),
        ('resampling = "%s"', "nearest", ["NEAREST", "near", "nearest-neighbour"]),
        ('resampling = "%s"', "cubic", ["Bicubic"]),
        ('order = "%s"', "newest", ["Newest"]),
        ('style = "%s"', "hillshade", ["Hillshade", "hill_shade"]),
        ('style = { kind = "%s", gamma = 2 }', "rgb", ["RGB"]),
        ('style = { kind = "Ramp", ramp = "%s" }', "grey", ["Gray", "greyscale"]),
        ('style = { kind = "HILLSHADE", ramp = "%s" }', "viridis", ["Viridis"]),
        ('style = { kind = "terrain", encoding = "%s" }', "mapbox", ["Mapbox", "Terrain-RGB"]),
        ('style = { kind = "terrain", encoding = "%s" }', "terrarium", ["Terrarium"]),
        ('grid = "%s"', "WebMercatorQuad", ["webmercatorquad", "EPSG:3857"]),
        ('grid = "%s"', "NZTM2000Quad", ["nztm2000quad"]),
        ('nodata = "%s"', "none", ["None", "NONE"]),
        ("tile_size = %s", "512", ['"512"']),
    ],
)
def test_another_spelling_gives_the_same_settings_and_recipe(tmp_path, template, canonical, others):
    expected = layer(tmp_path, template % canonical)
    assert canonical in repr(expected.settings)
    for other in others:
        found = layer(tmp_path, template % other)
        assert found.settings == expected.settings
        assert found.resolve().recipe == expected.resolve().recipe


def test_names_and_paths_keep_their_case(tmp_path):
    settings = layer(tmp_path, 'key = "PNG"\nversion = "None"\ngrid = "Grids/A.JSON"').settings
    assert (settings.key, settings.version, settings.grid) == ("PNG", "None", "Grids/A.JSON")


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ('Format = "png"', "The nearest is format."),
        ('[s3]\nregion = "eu-west-1"', "The nearest is region_name."),
        ('[layers.ortho.s3]\nendpoint = "a"', "The nearest is endpoint_url."),
        ('resampling = "lanczos"', "'lanczos': the choices are nearest, bilinear, cubic"),
        ('style = "watercolour"', "'watercolour': the choices are rgb, ramp, "),
        ("colour = 1", "layers.ortho.colour is not a known key. The keys are acquired, "),
        ("[s3]\nbucket = 1", "s3.bucket is not a known key. The keys are "),
    ],
)
def test_only_a_close_word_is_suggested(tmp_path, text, ending):
    with pytest.raises(ProjectError) as caught:
        layer(tmp_path, text)
    assert ending in str(caught.value)
