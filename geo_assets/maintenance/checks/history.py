"""Check the stored objects that are not tiles: the journal, the manifests and the datasets."""

from collections.abc import Iterator

from geo_assets.core.files import file_sha256
from geo_assets.core.temporary import temporary_folder
from geo_assets.ledger import journal
from geo_assets.maintenance.findings import Finding, Kind
from geo_assets.sql import Connection, run
from geo_assets.sql.locks import DATASETS_LOCK, sharing
from geo_assets.storage.store import DATASETS, MANIFESTS, Store, manifest_name


def faulty_journal(connection: Connection, store: Store) -> Iterator[Finding]:
    """Yield the first damaged or missing record of the store's journal, if there is one.

    Records that a killed run did not copy to the store are not reported, because the next command
    that writes will copy them. Raises an error if the store has records that the database lacks.
    """
    journal.check_store(connection, store)
    try:
        for _ in journal.read(store):
            pass
    except journal.JournalDamaged as damage:
        yield Finding("wrong", "journal", None, damage.cause)


def faulty_manifests(connection: Connection, store: Store, *, deep: bool) -> Iterator[Finding]:
    """Yield the recorded manifests that the store lacks and, with `deep`, the altered ones."""
    # A running build stores a manifest before it records the row. Reading the rows before the
    # listing therefore never makes a new manifest look missing.
    rows = run(connection, "manifest_digests").fetchall()
    present = store.listing(MANIFESTS)
    for layer, digest in rows:
        name = manifest_name(layer, digest)
        if kind := _check_object(store, name, digest if deep else None, name in present):
            yield Finding(kind, "manifest", layer, name)


def faulty_datasets(connection: Connection, store: Store, *, deep: bool) -> Iterator[Finding]:
    """Yield the current datasets that the store lacks and, with `deep`, the altered ones."""
    with sharing(connection, DATASETS_LOCK):
        rows = run(connection, "current_dataset_objects").fetchall()
        present = store.listing(DATASETS)
        for name, digest in rows:
            if kind := _check_object(store, name, digest if deep else None, name in present):
                yield Finding(kind, "dataset", None, name)


def _check_object(store: Store, name: str, digest: bytes | None, present: bool) -> Kind | None:
    """Return what is wrong with an object, or None. It is read only if a digest is given."""
    if not present:
        return "missing"
    if digest is None:
        return None
    with temporary_folder() as folder:  # A dataset may not fit in memory.
        store.copy_to(name, copy := folder / "copy")
        return None if file_sha256(copy) == digest else "wrong"
