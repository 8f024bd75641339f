"""Copy the records that the database lacks from the store's journal into its tables."""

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
    """Replay the journal into an empty database, or into an old backup of the lost one.

    Returns:
        The number of records that were added.

    Raises:
        StoreError: If the store is empty, has lost a manifest or belongs to another database.
    """
    stored = journal.length(store)  # Read this first, because a running build writes it last.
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
    """Raise StoreError unless the database has the same record under this number."""
    ours = run(connection, "record_hash", number=link.number).fetchone()
    if not ours or ours.hash != link.hash:
        raise StoreError(
            f"The database has another history than the store at {store.uri()}. Nothing was "
            "changed.\nRecover into an empty database, or correct store in the project file."
        )


def _insert(connection: Connection, store: Store, link: journal.Link) -> None:
    """Insert one journal record, with its rows and the contents of its manifests."""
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
    """Insert the tile versions that the manifest of a commit lists."""
    versions = read_manifest(store, record)
    (step,) = record["rows"]["process_step"]
    built_at = datetime.fromisoformat(step["performed_at"])
    run(connection, "make_month", moment=built_at)
    (manifest,) = record["rows"]["dataset"]
    record_versions(
        connection,
        versions,
        step_id=UUID(step["id"]),
        built_at=built_at,
        layer=manifest["layer"],
        revision=record["revision"],
    )
