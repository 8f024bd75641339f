"""Compare each row of the append-only tables with the journal record or manifest that lists it."""

import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import islice

import psycopg

from geo_assets.core.errors import StoreError
from geo_assets.core.keys import sha256
from geo_assets.core.progress import Task
from geo_assets.ledger import journal
from geo_assets.ledger.features import repack_features
from geo_assets.ledger.manifest import (
    JournalRecord,
    digest_in,
    feature_manifests,
    has_tiles,
    read_manifest,
)
from geo_assets.lineage.audit.finding import Finding
from geo_assets.sql import Connection, naming, run
from geo_assets.sql.addresses import address_of
from geo_assets.storage.store import Store

_Present = Mapping[str, dict[str, bytes]]
"""For each table, the digest of each row by its key."""


def compare_tables(connection: Connection, store: Store, vouched: int) -> Iterator[Finding]:
    """Compare the tables with the store's first `vouched` records, and then with the database's."""
    present = {
        table: dict(connection.execute(naming("stored_row_digests", table=table, key=key)))
        for table, key in journal.TABLES.items()
    }
    task, steps = Task("Comparing the tables with the journal", vouched), []
    for link in _links(connection, store, vouched):
        try:
            with connection.transaction():
                record = json.loads(link.record)
                findings = [*_compare_rows(connection, record, present)]
                findings += _compare_features(connection, record)
                if has_tiles(record):
                    findings += _compare_versions(connection, store, record)
                    steps.append(record["rows"]["process_step"][0]["id"])
        except (*journal.MALFORMED, psycopg.DataError, psycopg.IntegrityError):
            findings = [Finding(link.number, "inserted", "it is not a valid journal record")]
        yield from findings
        task.advance()
    for table, unnamed in present.items():
        for key in unnamed:
            yield Finding(None, "inserted", f"no record names the row of {table} with key {key}")
    for row in run(connection, "version_outside_steps", steps=steps).fetchall():
        cause = f"no record names a row of tile_version for {row.layer} {address_of(row)}"
        yield Finding(None, "inserted", cause)
    for row in run(connection, "feature_outside_manifests").fetchall():
        cause = f"no record names a row of feature_version for {row.layer} {row.key}"
        yield Finding(None, "inserted", cause)


def unguarded_tables(connection: Connection) -> Iterator[Finding]:
    """Yield a finding for each table whose append-only trigger is missing or disabled."""
    tables = [*journal.TABLES, "audit_log", "tile_version", "feature_version"]
    for row in run(connection, "unguarded_tables", tables=tables):
        yield Finding(None, "removed", f"the trigger append_only on {row.name} is gone or disabled")


def _links(connection: Connection, store: Store, vouched: int) -> Iterator[journal.Link]:
    yield from islice(journal.read(store), vouched)
    yield from journal.all_links_after(connection, vouched)


def _compare_rows(
    connection: Connection, record: JournalRecord, present: _Present
) -> Iterator[Finding]:
    """Compare the rows that a record lists, and remove them from `present`."""
    for table, rows in record["rows"].items():
        statement = naming("given_row_digests", table=table, key=journal.TABLES[table])
        for key, digest in connection.execute(statement, {"rows": json.dumps(rows)}):
            what = f"its row of {table} with key {key}"
            if key not in present[table]:
                yield Finding(record["number"], "removed", f"{what} is gone")
            elif present[table].pop(key) != digest:
                yield Finding(record["number"], "changed", f"{what} differs")


def _compare_features(connection: Connection, record: JournalRecord) -> Iterator[Finding]:
    """Compare the feature versions with the digests of the record's feature manifests."""
    for row in feature_manifests(record):
        if sha256(repack_features(connection, row)) != digest_in(row):
            ids = f"{row['first_id']} to {row['last_id']}"
            yield Finding(record["number"], "changed", f"its rows of feature_version {ids} differ")


def _compare_versions(
    connection: Connection, store: Store, record: JournalRecord
) -> Iterator[Finding]:
    """Compare the tile versions of the record's step with its manifest."""
    number, layer, step = record["number"], record["layer"], record["rows"]["process_step"][0]
    try:
        versions = read_manifest(store, record)
    except StoreError as error:
        yield Finding(number, "changed", str(error).partition("\n")[0].rstrip("."))
        return
    commit = (layer, record["revision"], datetime.fromisoformat(step["performed_at"]))
    expected = {tile: (*commit, *tile, *content) for tile, *content in versions}
    for row in run(connection, "versions_of_step", step=step["id"]):
        what = f"row of tile_version for {row.layer} {address_of(row)}"
        if address_of(row) not in expected:
            yield Finding(number, "inserted", f"its manifest lacks a {what}")
        elif expected.pop(address_of(row)) != tuple(row):
            yield Finding(number, "changed", f"its {what} differs")
    for tile in expected:
        yield Finding(number, "removed", f"its row of tile_version for {layer} {tile} is gone")
