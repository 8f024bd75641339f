"""An archive's header and metadata name the zooms of the tiles that it holds."""

import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
import shapely
from pmtiles.reader import MemorySource, Reader

from geo_assets.core.grid import Tile
from geo_assets.core.keys import Recipe
from geo_assets.ledger.tile_store import TileRef
from geo_assets.publish.archives.mbtiles import write_mbtiles
from geo_assets.publish.archives.pmtiles import write_pmtiles
from tests.support.features import in_degrees, write_geojson
from tests.support.scenes import flat

LAYER_METADATA = {
    "format": "mvt",
    "minzoom": 0,
    "maxzoom": 9,
    "bounds": [1, 2, 3, 4],
    "vector_layers": [{"id": "a", "fields": {}, "minzoom": 0, "maxzoom": 9}],
}


def contents_at(zooms):
    return SimpleNamespace(
        release=SimpleNamespace(recipe=Recipe()),
        tiles=lambda: [TileRef(Tile(zoom, 0, 0), b"key", "mvt", b"digest", 4) for zoom in zooms],
        read=lambda refs, count: (b"tile" for _ in refs),
    )


@pytest.mark.parametrize(
    ("zooms", "center", "expected"),
    [([3, 4, 6], 1, (3, 6, 3)), ([3, 4, 6], 8, (3, 6, 6)), ([], 8, (0, 9, 8))],
)
def test_the_zooms_are_those_of_the_tiles(tmp_path, zooms, center, expected):
    metadata = {**LAYER_METADATA, "center": [2, 3, center]}
    write_pmtiles(tmp_path / "a.pmtiles", contents_at(zooms), metadata)
    reader = Reader(MemorySource((tmp_path / "a.pmtiles").read_bytes()))
    header, described = reader.header(), reader.metadata()
    assert (header["min_zoom"], header["max_zoom"], header["center_zoom"]) == expected
    assert (described["minzoom"], described["maxzoom"], described["center"][2]) == expected

    (path := tmp_path / "other/a.mbtiles").parent.mkdir()
    write_mbtiles(path, contents_at(zooms), metadata)
    with closing(sqlite3.connect(path)) as archive:
        table = dict(archive.execute("SELECT name, value FROM metadata"))
    assert (int(table["minzoom"]), int(table["maxzoom"]), int(table["center"][-1])) == expected
    for (layer,) in (described["vector_layers"], json.loads(table["json"])["vector_layers"]):
        assert (layer["minzoom"], layer["maxzoom"]) == expected[:2]


@pytest.mark.long
@pytest.mark.parametrize("tiles", [0, 1])
def test_a_layer_with_no_tile_or_one_point_has_an_archive_with_bounds(site, tiles):
    if tiles:
        write_geojson(site.scenes / "a.geojson", [(in_degrees(shapely.Point(100, 100)), {})])
    else:
        site.deliver("a.tif", flat((0, 0, 0)), 20, 20, nodata=0)
    site.configure(publish=["out", "a.pmtiles", "a.mbtiles"], zoom=[10, 10], block_zoom=10)
    site.build()
    header = Reader(MemorySource((site.folder / "a.pmtiles").read_bytes())).header()
    assert header["addressed_tiles_count"] == tiles
    assert header["min_lon_e7"] < header["max_lon_e7"]
    assert header["min_lat_e7"] < header["max_lat_e7"]
    assert site.status().behind is None
