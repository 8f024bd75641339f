"""Reading vector files as features."""

import json
import shutil
import zipfile

import numpy as np
import pyogrio.raw
import pytest
import shapely
from pyproj import Transformer

from geo_assets.operations.init import init
from tests.support.features import convert, read, refusal, shapes, square, values, write_geojson
from tests.support.pictures import layer_of
from tests.support.scenes import HALF_WORLD, public_file

TOWNS = [
    (square(0, 0) - square(20, 20, 10), {"code": "007", "name": "Åre", "people": 3, "share": 0.1}),
    (square(100, 0) | square(300, 0), {"code": "010", "name": None, "people": None, "share": 2.0}),
    (square(0, 100), {"code": "8", "name": "", "people": 2**40, "share": 1 / 3}),
]


@pytest.fixture
def towns(tmp_path):
    return write_geojson(tmp_path / "towns.geojson", TOWNS)


@pytest.fixture
def shapefile(towns, tmp_path):
    return convert(towns, tmp_path / "in/towns.shp", geometry_type="Polygon")


def test_zeros_are_kept_and_nulls_left_out(towns):
    features, facts = read(towns, key="code")
    assert json.loads(features["007"].properties) == TOWNS[0][1]
    assert features["010"].properties == '{"code":"010","share":2}'
    assert json.loads(features["8"].properties)["people"] == 2**40
    assert dict(facts.columns)["people"] == "Number"
    assert read(towns, key="code", properties=[])[0]["8"].properties == '{"code":"8"}'


@pytest.mark.parametrize("key", ["code", None])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("A B.SHP", {"geometry_type": "Polygon", "driver": "ESRI Shapefile"}),
        ("a.gpkg", {"promote_to_multi": True, "geometry_type": "MultiPolygon"}),
        ("a.fgb", {}),
        ("a.geojson", {"layer_options": {"RFC7946": "YES"}}),
    ],
)
def test_another_format_and_order_give_the_same_features(towns, tmp_path, name, options, key):
    convert(towns, tmp_path / "in" / name, reverse=True, **options)
    assert read(tmp_path / "in", key=key)[0] == read(towns, key=key)[0]


def test_a_ring_may_start_anywhere_but_a_line_keeps_its_direction(tmp_path):
    corners = [(1, 1), (2, 1), (2, 2), (1, 2)]
    rings = [shapely.Polygon(corners), shapely.Polygon(np.roll(corners, 1, axis=0)[::-1])]
    lines = [shapely.LineString(corners), shapely.LineString(corners[::-1])]
    found = shapes(write_geojson(tmp_path / "a.geojson", [(one, {}) for one in rings + lines]))
    assert len(found) == 4  # Two that are equal are still two features.
    assert (found[0] == found[1], found[2] == found[3]) == (True, False)


def test_a_zipped_shapefile_is_read_wherever_it_lies_in_the_archive(towns, shapefile, tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("__MACOSX/data/._towns.shp", "junk")
        for part in shapefile.parent.iterdir():
            zipped.write(part, f"data/{part.name}")
    assert read(archive, key="code")[0] == read(towns, key="code")[0]
    with zipfile.ZipFile(archive, "a") as zipped:
        for part in shapefile.parent.iterdir():
            zipped.write(part, f"roads{part.suffix}")
    assert "one of these: towns, roads" in refusal(archive)
    assert len(read(archive, source_layer="roads")[0]) == 3


@pytest.mark.parametrize(
    ("part", "remedy"),
    [(".prj", 'set crs = "EPSG:…"'), (".shx", "lacks towns.shx"), (".dbf", ".dbf")],
)
def test_a_shapefile_that_lacks_a_part_is_refused(shapefile, part, remedy):
    shapefile.with_suffix(part).unlink()
    assert remedy in refusal(shapefile)
    assert part != ".prj" or len(read(shapefile, crs="EPSG:4326")[0]) == 3


@pytest.mark.parametrize("suffix", [".shp", ".dbf", ".shx", ".gpkg", ".fgb", ".geojson"])
def test_a_file_that_is_cut_short_is_refused(towns, shapefile, tmp_path, suffix):
    whole = shapefile.with_suffix(suffix)
    source = shapefile if whole.exists() else convert(towns, whole)
    whole.write_bytes(whole.read_bytes()[: -16 if suffix != ".gpkg" else 50_000])
    assert f"{source} " in refusal(source)


def test_a_key_that_repeats_or_is_null_is_refused_with_examples(towns, tmp_path):
    assert "2 feature(s) whose name is null" in (message := refusal(towns, key="name"))
    assert "row(s) 2, 3" in message
    assert "has no column Code" in refusal(towns, key="Code")
    shutil.copy(towns, tmp_path / "more.geojson")
    assert "'007' (also in more.geojson)" in refusal(tmp_path, key="code")
    assert "'007' (2 times)" in refusal(write_geojson(towns, TOWNS + TOWNS[:1]), key="code")


def test_text_is_read_as_declared_or_as_the_setting_overrides(towns, tmp_path):
    path = convert(towns, tmp_path / "in/a.shp", geometry_type="Polygon", encoding="ISO-8859-1")
    assert "Åre" in values(path, "name")
    path.with_suffix(".cpg").write_text("UTF-8")
    assert "set its true encoding" in refusal(path)
    assert "Åre" in values(path, "name", encoding="ISO-8859-1")

    path = convert(towns, tmp_path / "in/b.shp", geometry_type="Polygon")
    path.with_suffix(".cpg").unlink()
    assert "Åre" in values(path, "name")
    path.with_suffix(".cpg").write_text("1252")
    assert "Åre" in values(path, "name", encoding="utf-8")


def test_latin_1_that_only_the_header_declares():
    assert "Varadouro" in (names := values(public_file("vector/olinda_latin1"), "NM_BAIR"))
    assert {"Jardim Atlântico", "Águas Compridas"} <= names


def test_what_cannot_be_drawn_is_repaired_or_counted(tmp_path):
    bow = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    odd = [bow, None, shapely.Polygon(), shapely.Point(0, -89), shapely.Point(1, 2, 3)]
    path = write_geojson(tmp_path / "a.geojson", [(one, {}) for one in odd])
    facts = read(path)[1]
    assert (facts.features, facts.repaired, facts.without_geometry, facts.outside_grid) == (
        2,
        1,
        2,
        1,
    )
    assert [one.is_valid for one in shapes(path)] == [True, True]
    assert len(shapes(path)[0].geoms) == 2
    assert read(public_file("vector/rio_de_janeiro_municipalities"))[1].repaired == 6


def test_metres_that_pass_for_degrees_are_refused(tmp_path):
    path = write_geojson(tmp_path / "a.geojson", [(shapely.Point(4e5, 58e5), {})])
    assert "lie off the Earth" in refusal(path)


@pytest.mark.parametrize("kind", [shapely.Polygon, shapely.LineString])
@pytest.mark.parametrize("spelling", ["jumping", "past 180", "projected"])
def test_a_shape_across_180_lies_on_both_sides_and_not_between(tmp_path, kind, spelling):
    east = 181 if spelling == "past 180" else -179
    corners, crs = np.array([(179, 10), (east, 10), (east, 11), (179, 11)]), "EPSG:4326"
    if spelling == "projected":
        project = Transformer.from_crs(crs, crs := "EPSG:32660", always_xy=True)
        corners = np.column_stack(project.transform(*corners.T))
    wkb = shapely.to_wkb([kind(corners)])
    pyogrio.raw.write(tmp_path / "a.gpkg", wkb, [], [], crs=crs, geometry_type="Unknown")
    (found,) = shapes(tmp_path / "a.gpkg")
    assert found.bounds[::2] == pytest.approx([-HALF_WORLD, HALF_WORLD])
    assert not found.intersects(shapely.box(-0.99 * HALF_WORLD, 0, 0.99 * HALF_WORLD, HALF_WORLD))


def test_a_shape_round_a_pole_covers_it(tmp_path):
    wkb = shapely.to_wkb([shapely.Point(0, 0).buffer(2e6)])
    pyogrio.raw.write(tmp_path / "a.gpkg", wkb, [], [], crs="EPSG:3031", geometry_type="Polygon")
    (cap,) = shapes(tmp_path / "a.gpkg")
    assert cap.area == pytest.approx(cap.envelope.area, rel=0.01)
    assert cap.bounds[:3] == pytest.approx([-HALF_WORLD, -HALF_WORLD, HALF_WORLD])
    (disc,) = shapes(tmp_path / "a.gpkg", grid="UPSAntarcticWGS84Quad")
    assert disc.area == pytest.approx(np.pi * 2e6**2, rel=0.06)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("virginia_counties", "FIPS"),
        ("north_carolina_counties", "FIPS"),
        ("olinda_latin1", "CD_GEOCODI"),
        ("rio_de_janeiro_municipalities", "id"),
        ("natural_earth_countries", "name"),
    ],
)
def test_init_proposes_a_key(tmp_path, name, key):
    new = init(public_file(f"vector/{name}"), path=tmp_path / "geo-assets.toml")
    settings = new.project.layers[name].settings
    assert (settings.format, settings.key) == ("mvt", key)


def test_init_tells_geojson_by_its_content_and_takes_no_row_number_for_a_key(tmp_path):
    path = write_geojson(
        tmp_path / "a.json", [(shapely.Point(n, 0), {"OBJECTID": n}) for n in (1, 2)]
    )
    settings = init(path, path=tmp_path / "geo-assets.toml").project.layers["a"].settings
    assert (settings.format, settings.key) == ("mvt", None)


def test_settings_of_the_other_kind_are_refused(tmp_path):
    for name, settings in {"a.shp": {"style": "terrain"}, "in": {"key": "a", "nodata": 0}}.items():
        with pytest.raises(ValueError, match="set for a raster layer"):
            layer_of(tmp_path / name, **settings)


def test_geojson_ids_and_values_are_taken_as_written(tmp_path):
    def with_ids(*ids):
        point = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [1, 2]}}
        own = ({"id": id_, "properties": {"a": id_ if id_ == 9 else "n/a"}} for id_ in ids)
        collection = {"type": "FeatureCollection", "features": [point | one for one in own]}
        (tmp_path / "a.geojson").write_text(json.dumps(collection), encoding="utf-8-sig")
        return tmp_path

    features = read(with_ids(9, 3), key="id")[0]
    assert [one.properties for one in features.values()] == ['{"a":9,"id":9}', '{"a":"n/a","id":3}']
    assert values(tmp_path, "id") == {None}
    assert values(tmp_path, "id", properties=["id"]) == {9, 3}
    assert "'7' (2 times)" in refusal(with_ids(7, 7), key="id")
    assert "whose id is null" in refusal(with_ids(7, None), key="id")


def test_a_date_is_the_same_in_any_format(tmp_path):
    dates, wkb = np.array(["2020-01-02", "NaT"], "M8[D]"), shapely.to_wkb([shapely.Point(1, 2)] * 2)
    for suffix in ("shp", "gpkg", "fgb", "geojson"):
        path = tmp_path / f"a.{suffix}"
        pyogrio.raw.write(path, wkb, [dates], ["day"], crs="EPSG:4326", geometry_type="Point")
        assert values(path, "day") == {"2020-01-02", None}


def test_a_format_that_cannot_be_read_is_not_overlooked(towns, tmp_path):
    (tmp_path / "more.gpx").write_text("<gpx/>")
    assert "more.gpx is or holds .gpx, which is not supported" in refusal(tmp_path)
