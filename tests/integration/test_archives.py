"""PMTiles by its own library, and MBTiles by SQLite and GDAL."""

import hashlib
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import rasterio
from pmtiles.reader import MemorySource, Reader, all_tiles
from pmtiles.tile import TileType

import geo_assets
from geo_assets.core.errors import StoreError
from geo_assets.publish.archives import pmtiles
from tests.support.scenes import BLUE, RED, flat, lonlat, placed, texture, tile_at
from tests.support.site import garble

CREDIT = "© Ämter, 'Söhne' & <Töchter>"


@pytest.fixture
def built(site):
    """Many of its tiles are alike."""
    site.deliver("a.tif", flat(RED, 1500, 900), 20, 20)
    site.deliver("b.tif", texture(1, 300, 200), 100, 60)
    site.configure(publish=["out", "a.pmtiles", "in/a.mbtiles"], attribution=CREDIT)
    site.build()
    return site


def in_pmtiles(path):
    source = MemorySource(path.read_bytes())
    listed = dict(all_tiles(source))
    assert all(Reader(source).get(*tile) == data for tile, data in listed.items())
    return {"{}/{}/{}.png".format(*tile): data for tile, data in listed.items()}


def in_mbtiles(path):
    with closing(sqlite3.connect(path)) as archive:
        rows = archive.execute("SELECT zoom_level, tile_column, tile_row, tile_data FROM tiles")
        return {f"{z}/{x}/{2**z - 1 - row}.png": data for z, x, row, data in rows}


def test_a_pmtiles_archive_has_the_folders_bytes_once_each_and_its_metadata(built):
    files, reader = built.files(), Reader(MemorySource((built.folder / "a.pmtiles").read_bytes()))
    header = reader.header()
    assert in_pmtiles(built.folder / "a.pmtiles") == files
    assert header["tile_contents_count"] == len({*files.values()}) < len(files)
    assert header["addressed_tiles_count"] == len(files)
    assert header["tile_data_length"] == sum(map(len, {*files.values()}))
    assert (header["clustered"], header["tile_type"]) == (True, TileType.PNG)
    assert (header["min_zoom"], header["max_zoom"]) == (4, 10)
    bounds = [header[f"{side}_e7"] / 1e7 for side in ("min_lon", "min_lat", "max_lon", "max_lat")]
    assert bounds == pytest.approx([*lonlat(20, 920), *lonlat(1520, 20)], abs=1e-5)
    assert (reader.metadata()["name"], reader.metadata()["attribution"]) == ("map", CREDIT)


def test_a_large_pmtiles_archive_has_leaves(built, monkeypatch):
    monkeypatch.setattr(pmtiles, "_ROOT_ENTRIES", 5)
    monkeypatch.setattr(pmtiles, "_LEAF_ENTRIES", 4)
    geo_assets.export(built.project, "map", path := built.folder / "b.pmtiles")
    assert Reader(MemorySource(path.read_bytes())).header()["leaf_directory_length"] > 0
    assert in_pmtiles(path) == built.files()


def test_gdal_reads_an_mbtiles_archive_in_the_right_place(built):
    assert in_mbtiles(built.folder / "in/a.mbtiles") == built.files()
    with rasterio.open(built.folder / "in/a.mbtiles") as archive:
        row, column = archive.index(*placed(100, 60) @ (0.5, 0.5))
        found = archive.read([1, 2, 3], window=((row, row + 200), (column, column + 300)))
        assert archive.tags()["attribution"] == CREDIT
    assert np.array_equal(found.transpose(1, 2, 0), texture(1, 300, 200))


def test_an_archive_is_replaced_in_one_step_and_equals_that_of_a_clean_build(built, server):
    path, first = built.folder / "a.pmtiles", built.files()
    with path.open("rb") as reading:
        built.deliver("b.tif", flat(BLUE), 1600, 20)
        built.build()
        (built.folder / "old.pmtiles").write_bytes(reading.read())
    assert in_pmtiles(built.folder / "old.pmtiles") == first != built.files()
    assert in_pmtiles(path) == in_mbtiles(built.folder / "in/a.mbtiles") == built.files()
    assert [one.name for one in (built.folder / "in").iterdir()] == ["a.mbtiles"]

    incremental = path.read_bytes()
    built.configure(publish=[str(path.with_name("clean.pmtiles"))])
    built.clean_build(server)
    assert path.with_name("clean.pmtiles").read_bytes() == incremental


def test_an_archive_is_a_dataset_made_from_the_scenes(built):
    digest = hashlib.sha256((built.folder / "a.pmtiles").read_bytes()).hexdigest()
    derived = {one["label"]: one for one in built.ask_json("impact", "b.tif")["datasets"]}
    assert derived.keys() == {"a.pmtiles", "a.mbtiles"}
    assert derived["a.pmtiles"]["sha256"] == digest
    built.ask("audit")


def test_a_lost_archive_is_written_again_and_a_damaged_one_is_found(built):
    (built.folder / "in/a.mbtiles").unlink()
    assert built.build().built == 0
    garble(built.folder / "a.pmtiles")
    assert built.verify(deep=True, repair=True).repaired == {"wrong file": 1}
    assert in_pmtiles(built.folder / "a.pmtiles") == in_mbtiles(built.folder / "in/a.mbtiles")


def test_a_damaged_tile_leaves_the_last_archive_standing(built):
    before = (built.folder / "a.pmtiles").read_bytes()
    built.garble_object(tile_at())
    built.configure(attribution="another")
    with pytest.raises(StoreError, match="is damaged"):
        built.build()
    assert (built.folder / "a.pmtiles").read_bytes() == before


def test_any_kept_release_is_exported_and_what_is_in_the_way_is_kept(built):
    first, path = built.files(), built.folder / "b.mbtiles"
    built.deliver("b.tif", flat(BLUE), 1600, 20)
    built.build()
    path.write_bytes(b"theirs")
    answer = built.ask_json("export", "map", path, "--release", 1)
    assert (answer["release"], answer["tiles"], in_mbtiles(path)) == (1, len(first), first)
    assert [one.read_bytes() for one in built.folder.glob(".geo-assets/**/b.mbtiles")] == [
        b"theirs"
    ]

    built.target = built.folder / "copy"
    for release in (2, 1):
        built.ask("export", "map", built.target, "--release", release)
    assert built.files() == first
    built.configure(url="https://tiles.example.org/live")
    built.ask("export", "map", built.target)
    assert "example.org" not in (built.target / "tiles.json").read_text()
    assert "must be a folder" in built.ask("export", "map", built.folder / "a.gpkg", status=2)
    built.ask("gc", "--keep", 1)
    assert "has expired" in built.ask("export", "map", path, "--release", 1, status=1)
    assert "publish" in built.ask("export", "map", built.folder / "out", status=2)
