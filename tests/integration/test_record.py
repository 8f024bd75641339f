"""What a build leaves in the ledger, the lineage, the journal and the store."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from urllib.request import url2pathname

import morecantile
import psycopg
import pytest

import geo_assets
from tests.support.scenes import RED, flat, tile_at
from tests.support.site import LAYER

APPEND_ONLY = [
    *("source", "process_step", "dataset", "step_input", "audit_log"),
    *("recipe", "revision", "scene_change", "tile_version", "release"),
    *("serving", "dataset_version"),
]


def sources(site, tile):
    return [(one.name, one.used) for one in geo_assets.explain(site.project, LAYER, tile).sources]


def test_the_ledger_describes_each_tile(built):
    row, published = built.ledger()[tile_at()], built.published()[f"{tile_at()}.png"]
    assert (row.sha256, row.size) == (hashlib.sha256(published).digest(), len(published))
    assert row.valid_px_pct == pytest.approx(100 * 236 * 100 / 256**2, abs=0.001)
    name, start, size, _ = built.span_of(tile_at())
    assert built.store.get(name)[start : start + size] == published

    # The recorded recipe is the project file's, plus a digest of the libraries that rendered it.
    ((settings,),) = built.sql("SELECT settings FROM recipe")
    assert settings["libraries"]
    requested = built.project.layers[LAYER].resolve().recipe
    recipe = requested.model_copy(update={"libraries": settings["libraries"]})
    assert row.recipe_version == recipe.digest() != requested.digest()

    z, x, y = tile_at()
    (box,) = built.sql(
        "SELECT ST_XMin(geom), ST_YMin(geom), ST_XMax(geom), ST_YMax(geom) FROM tile_ledger "
        "WHERE (z, x, y) = (%s, %s, %s)",
        *(z, x, y),
    )
    assert box == pytest.approx(morecantile.tms.get("WebMercatorQuad").bounds(x, y, z))


def test_an_empty_tile_has_a_ledger_row_and_no_object(built):
    beside = tile_at(1)  # b.tif ends on its edge.
    assert (built.ledger()[beside].sha256, built.ledger()[beside].valid_px_pct) == (None, 0)
    assert built.ledger()[beside].work_key not in built.objects()
    assert beside not in built.tiles()


def test_gis_programs_can_load_the_ledger_by_area_through_an_index(built):
    registered = "SELECT type, srid FROM geometry_columns WHERE f_table_name = 'tile_ledger'"
    assert built.sql(registered) == [("MULTIPOLYGON", 4326)]
    with built.connect() as connection:
        connection.execute(
            "INSERT INTO tile (built_at, x, y, z, empty, layer) "
            "SELECT now(), n, 0, 20, true, 'filler' FROM generate_series(1, 5000) AS n; "
            "ANALYZE tile"
        )
        plan = connection.execute(
            "EXPLAIN (FORMAT JSON) SELECT * FROM tile_ledger "
            "WHERE ST_Intersects(geom, ST_MakeEnvelope(11, 55, 12, 56, 4326))"
        )
        assert "tile_geom" in json.dumps(tuple(plan.fetchone()))


def test_a_reused_tile_names_todays_scenes(built):
    built.configure(version="2")
    built.build()
    for old, new in zip("abc", "xyz", strict=True):
        (built.scenes / f"{old}.tif").rename(built.scenes / f"{new}.tif")
    built.deliver("0.tif", flat(RED), 5000, 5000)
    built.configure(version="1")
    built.build()
    expected = [("x.tif", False), ("y.tif", True), ("z.tif", True)]
    assert sources(built, tile_at()) == sorted(sources(built, tile_at(zoom=8))) == expected


def test_lineage_leads_from_the_top_overview_to_the_scenes(built):
    rows = built.sql(
        """
        WITH RECURSIVE steps AS (
            SELECT step_id FROM tile_ledger WHERE z = 4
            UNION
            SELECT dataset.step_id
            FROM steps JOIN step_input USING (step_id) JOIN dataset ON dataset.id = dataset_id
        )
        SELECT uri, sha256, ST_Area(extent) AS area
        FROM steps JOIN step_input USING (step_id) JOIN source ON source.id = source_id
        """
    )
    assert {row.uri: row.sha256 for row in rows} == {
        path.as_uri(): hashlib.sha256(path.read_bytes()).digest() for path in built.scenes.iterdir()
    }
    assert all(row.area > 0 for row in rows)


def test_a_correction_supersedes_its_source_and_history_keeps_both(built):
    built.deliver("c.tif", flat(RED), 20, 20)
    built.build()
    (pair,) = built.sql(
        "SELECT new.uri, old.uri AS old FROM source new JOIN source old ON old.id = new.supersedes"
    )
    assert pair.uri == pair.old == (built.scenes / "c.tif").as_uri()
    versions = "SELECT revision FROM tile_version WHERE (z, x, y) = (%s, %s, %s) ORDER BY 1"
    assert built.sql(versions, *tile_at()) == [(1,), (2,)]


def test_the_manifests_hold_what_the_ledger_does(built):
    listed = {}
    for dataset in built.sql("SELECT uri, sha256, ST_IsValid(extent) AS valid FROM dataset"):
        data = Path(url2pathname(dataset.uri.removeprefix("file://"))).read_bytes()
        assert dataset.valid
        assert hashlib.sha256(data).digest() == dataset.sha256
        manifest = json.loads(data)
        for values in manifest["tiles"]:
            entry = dict(zip(manifest["columns"], values, strict=True))
            listed[entry["tile"]] = entry["work_key"], entry["size"], entry["used"]
    assert listed == {
        str(tile): (row.work_key.hex(), row.size, row.used) for tile, row in built.ledger().items()
    }


def test_the_store_holds_the_whole_chain_of_the_journal(built):
    built.deliver("c.tif", flat(RED), 20, 20)
    built.build()
    lines = b"".join(map(built.store.get, built.store.listing("journal"))).splitlines()
    chain, link = [], bytes(32)
    for line in lines:
        chain.append((link := hashlib.sha256(link + line).digest(),))
    assert built.sql("SELECT hash FROM audit_log ORDER BY number") == chain
    kinds = [json.loads(line)["kind"] for line in lines]
    assert kinds == ["revision", "block", "overviews", "overviews", "release"] * 2


def test_history_and_lineage_are_append_only(built):
    month = f"tile_version_{datetime.now(UTC):%Y_%m}"
    with built.connect() as connection:
        for table in [*APPEND_ONLY, month]:
            column = connection.execute(f"SELECT * FROM {table}").description[0].name
            for change in ("DELETE FROM {0}", "TRUNCATE {0} CASCADE", "UPDATE {0} SET {1} = {1}"):
                with pytest.raises(psycopg.errors.RestrictViolation, match="append-only"):
                    connection.execute(change.format(table, column))
