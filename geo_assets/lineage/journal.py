"""The journal: one hash-chained record for every commit, copied to the store in segments."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from uuid import UUID

from psycopg import sql

from geo_assets.errors import StoreError
from geo_assets.keys import canonical_json, sha256
from geo_assets.sql import Connection, one, query, run
from geo_assets.sql.locks import hold_until_commit, holding
from geo_assets.store import JOURNAL, Store, StoreObject

Row = Mapping[str, object]

_SEGMENT = re.compile(rf"{JOURNAL}/\d+-(?P<last>\d+)-(?P<hash>[0-9a-f]+)\.jsonl")


def lock(connection: Connection) -> None:
    """Keep others from appending until this transaction ends. Take it after any other lock."""
    hold_until_commit(connection, "journal")


def append(
    connection: Connection,
    kind: str,
    layer: str,
    rows: Mapping[str, Sequence[Row]],
    **details: object,
) -> None:
    """Insert rows into append-only tables, in the order given, and chain a record of them."""
    plain = json.loads(json.dumps({"rows": rows, **details}, default=_as_text))
    lock(connection)
    for table, new in plain["rows"].items():
        insert = sql.SQL(query("insert_rows").decode()).format(table=sql.Identifier(table))
        connection.execute(insert, {"rows": json.dumps(new)})
    last = run(connection, "last_record").fetchone()
    number, previous = (last.number + 1, last.hash) if last else (1, bytes(32))
    record = canonical_json({"number": number, "kind": kind, "layer": layer, **plain})
    run(
        connection,
        "append_record",
        number=number,
        kind=kind,
        layer=layer,
        record=record,
        previous_hash=previous,
        hash=sha256(previous + record),
    )


def export(connection: Connection, store: Store) -> None:
    """Copy to the store the records that it lacks, one to a line."""
    with holding(connection, "journal export"):
        exported = check_store(connection, store)
        while records := run(connection, "records_after", number=exported).fetchall():
            first, last = records[0], records[-1]
            name = f"{JOURNAL}/{first.number:012}-{last.number:012}-{last.hash.hex()[:16]}.jsonl"
            store.put([StoreObject(name, b"".join(row.record + b"\n" for row in records))])
            store.flush()
            exported = last.number


def check_store(connection: Connection, store: Store) -> int:
    """How many records the store holds. Refuses a store that is not this database's."""
    released = one(connection, "any_release").present  # First: a release follows an export.
    segments = [found for name in store.listing(JOURNAL) if (found := _SEGMENT.fullmatch(name))]
    if not segments and released:
        raise StoreError(
            f"The database has releases, but the store at {store.uri()} is empty. Nothing was "
            "changed.\nMount or restore the store, or correct store in the project file. A new "
            "project needs a database of its own."
        )
    if not segments:
        return 0
    last = int(segments[-1]["last"])
    ours = run(connection, "record_hash", number=last).fetchone()
    if not ours or not ours.hash.hex().startswith(segments[-1]["hash"]):
        raise StoreError(
            f"The store at {store.uri()} has history that the database lacks. Nothing was "
            "changed.\nUse the database that it was built with, or to start again move the store "
            "and the published folders aside."
        )
    return last


def _as_text(value: object) -> str:
    """In the form that PostgreSQL reads."""
    match value:
        case bytes():
            return f"\\x{value.hex()}"
        case datetime():
            return value.isoformat()
        case UUID():
            return str(value)
    raise TypeError(f"{type(value).__name__} has no place in the journal")
