"""Every form of GeoJSON gives the features of a plain FeatureCollection."""

import json
import zipfile

import pytest
import shapely
from shapely.geometry import mapping

from tests.support.features import cutline_area, read, refusal, values

SQUARES = [mapping(shapely.box(2 * n, 0, 2 * n + 1, 1)) for n in range(3)]
FEATURES = [
    {"type": "Feature", "id": n, "properties": {"v": name}, "geometry": SQUARES[n]}
    for n, name in enumerate(["Åre", "line\u2028break", "c"])
]


def collection(features, **members):
    return {"type": "FeatureCollection", "features": features, **members}


def lines(documents, start="", end="\n", indent=None):
    texts = (json.dumps(document, ensure_ascii=False, indent=indent) for document in documents)
    return "".join(start + text + end for text in texts)


def written(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


FOREIGN = {"features": [FEATURES[0]], "bbox": [0, 0, 9, 9], "source": FEATURES[1]}
FORMS = {
    "a feature on each line": lines(FEATURES),
    "no last line break": lines(FEATURES).rstrip(),
    "collections": lines([collection(FEATURES[:2]), collection([]), collection(FEATURES[2:])]),
    "a collection and a feature": lines([collection(FEATURES[:2]), FEATURES[2]]),
    "record separators": lines(FEATURES, start="\x1e", indent=2),
    "windows": "\ufeff\r\n" + lines(FEATURES, end="\r\n \r\n"),
    "files that were joined": lines(FEATURES, start="\ufeff"),
    "foreign members": lines([collection([f | FOREIGN for f in FEATURES], source=FEATURES[0])]),
}


@pytest.fixture
def expected(tmp_path):
    return read(written(tmp_path / "plain.geojson", lines([collection(FEATURES)])), key="id")[0]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_features_and_cutline(tmp_path, expected, form):
    path = written(tmp_path / "a.geojson", FORMS[form])
    assert (read(path, key="id")[0], len(expected)) == (expected, 3)
    assert cutline_area(path) == pytest.approx(3)


@pytest.mark.parametrize(
    "suffix", ["geojsonl", "GEOJSONS", "geojsonseq", "ndjson", "jsonl", "ldgeojson"]
)
def test_each_suffix_is_read_alone_and_in_a_zip(tmp_path, expected, suffix):
    path = written(tmp_path / f"a.{suffix}", lines(FEATURES))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(path, path.name)
        archive.writestr("log.jsonl", '{"exported": true}\n')
    assert read(path, key="id")[0] == read(tmp_path / "a.zip", key="id")[0] == expected


def test_utf_16_is_read(tmp_path, expected):
    path = written(tmp_path / "a.geojson", lines(FEATURES), "utf-16")
    assert read(path, key="id")[0] == expected


def test_a_bare_geometry_is_a_feature_without_properties(tmp_path):
    bare = {"type": "Feature", "geometry": SQUARES[0]}
    forms = [SQUARES[0], bare, bare | {"properties": None}, collection([bare | {"properties": {}}])]
    found = [read(written(tmp_path / "a.json", lines([form])))[0] for form in forms]
    assert found == [found[-1]] * 4
    assert [feature.properties for feature in found[0].values()] == ["{}"]
    assert cutline_area(written(tmp_path / "b.json", lines(SQUARES))) == pytest.approx(3)


def test_properties_that_look_like_a_feature_stay_properties(tmp_path):
    inner = FEATURES[2]
    path = written(tmp_path / "a.geojson", lines([FEATURES[0] | {"properties": {"v": [inner]}}]))
    assert values(path, "v") == {json.dumps([inner])}
    written(path, lines([FEATURES[0] | {"properties": inner}]))
    assert values(path, "type") == {"Feature"}
    assert values(path, "geometry") == {json.dumps(SQUARES[2])}
    written(path, lines([FEATURES[0] | {"properties": {"type": "Feature", "geometry": "flat"}}]))
    assert values(path, "geometry") == {"flat"}


def test_each_line_may_name_the_coordinate_system_but_not_another(tmp_path):
    crs = {"crs": {"type": "name", "properties": {"name": "EPSG:3857"}}}
    point = {"type": "Point", "coordinates": [500_000, 600_000]}
    path = written(tmp_path / "a.geojsonl", lines([point | crs] * 2))
    found = [shapely.from_wkb(feature.shape) for feature in read(path)[0].values()]
    assert [(shape.x, shape.y) for shape in found] == [pytest.approx((5e5, 6e5), abs=0.02)] * 2
    assert "different coordinate systems" in refusal(written(path, lines([point | crs, point])))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines(FEATURES)[:-9], "line 3"),
        ("\n \n", "not valid JSON"),
        (lines([*FEATURES, {"type": "Topology"}]), "not a GeoJSON collection"),
        (lines([collection([FEATURES[0], None])]), "feature 2 is not an object"),
        (lines([FEATURES[0] | {"properties": "a"}]), "feature 1 has properties that are not"),
    ],
)
def test_what_is_not_geojson_is_refused(tmp_path, text, cause):
    assert cause in refusal(written(tmp_path / "a.geojsonl", text))
