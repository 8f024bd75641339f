"""What an item declares about its bands is listed, stored and hashed."""

import hashlib
import json
import math
import pickle

import pytest

from geo_assets.core.errors import SourceError
from geo_assets.core.locations import S3Access
from geo_assets.sources.digests import digest_of
from geo_assets.sources.files import DeclaredBand, SceneFiles
from tests.support.stac import item, listed, write


@pytest.fixture
def scene(tmp_path):
    write(tmp_path, {"a.tif": b"pixels"})

    def list_one(asset, properties=None):
        write(tmp_path, {"item.json": item("a", properties=properties, **asset)})
        return listed(tmp_path, "item.json")[0]

    return list_one


@pytest.mark.parametrize(
    ("asset", "properties", "expected"),
    [
        ({"raster:bands": [{"data_type": "uint8"}], "bands": [{"name": "red"}]}, {}, []),
        (
            {"raster:bands": [{"nodata": 0, "scale": 2, "offset": -1, "unit": "m"}, {}]},
            {},
            [(0, 2, -1, "m"), ()],
        ),
        (
            {"bands": [{"raster:scale": 3}, {"nodata": "-inf"}], "raster:scale": 2},
            {"nodata": 9, "raster:scale": 7, "unit": "K"},
            [(9, 3, None, "K"), (-math.inf, 2, None, "K")],
        ),
        ({"raster:offset": 5}, {"nodata": "nan"}, [(math.nan, None, 5)]),
        ({}, {"bands": [{"nodata": 1}, {"nodata": 2}]}, [(1,), (2,)]),
        ({"bands": [{"name": "red"}]}, {"bands": [{"nodata": 1}, {"nodata": 2}]}, []),
        (
            {"raster:bands": [{"scale": 0.0001, "offset": -0.1}]},
            {"earthsearch:boa_offset_applied": True},
            [(None, 0.0001)],
        ),
    ],
)
def test_bands_inherit_from_the_asset_and_the_item(scene, asset, properties, expected):
    bands = scene(asset, properties).rasters[0].bands
    assert bands == tuple(DeclaredBand(*values) for values in expected)


@pytest.mark.parametrize(
    "asset",
    [
        {"nodata": "none"},
        {"raster:scale": "nan"},
        {"raster:offset": 10**400},
        {"raster:bands": [{"scale": True}]},
        {"raster:bands": {"scale": 1}},
        {"unit": "m\0"},
    ],
)
def test_a_value_of_the_wrong_type_is_refused_by_item_and_asset(scene, asset):
    with pytest.raises(SourceError, match="Asset 'data' of item a has"):
        scene(asset)


def test_a_declaration_survives_storage(scene):
    files = scene({"raster:bands": [{"nodata": "nan", "scale": 1e-4}, {"nodata": -3.4e38}]})
    stored = json.loads(json.dumps(files.to_json(), allow_nan=False))
    assert SceneFiles.from_json("a", stored) == files == pickle.loads(pickle.dumps(files))
    assert math.isnan(SceneFiles.from_json("a", stored).rasters[0].bands[0].nodata)


def test_only_a_declaration_changes_the_digest_and_the_stored_row(scene, tmp_path):
    plain, one, other = scene({}), scene({"nodata": 0}), scene({"nodata": 1})
    version = plain.rasters[0].version
    assert plain.to_json()["rasters"] == [[str(tmp_path / "a.tif"), version, 6, None]]
    assert plain.signature == version
    assert digest_of(plain, S3Access()) == hashlib.sha256(b"pixels").digest()
    assert len({digest_of(files, S3Access()) for files in (plain, one, other)}) == 3
    assert len({files.signature for files in (plain, one, other)}) == 3
