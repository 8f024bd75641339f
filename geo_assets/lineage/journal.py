"""The journal: one hash-chained record for every commit, copied to the store in segments."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from geo_assets.errors import StoreError
from geo_assets.keys import canonical_json, sha256
from geo_assets.sql import Connection, naming, one, run
from geo_assets.sql.locks import hold_until_commit, holding, share_until_closed
from geo_assets.store import JOURNAL, Store, StoreObject

Row = Mapping[str, object]

TABLES = {
    "recipe": ("version",),
    "revision": ("layer", "number"),
    "source": ("id",),
    "process_step": ("id",),
    "dataset": ("id",),
    "step_input": ("step_id", "number"),
    "scene_change": ("layer", "name", "revision"),
    "dataset_version": ("asset", "partition", "number"),
    "release": ("layer", "number"),
    "serving": ("layer", "since"),
}
"""Those whose rows the records hold, with their keys. Each refers only to earlier ones."""

WRITER_LOCK = "journal writer"
"""Shared by every session that may have records that the store still lacks."""

START = bytes(32)

_SEGMENT = re.compile(rf"{JOURNAL}/(?P<first>\d+)-(?P<last>\d+)-(?P<hash>[0-9a-f]+)\.jsonl")


class JournalDamaged(StoreError):
    def __init__(self, number: int, cause: str) -> None:
        super().__init__(
            f"The store's journal is damaged: {cause}.\nRestore {JOURNAL}/ from a backup."
        )
        self.number, self.cause = number, cause


@dataclass(frozen=True, slots=True)
class Link:
    """A record of the journal in the store."""

    number: int
    record: bytes
    hash: bytes


def lock(connection: Connection) -> None:
    """Keep others from appending until this transaction ends. Take it after any other lock."""
    hold_until_commit(connection, "journal")


def append(
    connection: Connection,
    kind: str,
    layer: str | None,
    rows: Mapping[str, Sequence[Row]],
    **details: object,
) -> None:
    """Insert rows into append-only tables, and chain a record of them."""
    plain = json.loads(json.dumps({"rows": rows, **details}, default=_as_text))
    lock(connection)
    share_until_closed(connection, WRITER_LOCK)
    insert_rows(connection, plain["rows"])
    last = run(connection, "last_record").fetchone()
    number, previous = (last.number + 1, last.hash) if last else (1, START)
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


def insert_rows(connection: Connection, rows: Mapping[str, Sequence[Row]]) -> None:
    """As a record holds them."""
    for table in sorted(rows, key=list(TABLES).index):
        connection.execute(naming("insert_rows", table=table), {"rows": json.dumps(rows[table])})


def head_at_release(connection: Connection, layer: str, release: int | None) -> str | None:
    """The hash of the release's record, which vouches for every record up to it."""
    row = run(connection, "release_record", layer=layer, release=release).fetchone()
    return row.hash.hex() if row else None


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
    segments = _segments(store)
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


def length(store: Store) -> int:
    return max((int(segment["last"]) for segment in _segments(store)), default=0)


def read(store: Store) -> Iterator[Link]:
    """The store's records. Raises JournalDamaged at a segment that does not continue the chain."""
    number, link = 0, START
    for segment in _segments(store):
        if int(segment["first"]) != number + 1:
            raise JournalDamaged(number + 1, f"{segment[0]} does not follow record {number}")
        links = []
        for record in store.get(segment[0]).splitlines():
            number, link = number + 1, sha256(link + record)
            links.append(Link(number, record, link))
        if number != int(segment["last"]) or not link.hex().startswith(segment["hash"]):
            raise JournalDamaged(int(segment["first"]), f"{segment[0]} does not match its hash")
        yield from links


def _segments(store: Store) -> list[re.Match[str]]:
    return [found for name in store.listing(JOURNAL) if (found := _SEGMENT.fullmatch(name))]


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
