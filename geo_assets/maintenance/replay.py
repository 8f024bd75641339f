"""Giving the database's append-only tables what the store's journal has and they lack."""

import json
from datetime import datetime
from uuid import UUID

from geo_assets.core.errors import StoreError
from geo_assets.core.progress import Task
from geo_assets.ledger import journal
from geo_assets.ledger.entries import record_versions
from geo_assets.ledger.features import record_features, unpack_features
from geo_assets.ledger.manifest import (
    JournalRecord,
    feature_manifests,
    fetch_manifest,
    has_tiles,
    read_manifest,
)
from geo_assets.sql import Connection, run
from geo_assets.storage.store import Store


def replay(connection: Connection, store: Store) -> int:
    """Into an empty database, or an old copy of the one that was lost. Returns how many records."""
    stored = journal.length(store)  # First: a run under way writes to the store last.
    last = run(connection, "last_record").fetchone()
    if not stored and not last:
        raise StoreError(
            f"The store at {store.uri()} has no history to recover.\n"
            "Mount it, or correct store in the project file."
        )
    known = last.number if last else 0
    task = Task("Reading the journal", stored)
    for link in journal.read(store):
        if link.number == min(known, stored):
            _check_agreement(connection, store, link)
        elif known < link.number <= stored:
            _insert(connection, store, link)
        task.advance()
    return max(stored - known, 0)


def _check_agreement(connection: Connection, store: Store, link: journal.Link) -> None:
    ours = run(connection, "record_hash", number=link.number).fetchone()
    if not ours or ours.hash != link.hash:
        raise StoreError(
            f"The database has another history than the store at {store.uri()}. Nothing was "
            "changed.\nRecover into an empty database, or correct store in the project file."
        )


def _insert(connection: Connection, store: Store, link: journal.Link) -> None:
    record = json.loads(link.record)
    journal.insert_rows(connection, record["rows"])
    journal.insert_record(connection, link, record["kind"], record["layer"])
    try:
        if has_tiles(record):
            _insert_versions(connection, store, record)
        for row in feature_manifests(record):
            versions = unpack_features(fetch_manifest(store, row))
            record_features(connection, row["layer"], row["revision"], versions)
    except StoreError as error:
        cause = str(error).partition("\n")[0]
        raise StoreError(
            f"{cause} Nothing was changed.\nRecovery needs every manifest: restore it from a "
            "backup, or move the store aside and build anew."
        ) from error


def _insert_versions(connection: Connection, store: Store, record: JournalRecord) -> None:
    versions = read_manifest(store, record)
    (step,) = record["rows"]["process_step"]
    built_at = datetime.fromisoformat(step["performed_at"])
    run(connection, "make_month", moment=built_at)
    commit = {"layer": record["layer"], "revision": record["revision"]}
    record_versions(connection, versions, step_id=UUID(step["id"]), built_at=built_at, **commit)
