"""The journal: one hash-chained record for every commit, copied to the store in segments."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from geo_assets.core.errors import StoreError
from geo_assets.core.keys import canonical_json, sha256
from geo_assets.sql import Connection, fetch_one, naming, run
from geo_assets.sql.locks import hold_until_commit, share_until_closed
from geo_assets.storage.store import JOURNAL, Mountable, Store, StoreObject

Row = Mapping[str, object]

TABLES = {
    "recipe": ("version",),
    "revision": ("layer", "number"),
    "source": ("id",),
    "process_step": ("id",),
    "dataset": ("id",),
    "step_input": ("step_id", "number"),
    "reference": ("layer", "revision", "kind"),
    "scene_change": ("layer", "name", "revision"),
    "feature_manifest": ("layer", "first_id"),
    "dataset_version": ("asset", "partition", "number"),
    "release": ("layer", "number"),
    "serving": ("layer", "since"),
    "review": ("layer", "release", "approved"),
    "notification": ("layer", "since"),
    "expiry": ("layer", "release"),
}
"""Those whose rows the records hold, with their keys. Each refers only to earlier ones."""

WRITER_LOCK = "journal writer"
"""Shared by every session that may have records that the store still lacks."""

COPY_LOCK = "journal copy"
"""Held while segments are written to the store."""

START = bytes(32)

MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
"""What reading a record may raise, if something other than a commit put it there."""

_RECORDS_IN_FOLDER = 100
"""Later segments go in numbered folders, so that the last one is found without listing them all."""
_SEGMENT = re.compile(rf"{JOURNAL}/(\d+/)?(?P<first>\d+)-(?P<last>\d+)-(?P<hash>[0-9a-f]+)\.jsonl")


class JournalDamaged(StoreError):
    def __init__(self, number: int, cause: str) -> None:
        super().__init__(
            f"The store's journal is damaged: {cause}.\nWith the database whole, run "
            f"`geo-assets verify --repair`; without it, restore {JOURNAL}/ from a backup."
        )
        self.number, self.cause = number, cause


@dataclass(frozen=True, slots=True)
class Link:
    """A record, with its place in the chain."""

    number: int
    record: bytes
    previous_hash: bytes
    hash: bytes


class Segment(NamedTuple):
    """A file of the store's journal, one record to a line, as its name describes it."""

    name: str
    first: int
    last: int
    hash: str
    """The first digits of its last record's."""


def lock(connection: Connection) -> None:
    """Keep others from appending until this transaction ends. Take it after any other lock."""
    hold_until_commit(connection, "journal")


def append(
    connection: Connection,
    kind: str,
    layer_name: str | None,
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
    record = canonical_json({"number": number, "kind": kind, "layer": layer_name, **plain})
    insert_record(
        connection, Link(number, record, previous, sha256(previous + record)), kind, layer_name
    )


def insert_record(connection: Connection, link: Link, kind: str, layer_name: str | None) -> None:
    run(connection, "append_record", kind=kind, layer=layer_name, **asdict(link))


def insert_rows(connection: Connection, rows: Mapping[str, Sequence[Row]]) -> None:
    """Insert rows that are in the form in which a journal record holds them."""
    for table in sorted(rows, key=list(TABLES).index):
        connection.execute(naming("insert_rows", table=table), {"rows": json.dumps(rows[table])})


def project_id(connection: Connection) -> str:
    """Return the hash of the first record, which only the project and its copies have."""
    row = run(connection, "record_hash", number=1).fetchone()
    return row.hash.hex() if row else ""


def head_at_release(connection: Connection, layer_name: str, release: int | None) -> str | None:
    """Return the hash of the release's record, which depends on every earlier record."""
    row = run(connection, "release_record", layer=layer_name, release=release).fetchone()
    return row.hash.hex() if row else None


def links_after(connection: Connection, number: int) -> list[Link]:
    """Return the database's next records, at most as many as fit in one segment."""
    return [Link(*row) for row in run(connection, "records_after", number=number)]


def all_links_after(connection: Connection, number: int) -> Iterator[Link]:
    while links := links_after(connection, number):
        yield from links
        number = links[-1].number


def as_segment(links: Sequence[Link]) -> StoreObject:
    first, last = links[0], links[-1]
    folder_number = first.number // _RECORDS_IN_FOLDER
    folder = f"{JOURNAL}/{folder_number:09}" if folder_number else JOURNAL
    name = f"{folder}/{first.number:012}-{last.number:012}-{last.hash.hex()[:16]}.jsonl"
    return StoreObject(name, b"".join(link.record + b"\n" for link in links))


def check_store(connection: Connection, store: Store) -> int:
    """Return how many records the store holds. Refuse a store that is ahead of the database."""
    if not (last := _last_segment(store)):
        require_mounted(connection, store)
        return 0
    ours = run(connection, "record_hash", number=last.last).fetchone()
    if not ours or not ours.hash.hex().startswith(last.hash):
        raise StoreError(
            f"The store at {store.uri()} has history that the database lacks. Nothing was "
            "changed.\nRun `geo-assets recover` to restore the database from it, or correct "
            "database or store in the project file."
        )
    return last.last


def require_mounted(connection: Connection, store: Store) -> None:
    """Refuse a store that may be unmounted, before its releases are taken for lost.

    The journal is copied before every release, so a project that has one has had a store.
    """
    if isinstance(store, Mountable) and fetch_one(connection, "has_any_release").present:
        store.require_mounted()


def length(store: Store) -> int:
    return last.last if (last := _last_segment(store)) else 0


def read(store: Store) -> Iterator[Link]:
    """Yield the store's records. Raise JournalDamaged at a segment that breaks the chain."""
    number, previous = 0, START
    for segment in segments(store):
        if segment.first != number + 1:
            raise JournalDamaged(number + 1, f"{segment.name} does not follow record {number}")
        links = []
        for record in store.get(segment.name).splitlines():
            links.append(Link(number + 1, record, previous, sha256(previous + record)))
            number, previous = number + 1, links[-1].hash
        if number != segment.last or not previous.hex().startswith(segment.hash):
            raise JournalDamaged(segment.first, f"{segment.name} does not match its hash")
        yield from links


def segments(store: Store, folder: str = JOURNAL) -> list[Segment]:
    """List the segments under a folder, in order."""
    named = filter(None, map(_SEGMENT.fullmatch, store.listing(folder)))
    found = (
        Segment(match[0], int(match["first"]), int(match["last"]), match["hash"]) for match in named
    )
    return sorted(found, key=lambda segment: segment[1:])


def _last_segment(store: Store) -> Segment | None:
    for folder in reversed([JOURNAL, *store.folders(JOURNAL)]):
        if found := segments(store, folder):
            return found[-1]
    return None


def _as_text(value: object) -> str:
    """Convert a value that JSON cannot hold to text that PostgreSQL can read."""
    match value:
        case bytes():
            return f"\\x{value.hex()}"
        case datetime():
            return value.isoformat()
        case UUID():
            return str(value)
    raise TypeError(f"{type(value).__name__} has no place in the journal")
