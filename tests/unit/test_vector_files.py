"""What is read from a vector file depends only on the features that it holds."""

import gc
import struct
import weakref
import zipfile

import pyogrio.raw
import pytest
import shapely

from geo_assets.sources.vector_files.ogr import open_layer
from tests.support.features import cutline_area, read, values, write_column, write_geojson

NAMES = ["a", "b", "c"]
SQUARES = [shapely.box(0, 0, 1, 1), shapely.box(2, 0, 4, 2), shapely.box(5, 0, 9, 4)]
AREAS = [1, 4, 16]


def write_squares(path):
    return write_column(path, NAMES, shapely.to_wkb(SQUARES))


@pytest.mark.parametrize("prefix", ["./", "./data/", "data/./", "../"])
@pytest.mark.parametrize("suffix", [".geojson", ".shp", ".gpkg"])
def test_a_zip_member_with_a_relative_path_is_not_hidden(tmp_path, prefix, suffix):
    write_squares(tmp_path / f"a{suffix}")
    with zipfile.ZipFile(archive := tmp_path / "delivery.zip", "w") as zipped:
        for part in tmp_path.glob("a.*"):
            zipped.writestr(prefix + part.name, part.read_bytes())
        for hidden in (f"._a{suffix}", f".old/a{suffix}"):
            zipped.writestr(prefix + hidden, "junk")
    assert values(archive, "v") == {"a", "b", "c"}
    assert cutline_area(archive) == pytest.approx(sum(AREAS))


@pytest.mark.parametrize("deleted", [[0], [1], [2], [0, 2]])
def test_a_cutline_leaves_out_a_record_that_is_flagged_as_deleted(tmp_path, deleted):
    path = write_squares(tmp_path / "a.shp")
    assert cutline_area(path) == pytest.approx(sum(AREAS))

    # Only the .dbf changes, so this also shows that the cached cutline is not reused.
    table = bytearray(path.with_suffix(".dbf").read_bytes())
    start, width = struct.unpack_from("<HH", table, 8)
    for row in deleted:
        table[start + row * width] = ord("*")
    path.with_suffix(".dbf").write_bytes(table)

    assert cutline_area(path) == pytest.approx(sum(AREAS) - sum(AREAS[row] for row in deleted))


def test_the_users_shape_encoding_does_not_change_a_shapefiles_text(tmp_path, monkeypatch):
    path = write_column(tmp_path / "a.shp", ["Zürich"], encoding="CP1252")
    monkeypatch.setenv("SHAPE_ENCODING", "CP1251")

    assert values(path, "v") == {"Zürich"}
    # The user's own calls of GDAL still obey the variable.
    assert pyogrio.raw.read(path)[3][0].tolist() == ["Zürich".encode("cp1252").decode("cp1251")]


def test_the_users_size_limit_does_not_refuse_a_geojson_file_or_cutline(tmp_path, monkeypatch):
    square = shapely.segmentize(shapely.box(0, 0, 2, 2), 0.001)
    path = write_geojson(tmp_path / "a.geojson", [(square, {"v": "a"})])
    monkeypatch.setenv("OGR_GEOJSON_MAX_OBJ_SIZE", "0.001")

    assert list(read(path, key="v")[0]) == ["a"]
    assert cutline_area(path) == pytest.approx(4)
    with pytest.raises(pyogrio.errors.DataSourceError):
        pyogrio.raw.read(path)


def test_what_was_read_is_freed_as_soon_as_it_is_dropped(tmp_path):
    layer = open_layer(write_squares(tmp_path / "a.shp"))
    gc.disable()  # The command collects garbage too rarely to be relied on.
    try:
        shapes = weakref.ref(layer.read()[2])
        assert shapes() is None
    finally:
        gc.enable()
