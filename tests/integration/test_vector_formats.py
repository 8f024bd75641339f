"""The same features give the same tiles in every format, and odd values survive every command."""

import json
import shutil

import pytest

from tests.support.features import convert, decoded, features_of, read, square, write_geojson
from tests.support.site import LAYER

TOWNS = [
    (square(0, 0) - square(20, 20, 10), {"code": "007", "name": "Åre", "cell": 2**59 + 1}),
    (square(100, 0) | square(300, 0), {"code": "010", "name": "", "cell": 7, "share": 0.1}),
    (square(0, 100), {"code": "8", "name": "東京", "cell": -(2**55) - 1, "share": 2.0}),
]
FORMATS = ["geojson", "json", "geojsonl", "geojsons", "ndjson", "gpkg", "fgb", "shp", "zip"]


@pytest.fixture
def deliveries(tmp_path):
    """A folder for each format. GDAL writes the files, with the features in reverse order."""
    original, root = write_geojson(tmp_path / "towns.geojson", TOWNS), tmp_path / "formats"
    for suffix in FORMATS[:-1]:
        options = {"driver": {"json": "GeoJSON", "ndjson": "GeoJSONSeq"}.get(suffix)}
        convert(original, root / suffix / f"towns.{suffix}", reverse=True, **options)
    shutil.make_archive(root / "zip/towns", "zip", root / "shp")
    return root


def test_every_format_gives_the_same_digests_from_a_folder_and_from_s3(site, bucket, deliveries):
    expected = read(deliveries.parent / "towns.geojson", key="code")[0]
    assert expected.keys() == {"007", "010", "8"}
    bucket.upload(deliveries, "in")
    for suffix in FORMATS:
        for source in (str(deliveries / suffix), bucket.uri(f"in/{suffix}")):
            site.configure(source=source, key="code")
            assert features_of(site.project.layers[LAYER])[0] == expected, source


@pytest.mark.long
@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_gives_the_same_tiles_from_a_folder_and_from_s3(
    site, bucket, server, deliveries, suffix
):
    write_geojson(site.scenes / "towns.geojson", TOWNS)
    bucket.upload(deliveries / suffix, "in")
    site.configure(source=bucket.uri("in"), key="code", zoom=[9, 10])
    site.build()
    assert site.files()
    assert site.published() == site.clean_build(server)
    site.configure(source=str(deliveries / suffix))
    assert site.build().built == 0


@pytest.mark.long
def test_odd_values_reach_the_tile_and_the_lineage_and_survive_recovery(site, server):
    written = {
        "k": "b\0\ud800",
        "": "no name",
        "n\0": [{"a": "\0"}],
        "geom": "x",
        "text": "\x1b[0m",
    }
    kept = {"k": "b\ufffd\ufffd", "": "no name", "n\ufffd": '[{"a": "\\u0000"}]'}
    kept |= {"geom": "x", "text": "\x1b[0m"}
    numbers = {"low": -(2**63), "high": 2**63 - 1, "cell": 617700169958293501, "far": 1e300}
    written |= numbers | {"s2": 2**64 - 59, "inf": float("inf"), "max": 1.7976931348623157e308}
    kept |= numbers | {"s2": str(2**64 - 59), "inf": "Infinity", "max": 1.79769313486231e308}
    shape = square(20, 20)
    write_geojson(
        site.scenes / "a.geojson", [(shape, written), (square(130, 20), {"k": 2**62 + 1})]
    )
    site.configure(key="k", zoom=[10, 10])
    site.build()

    (features,) = decoded(site).values()
    assert sorted((values for _, values in features), key=len) == [{"k": 2**62 + 1}, kept]
    point = f"--point={shape.centroid.x},{shape.centroid.y}"
    (explained,) = site.ask_json("explain", LAYER, point)["features"]
    assert explained["properties"] == kept
    assert "\x1b" not in site.ask("explain", LAYER, point)
    for key in (written["k"], kept["k"]):
        (version,) = site.ask_json("history", LAYER, "--feature", key)["versions"]
        assert version["properties"] == kept
    assert str(2**62 + 1) in site.ask("history", LAYER, "--feature", 2**62 + 1)
    assert "" in json.loads((site.target / "tiles.json").read_text())["vector_layers"][0]["fields"]
    site.ask("audit")

    rows = site.sql("SELECT t::text FROM feature_version t ORDER BY id")
    with server.database() as site.url:
        site.configure()
        site.ask("recover")
        assert site.sql("SELECT t::text FROM feature_version t ORDER BY id") == rows
        site.ask("audit")
