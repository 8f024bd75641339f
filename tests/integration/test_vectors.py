"""Vector layers, with their tiles decoded by mapbox-vector-tile and by GDAL."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pyogrio
import pytest
import shapely
from pmtiles.reader import MemorySource, Reader, all_tiles
from pmtiles.tile import TileType
from pyproj import Transformer

from geo_assets.core.errors import SourceError
from geo_assets.operations.plan import LayerPlan
from tests.support.features import (
    convert,
    decoded,
    in_degrees,
    in_mercator,
    reach,
    square,
    touched,
    write_geojson,
)
from tests.support.scenes import HALF_WORLD, PIXEL, lonlat, public_file, tile_at
from tests.support.site import LAYER, LOWEST

ZOOMS = range(LOWEST, 11)
ROAD = in_degrees(shapely.LineString([(10, 1200), (1200, 10)]))
SHAPES = {
    "001": square(20, 20, 300),
    "002": square(320, 20, 300),
    "road": ROAD,
    "well": in_degrees(shapely.Point(4094, 100)),  # In the buffer of the next block.
    "park": shapely.GeometryCollection([square(600, 900), in_degrees(shapely.Point(750, 950))]),
}


def deliver(site, shapes=SHAPES, **names):
    features = [(one, {"code": code, "name": names.get(code, "a")}) for code, one in shapes.items()]
    return write_geojson(site.scenes / "towns.geojson", features)


@pytest.fixture
def built(site):
    site.configure(key="code")
    deliver(site)
    site.build()
    return site


def where(tiles, code, key="code"):
    return {
        tile for tile, features in tiles.items() if any(one[1][key] == code for one in features)
    }


def test_each_feature_is_in_the_tiles_that_its_shape_touches_and_in_its_place(built):
    tiles = decoded(built)
    assert built.ledger().keys() == set().union(*(touched(one, ZOOMS) for one in SHAPES.values()))
    for code, shape in SHAPES.items():
        assert where(tiles, code) == touched(shape, ZOOMS), code
    for tile, features in tiles.items():
        for code in {values["code"] for _, values in features}:
            found = shapely.union_all([one for one, values in features if values["code"] == code])
            true, unit = in_mercator(SHAPES[code]) & reach(tile), PIXEL * 2 ** (10 - tile.z) / 16
            assert shapely.hausdorff_distance(found, true) < 2 * unit, (tile, code)
    assert tile_at(0, 2) not in tiles  # It is only in the road's box.


def test_the_same_features_in_another_order_or_format_build_nothing(built, tmp_path):
    before = built.files()
    first = (built.scenes / "towns.geojson").rename(tmp_path / "towns.geojson")
    convert(first, built.scenes / "other.gpkg", reverse=True)
    assert built.plan() == LayerPlan([], [], [], [], 0, 0, False)
    assert (built.rebuild(), built.files(), built.status().behind) == (set(), before, None)


def test_an_edit_rebuilds_what_the_old_and_the_new_shape_touch(built, server):
    moved = square(2000, 2000)
    deliver(built, {**SHAPES, "park": moved}, road="b")
    plan, before = built.plan(), built.ledger().keys()
    assert (plan.added, plan.changed, plan.withdrawn) == ([], ["park", "road"], [])
    rebuilt = built.rebuild()
    expected = set().union(*(touched(one, ZOOMS) for one in (ROAD, moved, SHAPES["park"])))
    assert rebuilt | (before - built.ledger().keys()) == expected
    assert plan.to_build == len(rebuilt)
    assert built.published() == built.clean_build(server)


@pytest.mark.long
def test_two_that_merge_are_gone_from_every_tile_and_their_history_says_so(built):
    rest = {code: one for code, one in SHAPES.items() if code not in ("001", "002")}
    deliver(built, {**rest, "003": SHAPES["001"] | SHAPES["002"]})
    assert (built.plan().added, built.plan().withdrawn) == (["003"], ["001", "002"])
    built.build()
    tiles = decoded(built)
    assert (where(tiles, "001"), where(tiles, "002")) == (set(), set())
    assert tile_at() in where(tiles, "003")
    assert "1 feature added, 2 features withdrawn" in built.ask("history", LAYER)

    deliver(built, {**SHAPES, "001": square(20, 20)})
    built.build()
    deliver(built, **{"001": "b"})
    built.build()
    versions = built.ask_json("history", LAYER, "--feature", "001")["versions"]
    told = [(one["kind"], one["release"], one["changed"], one["reshaped"]) for one in versions]
    assert told == [
        ("added", 1, [], False),
        ("withdrawn", 2, [], False),
        ("added", 3, [], False),
        ("changed", 4, ["name"], True),
    ]
    for axis in ("valid", "recorded"):
        starts = [one[f"{axis}_from"] for one in versions]
        assert [one[f"{axis}_until"] for one in versions] == [*starts[1:], None]
    assert 'name = "b"' in built.ask("history", LAYER, "--feature", "001")
    assert "never had a feature '1'" in built.ask("history", LAYER, "--feature", "1", status=1)


def test_explain_names_the_features_and_their_deliveries(built):
    (first,) = built.explain(str(tile_at(1))).sources
    deliver(built, **{"002": "b"})
    built.build()
    answer = built.explain(str(tile_at(1)))
    old, new = answer.sources
    assert (old.sha256, old.uri) == (first.sha256, new.uri)
    assert {one.key: one.delivery for one in answer.features} == {"001": old.id, "002": new.id}
    assert [one.key for one in answer.features] == [
        v["code"] for _, v in decoded(built)[tile_at(1)]
    ]

    at_point = built.explain(point=lonlat(400, 100))
    assert [one.properties for one in at_point.features] == [{"code": "002", "name": "b"}]
    assert [one.used for one in at_point.sources] == [False, True]
    assert built.explain(point=lonlat(400, 100), release=1).features[0].properties["name"] == "a"
    assert "road  from towns.geojson" in built.ask("explain", LAYER, tile_at(2, 2))
    used = built.ask_json("impact", new.sha256)["layers"][LAYER]["used_tiles"]
    assert used == len(touched(SHAPES["002"], ZOOMS))


def test_a_delivery_that_has_lost_most_features_or_all_is_refused(built):
    deliver(built, {"road": ROAD})
    with pytest.raises(SourceError, match="4 of the 5 features"):
        built.build()
    deliver(built, {})
    with pytest.raises(SourceError, match="holds no feature"):
        built.build(allow_withdrawal=True)


@pytest.mark.long
def test_a_tile_keeps_under_500_kb_by_leaving_out_the_smallest_and_says_so(site):
    chance = np.random.default_rng(1)
    sides = chance.uniform(1, 3, 2400)
    places = chance.uniform(8, 245, (2400, 2)) + np.tile([[0, 0], [256, 0]], (1200, 1))
    features = [
        (square(*place, side), {"code": number, "text": chance.bytes(150).hex()})
        for number, (place, side) in enumerate(zip(places, sides, strict=True))
    ]
    write_geojson(site.scenes / "a.geojson", features)
    site.configure(key="code", zoom=[9, 10])
    (report,) = site.build().features.left_out
    tiles = decoded(site)
    assert 400_000 < max(map(len, site.files().values())) < 500_000
    assert len(tiles[tile_at()]) == 1200
    kept = {values["code"] for _, values in tiles[tile_at(zoom=9)]}
    assert (report.zoom, report.tiles, report.features) == (9, 1, 2400 - len(kept))
    named = {int(one.key) for one in site.explain(str(tile_at(zoom=9))).features if one.left_out}
    assert named == {*range(2400)} - kept
    assert sides[[*named]].max() < sides[[*kept]].min() + 0.001


def test_a_small_shape_is_drawn_or_counted_as_left_out(site):
    widths = np.repeat([0.3, 0.6, 1.1, 1.4, 1.9, 2.5], 10) * 360 / 4096
    discs = [shapely.Point(at * 1.37, 0.1).buffer(width / 2) for at, width in enumerate(widths)]
    shapes = [*discs, *(disc.boundary for disc in discs), shapely.box(0, 5, 20, 5.0001)]
    write_geojson(site.scenes / "a.geojson", [(one, {"code": n}) for n, one in enumerate(shapes)])
    site.configure(key="code", zoom=[0, 1])
    assert site.build().features.left_out[0].features == 20
    drawn = {str(values["code"]) for _, values in decoded(site)[0, 0, 0]}
    assert drawn == {one.key for one in site.explain("0/0/0").features if not one.left_out}


@pytest.mark.long
def test_an_intricate_shape_is_simplified_by_zoom_and_further_if_it_would_not_fit(site):
    chance, steps = np.random.default_rng(1), np.arange(300_000)
    wiggles = np.column_stack([10 + steps / 1500, 100 + chance.uniform(-0.3, 0.3, len(steps))])
    points = np.column_stack(
        Transformer.from_crs(3857, 4326, always_xy=True).transform(
            *(in_mercator(square(0, 0)).bounds[::3] + wiggles * (PIXEL, -PIXEL)).T
        )
    )
    write_geojson(site.scenes / "a.geojson", [(shapely.LineString(points), {})])
    assert site.build().features.left_out == []
    corners = [shapely.get_num_coordinates(one[0][0]) for _, one in sorted(decoded(site).items())]
    assert max(map(len, site.files().values())) < 500_000
    assert corners[0] < 20 < corners[-1]


def test_archives_and_tilejson_describe_the_layer_and_gdal_reads_them(built):
    built.configure(publish=["out", "a.pmtiles", "a.mbtiles"])
    built.build()
    fields = {"code": "String", "name": "String"}
    layers = [{"id": LAYER, "fields": fields, "minzoom": LOWEST, "maxzoom": 10}]
    assert json.loads((built.target / "tiles.json").read_text())["vector_layers"] == layers
    reader = Reader(source := MemorySource((built.folder / "a.pmtiles").read_bytes()))
    assert (reader.metadata()["vector_layers"], reader.header()["tile_type"]) == (
        layers,
        TileType.MVT,
    )
    assert {"{}/{}/{}.mvt".format(*tile): data for tile, data in all_tiles(source)} == built.files()
    with closing(sqlite3.connect(built.folder / "a.mbtiles")) as archive:
        packed = {
            gzip.decompress(data) for (data,) in archive.execute("SELECT tile_data FROM tiles")
        }
    assert packed == {*built.files().values()}
    for name in ("a.pmtiles", "a.mbtiles"):
        _, _, _, (codes,) = pyogrio.raw.read(built.folder / name, columns=["code"])
        assert {*codes} == SHAPES.keys()


@pytest.mark.long
def test_features_come_back_from_the_store_and_the_store_from_the_database(built, server):
    deliver(built, {code: SHAPES[code] for code in ("001", "002", "road")}, road='Å "1"')
    built.build()
    built.ask("gc", "--keep", 1)
    rows, published = built.sql("SELECT t::text FROM feature_version t ORDER BY id"), built.files()
    with server.database() as built.url:
        built.configure()
        built.ask("recover")
        assert built.sql("SELECT t::text FROM feature_version t ORDER BY id") == rows
        assert (built.build().built, built.verify(deep=True).intact) == (0, True)

        manifests = built.store.listing("manifests").keys()
        shutil.rmtree(built.store.root)
        assert built.build().restored == len(published)
        assert built.store.listing("manifests").keys() == manifests
        built.ask("audit")
        built.sql("ALTER TABLE feature_version DISABLE TRIGGER append_only")
        built.sql("UPDATE feature_version SET properties = '{}' WHERE key = '001'")
        assert "rows of feature_version" in built.ask("audit", status=1)


@pytest.mark.long
def test_a_zipped_shapefile_on_s3_gives_the_same_tiles(site, bucket, server, tmp_path):
    deliver(site, {"001": SHAPES["001"]})
    convert(site.scenes / "towns.geojson", tmp_path / "parts/a.shp")
    bucket.upload(tmp_path / "parts", "plain")
    shutil.make_archive(tmp_path / "zipped/a", "zip", tmp_path / "parts")
    bucket.upload(tmp_path / "zipped", "zipped")
    site.configure(source=bucket.uri("plain"))
    site.build()
    assert site.published() == site.clean_build(server)
    site.configure(source=bucket.uri("zipped/a.zip"))
    assert site.build().built == 0


@pytest.mark.long
def test_one_attribute_of_a_real_county(site):
    facts, _, shapes, values = pyogrio.raw.read(
        public_file("vector/virginia_counties/virginia.shp")
    )
    options = {"crs": facts["crs"], "geometry_type": "Polygon"}
    site.configure(key="FIPS", zoom=[5, 9])
    for name in ("as delivered", "corrected"):
        values[[*facts["fields"]].index("NAME")][40] = name
        pyogrio.raw.write(site.scenes / "a.shp", shapes, values, facts["fields"], **options)
        rebuilt = site.rebuild()
    assert rebuilt == touched(shapely.from_wkb(shapes[40]), range(5, 10))


@pytest.mark.long
def test_nad27_is_shifted_and_the_world_has_no_stripe(site):
    counties = public_file("vector/north_carolina_counties/nc.gpkg")
    site.configure(source=str(counties), key="FIPS", zoom=[10, 10])
    site.build()
    _, _, (ashe, *_), ((code, *_),) = pyogrio.raw.read(counties, columns=["FIPS"])
    project = Transformer.from_crs(4267, 3857, always_xy=True).transform
    true = shapely.transform(shapely.from_wkb(ashe), lambda p: np.column_stack(project(*p.T)))
    parts = [one for many in decoded(site).values() for one, v in many if v["FIPS"] == code]
    assert shapely.union_all(parts).centroid.distance(true.centroid) < 4  # The shift is 20 m.

    site.configure(
        source=str(public_file("vector/natural_earth_countries")), key="name", zoom=[0, 2]
    )
    site.build()
    tiles = decoded(site)
    world = {values["name"]: one for one, values in tiles[0, 0, 0]}
    for name in ("Fiji", "Russia"):
        assert {0, 3} <= {tile.x for tile in where(tiles, name, "name")}
        assert not world[name].intersects(shapely.box(-15e6, -HALF_WORLD, 0, HALF_WORLD))
    assert world["Antarctica"].covers(shapely.box(-10e6, -0.999 * HALF_WORLD, 10e6, -19.6e6))
