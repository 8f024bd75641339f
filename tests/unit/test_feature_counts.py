"""A wrong count in a header loses no feature, and a file that is cut short is refused."""

import sqlite3
import struct
from contextlib import closing

import pytest
import shapely

from geo_assets.core.errors import SourceError
from tests.support.features import cutline_area, refusal, values, write_column

NAMES = ["a", "b", "c"]
SQUARES = shapely.to_wkb([shapely.box(2 * n, 0, 2 * n + 1, 1) for n in range(3)])
UNINDEXED = {"layer_options": {"SPATIAL_INDEX": "NO"}}


def overwrite(path, position, data):
    content = bytearray(path.read_bytes())
    content[position : position + len(data)] = data
    path.write_bytes(content)


def cut(path, count):
    path.write_bytes(path.read_bytes()[:-count])


def miscounted(folder, suffix, count, **options):
    """Write three squares, and put another count in the header of the part with that suffix."""
    part = folder / f"a{suffix}"
    path = part.with_suffix(".shp") if suffix in (".dbf", ".shx") else part
    write_column(path, NAMES, SQUARES, **options)
    if suffix == ".gpkg":
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE gpkg_ogr_contents SET feature_count = ?", [count])
    elif suffix == ".fgb":
        overwrite(path, path.read_bytes().index(struct.pack("<Q", 3)), struct.pack("<Q", count))
    elif suffix == ".dbf":
        overwrite(part, 4, struct.pack("<I", count))
    else:
        overwrite(part, 24, struct.pack(">I", 50 + count * (4 if suffix == ".shx" else 68)))
    return path


@pytest.mark.parametrize("count", [0, 2, 4, 1_000_000])
@pytest.mark.parametrize("suffix", [".gpkg", ".fgb", ".dbf", ".shx", ".shp"])
def test_every_feature_is_read_whatever_the_header_counts(tmp_path, suffix, count):
    path = miscounted(tmp_path, suffix, count, **(UNINDEXED if suffix == ".fgb" else {}))
    delivered = path.read_bytes()
    assert values(path, "v") == {"a", "b", "c"}
    assert cutline_area(path) == pytest.approx(3)
    assert path.read_bytes() == delivered


@pytest.mark.parametrize("count", [0, 2, 5])
def test_a_flatgeobuf_whose_index_cannot_be_located_is_refused(tmp_path, count):
    assert "cut short" in refusal(miscounted(tmp_path, ".fgb", count))


@pytest.mark.parametrize("count", [0, 2, 3, 4])
@pytest.mark.parametrize("suffix", [".gpkg", ".fgb", ".dbf", ".shx", ".shp"])
def test_a_wrong_count_does_not_hide_that_a_file_is_cut_short(tmp_path, suffix, count):
    path = miscounted(tmp_path, suffix, count, **(UNINDEXED if suffix == ".fgb" else {}))
    cut(tmp_path / "a.shp" if suffix in (".dbf", ".shx") else path, 20)
    assert "cut short" in refusal(path)
    with pytest.raises(SourceError, match="cut short"):
        cutline_area(path)


def test_a_table_and_an_index_that_both_lack_the_last_record_are_refused(tmp_path):
    path = write_column(tmp_path / "a.shp", NAMES)
    cut(path.with_suffix(".shx"), 8)
    cut(path.with_suffix(".dbf"), 82)
    assert "cut short" in refusal(path)


def test_a_table_from_another_delivery_is_refused(tmp_path):
    path = write_column(tmp_path / "a.shp", NAMES)
    for names in (NAMES[:2], [*NAMES, "d"]):
        other = write_column(tmp_path / "b.shp", names)
        other.with_suffix(".dbf").replace(path.with_suffix(".dbf"))
        assert "different deliveries" in refusal(path)


def test_a_geopackage_with_a_damaged_page_is_refused(tmp_path):
    path = write_column(tmp_path / "a.gpkg", [f"name {n:0200}" for n in range(100)])
    page = path.read_bytes().rindex(f"name {50:0200}".encode()) // 4096
    overwrite(path, page * 4096, bytes(4096))
    assert f"{path} " in refusal(path)


@pytest.mark.parametrize("deleted", [[0], [1], [2], [0, 2]])
def test_a_record_that_is_flagged_as_deleted_is_left_out(tmp_path, deleted):
    path = write_column(tmp_path / "a.shp", NAMES)
    start, width = struct.unpack_from("<HH", path.with_suffix(".dbf").read_bytes(), 8)
    for row in deleted:
        overwrite(path.with_suffix(".dbf"), start + row * width, b"*")
    assert values(path, "v") == {name for row, name in enumerate(NAMES) if row not in deleted}
