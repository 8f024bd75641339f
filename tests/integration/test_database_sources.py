"""Vector layers whose source is a table, a view or a query in a real PostGIS."""

import json

import psycopg
import pytest

import geo_assets
from geo_assets.core.errors import SourceError
from geo_assets.engine.polling import poll_source
from geo_assets.sources.postgis.relation import Relation
from geo_assets.vector.tables import Table
from tests.support.features import touched, write_geojson
from tests.support.services import free_port
from tests.support.site import LAYER, command
from tests.support.tables import execute, write_table
from tests.support.tilesets import BUILDINGS, PARCELS, layers_by_tile, with_values

PASSWORD = "s3cr3t-Pa55"


@pytest.fixture
def land(server):
    """The URL of a user's own database, with the tables `parcel` and `building`."""
    with server.database("template1") as url:
        execute(url, "CREATE EXTENSION postgis")
        write_table(url, "parcel", PARCELS)
        write_table(url, "building", BUILDINGS)
        yield url


@pytest.fixture
def built(site, land):
    site.configure(source=land, table="public.parcel", key="id")
    site.build()
    return site


@pytest.fixture
def fetched(monkeypatch):
    rows, fetch = [], Relation.fetch

    def counting(relation, digests):
        for batch in fetch(relation, digests):
            rows.extend(batch)
            yield batch

    monkeypatch.setattr(Relation, "fetch", counting)
    return rows


def properties(site, layer=LAYER):
    tiles = layers_by_tile(site.files()).values()
    return {f["id"]: f["properties"] for layers in tiles for f in layers.get(layer, ())}


def test_a_table_gives_the_tiles_that_a_file_gives(built):
    from_table = built.files()
    write_geojson(built.scenes / "parcels.geojson", PARCELS)
    del built.settings["table"]
    built.configure(source="scenes")
    built.build()
    assert built.files() == from_table


def test_only_changed_rows_are_fetched_and_no_change_makes_no_release(built, land, fetched):
    write_table(land, "parcel", PARCELS[::-1])
    assert (built.build().release, fetched) == (1, [])
    write_table(land, "parcel", with_values(PARCELS, 1, use="shop")[:2])
    changed, withdrawn = (touched(shape, range(4, 11)) for shape, _ in PARCELS[1:])
    assert changed <= built.rebuild() <= changed | withdrawn
    assert len(fetched) == 1
    assert {id_: values["use"] for id_, values in properties(built).items()} == {
        1: "farm",
        2: "shop",
    }
    assert built.verify(deep=True).intact
    assert built.status().behind is None


def test_a_column_that_is_not_in_the_tiles_may_change(built, land):
    built.configure(properties=["use"])
    release = built.build().release
    execute(land, "UPDATE parcel SET area = area + 1")
    assert built.build().release == release


def test_a_query_a_view_and_filters_work_with_every_type(site, land):
    execute(land, "CREATE VIEW farms AS SELECT * FROM parcel WHERE use = 'farm'")
    query = (
        "SELECT id, ST_Transform(geom, 25833) AS shape, ST_Centroid(geom) AS label, 1.50 AS price, "
        "'2026-05-17 14:00+02'::timestamptz AS at, ARRAY[1, 2] AS list, true AS ok, 0.1::real AS r "
        "FROM parcel WHERE number LIKE '12/%' -- Only the first field.\n;"
    )
    sublayers = {
        "farms": {"table": "farms", "key": "id"},
        "typed": {"sql": query, "key": "id", "geometry": "shape", "where": "id % 2 = 0"},
    }
    site.configure(source=land, sublayers=sublayers)
    site.build()
    assert properties(site, "farms").keys() == {1}
    expected = {"price": 1.5, "at": "2026-05-17T12:00:00Z", "list": "[1, 2]", "ok": True, "r": 0.1}
    assert properties(site, "typed") == {2: {"id": 2, **expected}}


def test_the_sublayers_of_one_database_are_read_in_one_snapshot(site, land, monkeypatch):
    fetch = Relation.fetch

    def editing(relation, digests):
        execute(land, "UPDATE building SET floors = floors + 10")
        return fetch(relation, digests)

    sublayers = {name: {"table": name, "key": "id"} for name in ("parcel", "building")}
    site.configure(source=land, sublayers=sublayers)
    with monkeypatch.context() as patched:
        patched.setattr(Relation, "fetch", editing)
        site.build()
    assert properties(site, "building")[1]["floors"] == 2
    site.build()
    assert properties(site, "building")[1]["floors"] == 22


def test_a_query_cannot_write(site, land):
    execute(land, "CREATE SEQUENCE counter")
    site.configure(source=land, sql="SELECT geom, nextval('counter') FROM parcel")
    assert "read-only transaction" in site.ask("build", status=1)


def test_a_poll_notices_an_edit_without_reading_the_table(built, land):
    def differs():
        with built.connect() as connection:
            return bool(poll_source(connection, built.project.layers[LAYER]).difference)

    execute(land, "CREATE VIEW unreadable AS SELECT *, 1 / (id - 7) AS trap FROM parcel")
    built.configure(table="unreadable")
    built.build()
    assert not differs()
    execute(land, "UPDATE parcel SET id = 7 WHERE id = 3")  # Reading a row now fails.
    assert differs()
    execute(land, "UPDATE parcel SET id = 3 WHERE id = 7")
    assert built.build(rehash=True).release == 2  # Like a sensor's run, this always ingests.
    assert not differs()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("DROP TABLE parcel", "has no table or view public.parcel. Nothing was withdrawn."),
        ("DELETE FROM parcel", "Nothing was"),
        ("ALTER TABLE parcel DROP id", "has no column id"),
        ("UPDATE parcel SET id = 1 WHERE id = 2", "'1' (2 times)"),
        ("UPDATE parcel SET geom = ST_SetSRID(geom, 0)", "no known SRID"),
        ("UPDATE parcel SET geom = ST_SetSRID(geom, 4258) WHERE id = 1", "SRID 4258 and in 4326"),
    ],
)
def test_a_table_that_cannot_be_used_withdraws_nothing(built, land, statement, message):
    before = built.files()
    execute(land, statement)
    assert message in " ".join(built.ask("build", status=1).split())
    assert built.files() == before


def test_a_connection_that_is_lost_while_reading_withdraws_nothing(built, land, monkeypatch):
    before, fetch = built.files(), Relation.fetch

    def disconnected(relation, digests):
        execute(
            land,
            f"SELECT pg_terminate_backend({relation.snapshot.connection.info.backend_pid}, 5000)",
        )
        return fetch(relation, digests)

    execute(land, "UPDATE parcel SET use = 'park'")
    monkeypatch.setattr(Relation, "fetch", disconnected)
    assert "cannot be read" in built.ask("build", status=1)
    assert built.files() == before


def test_the_password_is_in_no_message_record_or_export(site, land):
    url = land.replace("geo_assets@", f"geo_assets:{PASSWORD}@")
    site.configure(source=url, table="parcel", key="id")
    site.build_in_dagster()
    shown = [site.everything_recorded(), site.ask("status"), site.ask("plan", "--json")]
    shown += [site.ask("explain", LAYER, next(iter(site.tiles())), "--json")]
    shown += [path.read_text("latin-1") for path in site.store.root.rglob("*") if path.is_file()]
    before, port = site.files(), free_port()
    for wrong in (
        f"u:{PASSWORD}@127.0.0.1:{port}/land",
        f"u:{PASSWORD}@x@127.0.0.1/land",
        f"u:{PASSWORD}%@",
    ):
        site.configure(source=f"postgresql://{wrong}")
        shown += [message := site.ask("build", status=1), site.ask("status", "--check", status=1)]
        assert "Nothing was withdrawn" in " ".join(message.split())
    assert PASSWORD not in json.dumps([*shown, site.everything_recorded()])
    assert site.files() == before


def test_the_url_may_come_from_the_environment(built, land, monkeypatch):
    built.configure(source="env:LAND_DATABASE")
    assert "LAND_DATABASE is not set" in built.ask("build", status=1)
    monkeypatch.setenv("LAND_DATABASE", land)
    assert built.rebuild() == set()


def test_after_recover_the_next_edit_is_still_local(built, land, server):
    with server.database() as built.url:
        built.configure()
        built.ask("recover")
        write_table(land, "parcel", with_values(PARCELS, 1, use="shop"))
        assert built.rebuild() == touched(PARCELS[1][0], range(4, 11))


def test_equal_rows_without_a_key_are_counted(site, land):
    site.configure(source=land, sql="SELECT geom FROM parcel", zoom=[4, 4])
    for copies in (3, 2, 3):
        write_table(land, "parcel", PARCELS[:1] * copies + PARCELS[1:])
        site.build()
        assert max(len(t[LAYER]) for t in layers_by_tile(site.files()).values()) == copies + 2


def test_init_proposes_a_sublayer_for_each_table(tmp_path, site, land):
    with psycopg.connect(land) as connection:
        connection.execute("ALTER TABLE parcel ADD PRIMARY KEY (id)")
    command(tmp_path, "init", "env:LAND", LAND=land, GEO_ASSETS_DATABASE=site.url)
    (layer,) = geo_assets.load_project(tmp_path).layers.values()
    proposed = {name: (s.table, s.key) for name, s in layer.settings.sublayers.items()}
    assert proposed == {"building": ("public.building", None), "parcel": ("public.parcel", "id")}


def test_curves_and_empty_geometries_are_read(built, land):
    before = built.files()
    execute(land, "UPDATE parcel SET geom = ST_ForceCurve(ST_Multi(geom))")
    execute(land, "INSERT INTO parcel (id, geom) VALUES (9, 'POINT EMPTY')")
    assert built.build().features.without_geometry == 1
    assert built.files() == before


def test_a_poll_notices_an_edit_that_the_snapshot_missed(built, land, monkeypatch):
    def editing(table, relation, *rest):
        execute(land, "UPDATE parcel SET use = 'park'")
        initialise(table, relation, *rest)

    initialise = Table.__init__
    with monkeypatch.context() as patched:
        patched.setattr(Table, "__init__", editing)
        assert built.build(rehash=True).release == 1
    with built.connect() as connection:
        assert poll_source(connection, built.project.layers[LAYER]).difference


def test_a_null_key_in_a_changed_row_is_refused_without_a_row_number(built, land):
    execute(land, "UPDATE parcel SET id = NULL WHERE id = 3")
    with pytest.raises(SourceError, match=r"1 feature\(s\) whose id is null.* characters long\.\n"):
        built.build()
