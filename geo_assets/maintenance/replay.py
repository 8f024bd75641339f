"""Copy the records that the database lacks from the store's journal into its tables."""

import json
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from geo_assets.core.errors import StoreError
from geo_assets.core.progress import Task
from geo_assets.ledger import journal
from geo_assets.ledger.features import record_features, unpack_features
from geo_assets.ledger.manifest import (
    feature_manifests,
    fetch_manifest,
    has_tiles,
)
from geo_assets.sql import Connection, query, run
from geo_assets.storage.store import Store

_RECORDS_AHEAD = 8
_HEX = r"\\x"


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
    waiting = deque[tuple[journal.Link, Future[bytes]]]()

    def insert_until(left: int) -> None:
        while len(waiting) > left:
            _insert(connection, store, *waiting.popleft())
            task.advance()

    # Threads fetch and convert the next manifests while the database takes in the rows.
    with ThreadPoolExecutor(store.concurrency) as pool:
        for link in journal.read(store):
            if link.number == min(known, stored):
                _check_agreement(connection, store, link)
                task.advance(link.number)
            elif known < link.number <= stored:
                waiting.append((link, pool.submit(_versions_to_copy, store, link)))
                insert_until(_RECORDS_AHEAD)
        insert_until(0)
    return max(stored - known, 0)


def _check_agreement(connection: Connection, store: Store, link: journal.Link) -> None:
    """Raise StoreError unless the database has the same record under this number."""
    ours = run(connection, "record_hash", number=link.number).fetchone()
    if not ours or ours.hash != link.hash:
        raise StoreError(
            f"The database has another history than the store at {store.uri()}. Nothing was "
            "changed.\nRecover into an empty database, or correct store in the project file."
        )


def _insert(
    connection: Connection, store: Store, link: journal.Link, versions: Future[bytes]
) -> None:
    """Insert one journal record, with its rows and the contents of its manifests."""
    record = json.loads(link.record)
    journal.insert_rows(connection, record["rows"])
    journal.insert_record(connection, link, record["kind"], record["layer"])
    try:
        if has_tiles(record):
            run(connection, "make_month", moment=record["rows"]["process_step"][0]["performed_at"])
            with connection.cursor().copy(query("copy_tile_versions_as_text")) as copy:
                copy.write(versions.result())
        for row in feature_manifests(record):
            features = unpack_features(fetch_manifest(store, row))
            record_features(connection, row["layer"], row["revision"], features)
    except StoreError as error:
        cause = str(error).partition("\n")[0]
        raise StoreError(
            f"{cause} Nothing was changed.\nRecovery needs every manifest: restore it from a "
            "backup, or move the store aside and build anew."
        ) from error


def _versions_to_copy(store: Store, link: journal.Link) -> bytes:
    """Return the tile versions that a record's manifest lists, in the text format of COPY."""
    if not has_tiles(record := json.loads(link.record)):
        return b""
    (step,), (manifest,) = record["rows"]["process_step"], record["rows"]["dataset"]
    # The first letter is escaped, so that a layer named None is not taken for a null.
    layer = f"\\{ord(manifest['layer'][0]):03o}{manifest['layer'][1:]}"
    shared = f"{layer}\t{record['revision']}\t{step['id']}\t{step['performed_at']}"
    lines = []
    for tile, key, source, digest, size, valid, inputs, used, left_out in json.loads(
        fetch_manifest(store, manifest)
    )["tiles"]:
        numbers = f"{size}\t{valid}\t{inputs}\t{None if used == inputs else used}\t{left_out}"
        digests = "\t".join([_HEX + each if each else "None" for each in (key, source, digest)])
        lines.append(f"{shared}\t{tile}\t{digests}\t{numbers}\n")
    # No layer's name has any of these signs, so a whole manifest can be converted at once.
    return "".join(lines).encode().translate(bytes.maketrans(b"/[]", b"\t{}"))
