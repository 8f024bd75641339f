"""The append-only tables, row by row, against the records and manifests that vouch for them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any

from geo_assets.errors import StoreError
from geo_assets.lineage import journal
from geo_assets.lineage.audit.finding import Finding
from geo_assets.lineage.manifest import read_manifest
from geo_assets.progress import Task
from geo_assets.sql import Connection, naming, run
from geo_assets.sql.addresses import address_of
from geo_assets.store import Store

Record = Mapping[str, Any]

_RECORDS_AT_ONCE = 200


def compare_tables(connection: Connection, store: Store, vouched: int) -> Iterator[Finding]:
    """Against the store's first `vouched` records, and after those the database's own."""
    present = {
        table: dict(connection.execute(naming("stored_row_digests", table=table, key=key)))
        for table, key in journal.TABLES.items()
    }
    records, steps = _records(connection, store, vouched), []
    task = Task("Comparing the tables with the journal", vouched)
    while batch := list(islice(records, _RECORDS_AT_ONCE)):
        for table, digests in present.items():
            yield from _compare_rows(connection, table, batch, digests)
        for record in (one for one in batch if one["kind"] in ("block", "overviews")):
            steps.append(record["rows"]["process_step"][0]["id"])
            yield from _compare_versions(connection, store, record)
        task.advance(len(batch))
    for table, unnamed in present.items():
        for key in unnamed:
            yield Finding(None, "inserted", f"no record names the row of {table} with key {key}")
    for row in run(connection, "version_outside_steps", steps=steps).fetchall():
        cause = f"no record names a row of tile_version for {row.layer} {address_of(row)}"
        yield Finding(None, "inserted", cause)


def _records(connection: Connection, store: Store, vouched: int) -> Iterator[Record]:
    yield from (json.loads(link.record) for link in islice(journal.read(store), vouched))
    while rows := run(connection, "records_after", number=vouched).fetchall():
        vouched = rows[-1].number
        for row in rows:
            with suppress(ValueError):  # The comparison of the chains has named it.
                record = json.loads(row.record)
                if isinstance(record, dict) and record.keys() >= {"number", "kind", "rows"}:
                    yield record


def _compare_rows(
    connection: Connection, table: str, records: Sequence[Record], present: dict[str, bytes]
) -> Iterator[Finding]:
    """Takes the rows that the records name out of `present`."""
    named = [(one["number"], row) for one in records for row in one["rows"].get(table, ())]
    statement = naming("given_row_digests", table=table, key=journal.TABLES[table])
    expected = connection.execute(statement, {"rows": json.dumps([row for _, row in named])})
    for (number, _), (key, digest) in zip(named, expected, strict=True):
        if key not in present:
            yield Finding(number, "removed", f"its row of {table} with key {key} is gone")
        elif present.pop(key) != digest:
            yield Finding(number, "changed", f"its row of {table} with key {key} differs")


def _compare_versions(connection: Connection, store: Store, record: Record) -> Iterator[Finding]:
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
