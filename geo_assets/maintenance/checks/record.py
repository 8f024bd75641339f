"""The objects that belong to no tile: the journal, the manifests and users' datasets."""

from collections.abc import Iterator

from geo_assets.core.files import file_sha256
from geo_assets.core.temporary import temporary_folder
from geo_assets.ledger import journal
from geo_assets.maintenance.findings import Finding, Kind
from geo_assets.sql import Connection, run
from geo_assets.sql.locks import DATASETS_LOCK, sharing
from geo_assets.storage.store import DATASETS, MANIFESTS, Store, manifest_name


def faulty_journal(connection: Connection, store: Store) -> Iterator[Finding]:
    """The first break in it. Records that a killed run did not copy are no fault."""
    journal.check_store(connection, store)
    try:
        for _ in journal.read(store):
            pass
    except journal.JournalDamaged as damage:
        yield Finding("wrong", "journal", None, damage.cause)


def faulty_manifests(connection: Connection, store: Store, *, deep: bool) -> Iterator[Finding]:
    rows = run(connection, "manifest_digests").fetchall()  # First: they follow their manifests.
    present = store.listing(MANIFESTS)
    for layer, digest in rows:
        name = manifest_name(layer, digest)
        if kind := _fault(store, name, digest if deep else None, name in present):
            yield Finding(kind, "manifest", layer, name)


def faulty_datasets(connection: Connection, store: Store, *, deep: bool) -> Iterator[Finding]:
    with sharing(connection, DATASETS_LOCK):
        rows = run(connection, "held_objects").fetchall()
        present = store.listing(DATASETS)
        for name, digest in rows:
            if kind := _fault(store, name, digest if deep else None, name in present):
                yield Finding(kind, "dataset", None, name)


def _fault(store: Store, name: str, digest: bytes | None, present: bool) -> Kind | None:
    if not present:
        return "missing"
    if digest is None:
        return None
    with temporary_folder() as folder:  # A dataset may not fit in memory.
        store.copy_to(name, copy := folder / "copy")
        return None if file_sha256(copy) == digest else "wrong"
