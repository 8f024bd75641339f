"""The guards on the record: roles, the hash chain, and partitions made under them."""

import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, datetime
from threading import Barrier
from uuid import uuid4

import psycopg
import pytest

import geo_assets
from geo_assets import Source
from geo_assets.core.errors import DatabaseError
from geo_assets.ledger import journal
from tests.support.scenes import RED, flat, tile_at
from tests.support.site import LAYER, described

# The records of `built`.
REVISION, BLOCK, OVERVIEWS, RELEASE = 1, 2, 3, 5
APPEND_ONLY = [*journal.TABLES, "audit_log", "tile_version"]


def tamper(connection, statement):
    """As a superuser, past the triggers and the foreign keys."""
    connection.execute("SET session_replication_role = replica")
    connection.execute(statement)


def rechain(site, edit):
    """Edit the list of records, and give them numbers and hashes that hold together."""
    with site.connect() as connection:
        rows = connection.execute("SELECT record FROM audit_log ORDER BY number")
        records, link = edit([json.loads(row.record) for row in rows]), bytes(32)
        tamper(connection, "DELETE FROM audit_log")
        for number, record in enumerate(records, 1):
            text = json.dumps({**record, "number": number}, sort_keys=True, separators=(",", ":"))
            previous, link = link, hashlib.sha256(link + text.encode()).digest()
            row = (number, record["kind"], record["layer"], text.encode(), previous, link)
            connection.execute("INSERT INTO audit_log VALUES (%s, %s, %s, %s, %s, %s)", row)


def first_finding(site, **options):
    result = geo_assets.audit(site.project, **options)
    assert result.intact == (not result.findings)
    return next(((one.record, one.kind) for one in result.findings), None)


def blame_another(records):
    records[BLOCK - 1]["rows"]["process_step"][0]["actor"] = "another"
    return records


def test_a_release_prints_the_head_that_audit_confirms(built):
    built.deliver("c.tif", flat(RED), 20, 20)
    text = built.ask("build")
    head = built.sql("SELECT hash FROM audit_log ORDER BY number")[-1].hash.hex()
    assert f"audit head {head}" in text
    assert built.sql("SELECT 1 FROM dagster.event_logs WHERE event LIKE %s", f"%audit head {head}%")
    built.derive("later")
    assert "Intact: 11 records" in built.ask("audit", "--head", head)
    assert "not an audit head" in built.ask("audit", "--head", "ab", status=2)


@pytest.mark.long
def test_audit_names_the_record_of_a_row_that_was_changed_removed_or_inserted(built, server):
    built.derive("out", described(Source, "raw"))
    one_tile = "WHERE z = 10 AND sha256 IS NOT NULL"
    copy = "INSERT INTO {0} SELECT (jsonb_populate_record(t, '{1}')).* FROM {0} AS t {2} LIMIT 1"
    cases = {
        "UPDATE source SET sha256 = sha256(sha256) WHERE uri LIKE '%b.tif'": (REVISION, "changed"),
        "UPDATE source SET extent = ST_Translate(extent, 1e-9, 0)": (REVISION, "changed"),
        "UPDATE source SET ingested_at = ingested_at - interval '1 us'": (REVISION, "changed"),
        'UPDATE recipe SET settings = settings || \'{"version": "2"}\'': (REVISION, "changed"),
        "DELETE FROM scene_change WHERE name = 'a.tif'": (REVISION, "removed"),
        "UPDATE process_step SET actor = 'another'": (BLOCK, "changed"),
        "UPDATE step_input SET role = 'reference' WHERE dataset_id IS NOT NULL": (
            OVERVIEWS,
            "changed",
        ),
        f"UPDATE tile_version SET used = inputs {one_tile}": (BLOCK, "changed"),
        "DELETE FROM tile_version WHERE z = 5": (OVERVIEWS, "removed"),
        copy.format("tile_version", '{"x": 1}', one_tile): (BLOCK, "inserted"),
        copy.format("tile_version", f'{{"x": 1, "step_id": "{uuid4()}"}}', ""): (None, "inserted"),
        copy.format("source", f'{{"id": "{uuid4()}"}}', ""): (None, "inserted"),
        "UPDATE release SET tiles = 0": (RELEASE, "changed"),
        "UPDATE serving SET since = since - interval '1 day'": (RELEASE, "removed"),
        "DELETE FROM dataset WHERE label = 'out'": (RELEASE + 1, "removed"),
        "UPDATE audit_log SET record = 'rubbish' WHERE number = 3": (3, "changed"),
        "UPDATE audit_log SET kind = 'release' WHERE number = 3": (3, "changed"),
        "DELETE FROM audit_log WHERE number = 3": (3, "removed"),
        "DELETE FROM audit_log WHERE number > 4": (5, "removed"),
        "ALTER TABLE dataset DISABLE TRIGGER append_only": (None, "removed"),
    }
    original = built.url
    for statement, expected in {"SELECT": None, **cases}.items():
        with server.backup(original) as built.url:
            built.configure()
            with built.connect() as connection:
                tamper(connection, statement)
            assert first_finding(built) == expected, statement


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda records: records, None),
        (blame_another, (BLOCK, "changed")),
        (lambda records: records[:2] + records[3:], (3, "removed")),
        (lambda records: [*records[:2], {**records[4], "rows": {}}, *records[2:]], (3, "inserted")),
        (lambda records: [*records, {**records[4], "rows": {}}], (6, "inserted")),
    ],
)
def test_a_superuser_who_recomputes_the_chain_is_found_out_by_the_store(built, edit, expected):
    rechain(built, edit)
    assert first_finding(built) == expected
    if expected:
        assert "record {}, {}".format(*expected) in built.ask("audit", status=1)


@pytest.mark.parametrize(
    "record",
    [
        '{"number":6,"kind":"block","rows":{}}',
        '{"number":6,"kind":"derivation","rows":{"source":[{"id":"x"}]}}',
        "[]",
    ],
)
def test_a_record_that_no_commit_makes_is_named_and_never_copied(built, record):
    built.sql("INSERT INTO audit_log VALUES (6, 'block', 'm', %s, '', '')", record.encode())
    assert first_finding(built) == (6, "inserted")
    assert "Record 6 of audit_log" in built.ask("build", status=1)


def test_a_store_that_is_not_there_is_not_taken_for_tampering(built):
    shutil.rmtree(built.project.store)
    assert "has no journal" in built.ask("audit", status=1)


def test_one_who_also_rewrites_the_store_is_found_out_by_a_kept_head(built):
    head = built.build().audit_head
    rechain(built, blame_another)
    shutil.rmtree(built.store.root / "journal")
    with built.connect() as connection:
        tamper(connection, "UPDATE process_step SET actor = 'another' WHERE algorithm ~ 'tiles'")
        rows = connection.execute("SELECT * FROM audit_log ORDER BY number").fetchall()
    segment = built.store.root / f"journal/{1:012}-{len(rows):012}-{rows[-1].hash.hex()[:16]}.jsonl"
    segment.parent.mkdir()
    segment.write_bytes(b"".join(row.record + b"\n" for row in rows))
    assert first_finding(built) is None
    assert first_finding(built, head=head) == (None, "changed")


def test_an_altered_manifest_or_segment_is_a_finding(built):
    (manifest,) = built.sql("SELECT sha256 FROM dataset WHERE label ~ 'block|6/'")
    (built.store.root / f"manifests/{LAYER}/{manifest.sha256.hex()}.json").write_bytes(b"")
    assert first_finding(built) == (BLOCK, "changed")
    segment = min((built.store.root / "journal").iterdir())
    segment.write_bytes(segment.read_bytes().replace(b"a.tif", b"z.tif"))
    assert first_finding(built) == (REVISION, "changed")


def test_the_records_of_a_run_under_way_are_no_finding(built):
    with built.connect() as connection:
        with connection.transaction():
            journal.append(connection, "watermark", LAYER, {})
        result = geo_assets.audit(built.project)
    assert (result.intact, result.uncopied) == (True, 1)


@pytest.fixture
def urls(site, server):
    """Of logins with the reader's and the writer's role."""
    names = {kind: f"{kind}_{uuid4().hex}" for kind in ("reader", "writer")}
    site.ask("db", "roles", *(f"--{kind}={name}" for kind, name in names.items()))
    for name in names.values():
        site.sql(f"CREATE ROLE login_{name} LOGIN IN ROLE {name}")
    database = psycopg.conninfo.conninfo_to_dict(site.url)["dbname"]
    return {kind: server.url(database, f"login_{name}") for kind, name in names.items()}


def act_as(site, url):
    site.url = url
    site.configure()


def test_the_product_runs_as_the_writer_and_answers_as_the_reader(site, urls):
    act_as(site, urls["writer"])
    for name in ("a.tif", "b.tif", "c.tif"):
        site.deliver(name, flat(RED), 20, 20)
    site.build()
    (site.scenes / "c.tif").unlink()
    site.configure(zoom=[5, 9])
    assert site.build(rehash=True).release == 2
    site.derive("out", described(Source, "raw"))
    assert "Connect as geo_assets" in site.ask("db", "roles", status=1)

    act_as(site, urls["reader"])
    assert site.status().behind is None
    assert site.explain(tile_at(), release=1).sources[-1].name == "c.tif"
    assert geo_assets.impact(site.project, "b.tif").layers[LAYER].used_tiles == 5
    assert "raw" in site.ask("lineage", "graph")
    assert first_finding(site) is None
    with pytest.raises(DatabaseError, match="Connect as the writer"):
        site.derive("another")


def test_neither_role_may_alter_the_record_or_its_guards(built, urls):
    attempts = [
        "DELETE FROM {0}",
        "TRUNCATE {0} CASCADE",
        "UPDATE {0} SET {1} = DEFAULT",
        "ALTER TABLE {0} DISABLE TRIGGER append_only",
        "DROP TABLE {0} CASCADE",
        "SET session_replication_role = replica",
    ]
    tables = [*APPEND_ONLY, f"tile_version_{datetime.now(UTC):%Y_%m}"]
    with built.connect() as owner:
        columns = {t: owner.execute(f"SELECT * FROM {t}").description[0].name for t in tables}
    for url in urls.values():
        act_as(built, url)
        with built.connect() as connection:
            for table, column in columns.items():
                for attempt in attempts:
                    with pytest.raises(psycopg.errors.InsufficientPrivilege):
                        connection.execute(attempt.format(table, column))


def test_eight_writers_make_each_months_partition_once(site, urls):
    act_as(site, urls["writer"])
    start = Barrier(8)

    def write(writer):
        with site.connect() as connection:
            connection.execute(f"SET timezone = 'Etc/GMT{3 * writer - 12:+}'")
            for month in range(1, 13):
                moment = datetime(2030, month, 1, tzinfo=UTC)
                start.wait(60)
                connection.execute("CALL make_month(%s)", [moment])
                connection.execute(
                    "INSERT INTO tile_version (built_at, step_id, revision, x, y, z, layer) "
                    "VALUES (%s, gen_random_uuid(), 1, %s, 0, 5, 'map')",
                    [moment, writer],
                )

    with ThreadPoolExecutor(8) as pool:
        for job in as_completed(pool.submit(write, writer) for writer in range(8)):
            if job.exception():  # The others would only report that the barrier broke.
                start.abort()
                job.result()
    found = "SELECT tableoid::regclass::text, count(*) FROM tile_version GROUP BY 1 ORDER BY 1"
    assert site.sql(found) == [(f"tile_version_2030_{month:02}", 8) for month in range(1, 13)]
