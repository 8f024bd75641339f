"""CSV, GeoParquet, File Geodatabase, GML and KML give the features that GeoJSON gives."""

import json
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from pyproj import CRS, Transformer

from tests.support.features import convert, read, refusal, shapes, values, write_geojson
from tests.support.tables import write_csv, write_parquet

PLACES = [
    (shapely.Point(15.25, 48.5), {"code": "007", "name": "Müller; Söhne", "area": 1234.5}),
    (shapely.Point(15.5, 48.75), {"code": "120", "name": 'the "Crown", inn', "area": 2}),
]
CLEAN = "lon,lat,code,name,area\n15.25,48.5,007,Müller; Söhne,1234.5\n"
CLEAN += '15.5,48.75,120,"the ""Crown"", inn",2\n'
GERMAN = 'lon;lat;code;name;area\r\n15,25;48,5;007;"Müller; Söhne";1.234,5\r\n'
GERMAN += '15,5;48,75;120;"the ""Crown"", inn";2\r\n'


@pytest.fixture
def places(tmp_path):
    return write_geojson(tmp_path / "places.geojson", PLACES)


def saved(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "table.csv").write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        "\ufeff" + GERMAN,
        "Addresses, as of May;;;;\r\n;;;;\r\n" + GERMAN + ";;;;\r\n\r\n",
        "sep=;\n" + GERMAN.replace("\r\n", ";;\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace('120,"', '120, "'),
        GERMAN.replace("1.234", "1\u00a0234"),
        CLEAN.replace("lon,lat", " Lon , LAT ").replace("\n15.5", "\n\n15.5").rstrip(),
        GERMAN.replace(";", "\t").replace("r\t S", "r; S"),
    ],
)
def test_a_csv_file_as_a_spreadsheet_saves_it_gives_the_same_features(tmp_path, places, text):
    assert read(saved(tmp_path, text), key="code")[0] == read(places, key="code")[0]


@pytest.mark.parametrize("encoding", ["CP1252", "UTF-16"])
def test_a_csv_file_in_another_encoding_needs_the_setting(tmp_path, places, encoding):
    path = saved(tmp_path, GERMAN, encoding)
    assert "set its true encoding" in refusal(path)
    assert read(path, key="code", encoding=encoding)[0] == read(places, key="code")[0]


def test_wkt_and_projected_coordinates_are_read(tmp_path, places):
    as_wkt = write_csv(tmp_path / "wkt.csv", PLACES)
    assert read(as_wkt, key="code", crs="EPSG:4326")[0] == read(places, key="code")[0]
    east, north = Transformer.from_crs(4326, 25833, always_xy=True).transform(15.25, 48.5)
    path = saved(tmp_path, f"Rechts;Hoch\n{east:.3f};{north:.3f}\n;\n".replace(".", ","))
    (found,) = shapes(path, xy=["Rechts", "Hoch"], crs="EPSG:25833")
    assert found.distance(shapes(places, key="code")[0]) < 0.03


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n", "does not say which coordinate system its x and y are in"),
        ("a,b\n1,2\n", 'as xy = ["EAST", "NORTH"]'),
        ("lon,lat,wkt\n1,2,POINT(1 2)\n", "both in lon and lat and in wkt"),
        ("a,b,lon,lat\n1,2\n", "only 2 cell(s) in line 2"),
        ("lon,lat\n15,25,48,5\n", "more cells in line 2"),
        ("lon,lat\n1,2\n3,north\n", "'north' for lat in line 3"),
        ("lon,lat\n1,2\n3,\n", "only one coordinate in line 3"),
        ('lon,lat,a\n1,2,"open\n3,4,b\n', "Correct the quotation marks"),
        ("lon;lat;area\n1;2;1.234\n", "1.234 in column area, whose mark may separate"),
    ],
)
def test_an_ambiguous_csv_file_is_refused_with_the_cause(tmp_path, text, message):
    assert message in refusal(saved(tmp_path, text))


def test_the_setting_decimal_settles_an_ambiguous_number(tmp_path):
    path = saved(tmp_path, "lon;lat;area\n1;2;1.234\n")
    assert [values(path, "area", decimal=mark) for mark in ".,"] == [{1.234}, {1234}]


def test_the_coordinates_show_the_decimal_mark_of_the_file(tmp_path):
    path = saved(tmp_path, "parcel;lon;lat\n12.10;13,4;47,5\n12.1;13,41;47,5\n")
    assert values(path, "parcel") == {"12.10", "12.1"}
    plain = shapes(saved(tmp_path, "east;north\n380052;5260048\n"), crs="EPSG:25833")
    assert shapes(saved(tmp_path, "east;north\n380.052;5.260.048\n"), crs="EPSG:25833") == plain


def test_curves_in_wkt_are_refused(tmp_path):
    path = saved(tmp_path, 'wkt\n"CIRCULARSTRING (0 0, 1 1, 2 0)"\n')
    assert "has curves in wkt" in refusal(path, crs="EPSG:4326")


def test_wkt_that_was_cut_short_is_refused(tmp_path):
    path = saved(tmp_path, 'wkt\n"POLYGON ((0 0, 1 0, 1"\n')
    assert "line 2, which is not WKT" in refusal(path, crs="EPSG:4326")


def test_a_column_has_one_type_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("geo_assets.vector.formats.csv_table.ROWS_AT_ONCE", 2)
    path = saved(tmp_path, "lon,lat,zip\n1,1,10\n2,2,20\n3,3,30\n4,4,04\n")
    assert values(path, "zip") == {"10", "20", "30", "04"}


def test_geoparquet_gives_the_same_features(tmp_path, places):
    path = write_parquet(tmp_path / "a.parquet", PLACES, "outline")
    assert read(path, key="code")[0] == read(places, key="code")[0]
    move = Transformer.from_crs(4326, 25833, always_xy=True).transform
    moved = [(shapely.Point(move(point.x, point.y)), named) for point, named in PLACES]
    write_parquet(path, moved, crs=CRS(25833).to_json_dict())
    assert read(path, key="code")[0] == read(places, key="code")[0]


def test_the_types_of_parquet_become_those_of_a_tile(tmp_path):
    given = {
        "day": date(2026, 5, 17),
        "at": datetime(2026, 5, 17, 12, tzinfo=UTC),
        "price": Decimal("1.50"),
        "tags": ["a", "b"],
        "names": {"de": "Wien"},
        "big": 2**62 + 1,
    }
    features = [(PLACES[0][0], given), (PLACES[1][0], dict.fromkeys(given))]
    found = read(write_parquet(tmp_path / "a.parquet", features))[0].values()
    first, second = (json.loads(feature.properties) for feature in found)
    assert (json.loads(first.pop("tags")), json.loads(first.pop("names"))) == (
        given["tags"],
        given["names"],
    )
    assert first == {
        "day": "2026-05-17",
        "at": "2026-05-17T12:00:00Z",
        "price": 1.5,
        "big": 2**62 + 1,
    }
    assert second == {}


def test_parquet_that_is_plain_or_truncated_is_refused(tmp_path):
    pq.write_table(pa.table({"a": [1]}), path := tmp_path / "a.parquet")
    assert "has no valid GeoParquet metadata" in refusal(path)
    path.write_bytes(write_parquet(path, PLACES).read_bytes()[:-20])
    assert "cannot be read as Parquet" in refusal(path)


@pytest.mark.parametrize(
    ("name", "driver", "packed"),
    [
        ("a.gdb", "OpenFileGDB", None),
        ("a.gdb", "OpenFileGDB", "zip"),
        ("a.gml", "GML", None),
        ("a.kml", "LIBKML", None),
        ("a.kml", "LIBKML", "kmz"),
    ],
)
def test_formats_that_gdal_reads_give_the_same_features(tmp_path, places, name, driver, packed):
    path = convert(places, tmp_path / "given" / name, driver=driver)
    if packed:
        path = tmp_path / f"packed.{packed}"
        shutil.move(shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "given"), path)
    chosen = {"key": "code", "properties": ["area"]}
    assert read(path, **chosen)[0] == read(places, **chosen)[0]
    assert read(path if packed else path.parent, **chosen)[0].keys() == {"007", "120"}


def test_a_large_file_is_read_in_batches_and_a_key_may_not_repeat_across_them(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("geo_assets.vector.formats.parquet.ROWS_AT_ONCE", 3)
    features = [(shapely.Point(number, 1), {"id": number}) for number in range(10)]
    path = write_parquet(tmp_path / "a.parquet", features)
    assert read(path, key="id")[0].keys() == set("0123456789")
    write_parquet(path, [*features, features[1]])
    assert "'1' (2 times)" in refusal(path, key="id")
    assert len(read(path)[0]) == 11


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("area > 100", {"007": 0}),
        ("name LIKE 'the%' AND \"code\" = '120'", {"120": 0}),
        ({"9": "area > 100", "12": "true"}, {"007": 9, "120": 12}),
    ],
)
def test_a_filter_chooses_features_and_their_first_zoom(places, where, expected):
    found = read(places, key="code", where=where, zoom=[5, 14])[0]
    assert {key: feature.min_zoom for key, feature in found.items()} == expected


@pytest.mark.parametrize("where", ["size > 1", '"size" > 1', "area >", "1); DROP TABLE source; --"])
def test_a_wrong_filter_is_refused_with_the_columns(places, where):
    assert "The columns are: code, name, area" in refusal(places, where=where)
