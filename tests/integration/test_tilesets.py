"""Tilesets of several sublayers, read back by mapbox-vector-tile and by GDAL."""

import gzip
import json
import os
from collections import defaultdict

import numpy as np
import pyogrio
import pytest
import shapely
from pmtiles.reader import MemorySource, Reader
from pmtiles.tile import Compression

import geo_assets
from geo_assets.operations.init import init
from geo_assets.vector import survey
from tests.support.features import convert, decoded, in_degrees, square, touched, write_geojson
from tests.support.scenes import PIXEL, lonlat
from tests.support.site import LAYER, command
from tests.support.tables import write_csv, write_parquet
from tests.support.tilesets import ADDRESSES, BUILDINGS, PARCELS, layers_by_tile, with_values

SUBLAYERS = {
    "parcels": {
        "source": "scenes/parcels.geojson",
        "key": "id",
        "where": {"6": "area > 100", "9": "true"},
        "properties": {"6": ["use"], "10": ["number"]},
    },
    "buildings": {"source": "scenes/buildings.parquet", "key": "id", "zoom": [8, 9]},
    "addresses": {"source": "scenes/addresses.csv", "crs": "EPSG:4326", "zoom": [10, 10]},
}


@pytest.fixture
def tileset(site):
    write_geojson(site.scenes / "parcels.geojson", PARCELS)
    write_parquet(site.scenes / "buildings.parquet", BUILDINGS)
    write_csv(site.scenes / "addresses.csv", ADDRESSES)
    del site.settings["source"]
    site.configure(sublayers=SUBLAYERS, zoom=[6, 10])
    site.build()
    return site


@pytest.fixture
def files_read(monkeypatch):
    names, read_file = [], survey.read_file

    def counting(layer, prefix, files, *rest):
        names.append(files.name)
        return read_file(layer, prefix, files, *rest)

    monkeypatch.setattr(survey, "read_file", counting)
    return names


def test_each_sublayer_has_its_own_zooms_filters_and_properties(tileset):
    ids, fields = defaultdict(set), defaultdict(set)
    for tile, layers in layers_by_tile(tileset.files()).items():
        for name, features in layers.items():
            ids[name, tile.z] |= {feature["id"] for feature in features}
            fields[name, tile.z] |= {key for feature in features for key in feature["properties"]}
    assert ids == {
        **{("parcels", zoom): {1} for zoom in (6, 7, 8)},
        **{("parcels", zoom): {1, 2, 3} for zoom in (9, 10)},
        **{("buildings", zoom): {1, 9} for zoom in (8, 9)},
        ("addresses", 10): {0},  # The decoder's value for a feature without an id.
    }
    assert fields["parcels", 9] == {"id", "use"}
    assert fields["parcels", 10] == {"id", "use", "number"}
    assert fields["addresses", 10] == {"code", "street"}
    assert set(pyogrio.list_layers(tileset.target / "9")[:, 0]) == {"parcels", "buildings"}

    described = json.loads((tileset.target / "tiles.json").read_text())["vector_layers"]
    assert [(v["id"], v["minzoom"], v["maxzoom"], sorted(v["fields"])) for v in described] == [
        ("parcels", 6, 10, ["id", "number", "use"]),
        ("buildings", 8, 9, ["floors", "id"]),
        ("addresses", 10, 10, ["code", "street"]),
    ]
    style = json.loads((tileset.target / "style.json").read_text())
    assert {layer.get("source-layer") for layer in style["layers"]} == {None, *SUBLAYERS}
    assert tileset.verify(deep=True).intact


def test_a_change_reads_one_source_and_rebuilds_only_its_own_zooms(tileset, files_read):
    write_parquet(tileset.scenes / "buildings.parquet", with_values(BUILDINGS, 1, floors=5))
    assert tileset.ask_json("plan")["layers"][LAYER]["changed"] == ["buildings/9"]
    assert tileset.rebuild() == touched(BUILDINGS[1][0], [8, 9])
    assert set(files_read) == {"buildings/buildings.parquet"}


def test_a_new_setting_of_one_sublayer_reads_no_other(tileset, files_read):
    addresses = SUBLAYERS["addresses"] | {"properties": ["street"]}
    tileset.configure(sublayers=SUBLAYERS | {"addresses": addresses})
    assert tileset.rebuild() == touched(ADDRESSES[0][0], [10])
    assert files_read == ["addresses/addresses.csv"]


def test_a_sublayer_can_go_and_come_back(tileset):
    before = tileset.files()
    tileset.configure(sublayers={name: SUBLAYERS[name] for name in ("addresses", "parcels")})
    tileset.build()
    assert not any("buildings" in layers for layers in layers_by_tile(tileset.files()).values())
    tileset.configure(sublayers=SUBLAYERS)
    tileset.build()
    assert tileset.files() == before
    assert tileset.verify(deep=True).intact


def test_losing_most_of_one_small_sublayer_is_refused(tileset):
    write_geojson(tileset.scenes / "parcels.geojson", PARCELS[:1])
    assert "2 of the 3 features in parcels" in tileset.ask("build", status=1)


def test_only_the_changed_file_of_a_folder_is_read(site, files_read):
    site.configure(key="id")
    for number, parcel in enumerate(PARCELS):
        write_geojson(site.scenes / f"{number}.geojson", [parcel])
    site.build()
    files_read.clear()
    write_geojson(site.scenes / "1.geojson", with_values(PARCELS, 1, use="shop")[1:2])
    assert site.rebuild() == touched(PARCELS[1][0], range(4, 11))
    assert files_read == ["1.geojson"]
    write_geojson(site.scenes / "3.geojson", PARCELS[:1])
    assert "'1' (also in 0.geojson)" in site.ask("build", status=1)


def test_the_commands_know_sublayers(tileset, server):
    point = ",".join(map(str, lonlat(40, 40)))
    told = tileset.ask("explain", LAYER, "--point", point)
    assert "parcels/1" in told
    assert "Mill Lane" in told
    assert "buildings/1" not in told  # It ends at zoom 9.
    impact = tileset.ask_json("impact", tileset.scenes / "buildings.parquet")
    assert "buildings" in json.dumps(impact)
    assert "floors" in tileset.ask("history", LAYER, "--feature", "buildings/1")
    assert "floors" in tileset.ask("history", LAYER, "--feature", "9")
    assert "parcels/1" in tileset.ask("history", LAYER, "--feature", "1", status=1)

    before = tileset.files()
    with server.database() as tileset.url:
        tileset.configure()
        tileset.ask("recover")
        assert tileset.ask("explain", LAYER, "--point", point) == told
        assert tileset.rebuild() == set()
        assert tileset.files() == before
        assert geo_assets.audit(tileset.project).intact


def test_the_size_limit_holds_for_the_whole_tile(site):
    random = np.random.default_rng(1)
    for name, count in (("a", 4000), ("b", 4000), ("few", 5)):
        points = in_degrees(shapely.points(random.uniform(10, 240, (count, 2))))
        features = [(point, {"text": random.bytes(40).hex()}) for point in points]
        write_parquet(site.scenes / f"{name}.parquet", features)
    sublayers = {name: {"source": f"scenes/{name}.parquet"} for name in ("a", "b", "few")}
    site.configure(sublayers=sublayers, zoom=[10, 10])
    site.build()
    (data,), (layers,) = site.files().values(), layers_by_tile(site.files()).values()
    assert 400_000 < len(data) < 500_000
    assert len(layers["few"]) == 5
    assert min(len(layers["a"]), len(layers["b"])) > 1900


@pytest.mark.parametrize(
    ("key", "id_"), [(7, 7), ("7", 7), (2**62, 2**62), ("007", 0), (-1, 0), (1.5, 0), ("9" * 19, 0)]
)
def test_a_whole_number_key_is_the_id_of_its_feature(site, key, id_):
    write_geojson(site.scenes / "a.geojson", [(square(20, 20), {"id": key})])
    site.configure(key="id", zoom=[10, 10])
    site.build()
    (((feature,),),) = (layers.values() for layers in layers_by_tile(site.files()).values())
    assert (feature["id"], feature["properties"]) == (id_, {"id": key})


def test_a_polygon_of_many_vertices_keeps_its_shape_in_every_tile(site):
    disc = shapely.Point(500, 500).buffer(450, 3000) - shapely.Point(500, 500).buffer(100)
    write_geojson(site.scenes / "a.geojson", [(in_degrees(disc), {})])
    site.configure(zoom=[9, 10])
    site.build()
    for zoom in (9, 10):
        drawn = [
            shape for tile, found in decoded(site).items() if tile.z == zoom for shape, _ in found
        ]
        assert shapely.union_all(drawn).area == pytest.approx(disc.area * PIXEL**2, rel=1e-3)


def test_gzipped_tiles_have_the_right_headers(tileset, bucket):
    plain = tileset.files()
    tileset.configure(gzip=True, publish=[bucket.uri("tiles"), "map.pmtiles"])
    tileset.build()
    archive = Reader(MemorySource((tileset.folder / "map.pmtiles").read_bytes()))
    assert archive.header()["tile_compression"] == Compression.GZIP
    for name, data in plain.items():
        assert bucket.head(f"tiles/{name}")["ContentEncoding"] == "gzip"
        assert gzip.decompress(bucket.get(f"tiles/{name}")) == data
        assert gzip.decompress(archive.get(*map(int, name[:-4].split("/")))) == data
    assert "ContentEncoding" not in bucket.head("tiles/style.json")
    assert len(pyogrio.list_layers(tileset.folder / "map.pmtiles")) == 3
    assert tileset.verify(deep=True).intact


def test_init_proposes_one_tileset_for_a_geopackage_with_several_tables(tmp_path, site):
    for name, features in (("parcels", PARCELS), ("Gebäude 1", BUILDINGS)):
        source = write_geojson(tmp_path / "table.geojson", features)
        convert(source, tmp_path / "new/land.gpkg", layer=name)
    command(tmp_path / "new", "init", "land.gpkg", GEO_ASSETS_DATABASE=site.url)
    (layer,) = geo_assets.load_project(tmp_path / "new").layers.values()
    proposed = {name: (s.source_layer, s.key) for name, s in layer.settings.sublayers.items()}
    assert proposed == {"parcels": ("parcels", "id"), "Gebäude_1": ("Gebäude 1", "id")}


def test_a_file_that_is_saved_again_unchanged_makes_no_release(tileset):
    os.utime(tileset.scenes / "addresses.csv")
    assert tileset.build().release == 1


def test_a_filter_that_removes_most_features_is_refused(tileset):
    parcels = SUBLAYERS["parcels"] | {"where": "id < 2"}
    tileset.configure(sublayers=SUBLAYERS | {"parcels": parcels})
    assert "--allow-withdrawal" in tileset.ask("build", status=1)


def test_a_withdrawal_has_the_time_of_its_own_sublayer(tileset):
    os.utime(write_geojson(tileset.scenes / "parcels.geojson", PARCELS[:2]), (1e9, 1e9))
    tileset.build()
    assert "2001-09-09" in tileset.ask("history", LAYER, "--feature", "parcels/3")


def test_init_does_not_take_the_row_number_of_gml_for_a_key(tmp_path):
    features = [(shape, {"code": f"p{values['id']}"}) for shape, values in PARCELS]
    path = convert(
        write_geojson(tmp_path / "a.geojson", features), tmp_path / "a.gml", driver="GML"
    )
    project = init(path, path=tmp_path / "geo-assets.toml").project
    assert project.layers["a"].settings.key == "code"
