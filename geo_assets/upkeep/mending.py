"""Mending what the checks find, as far as that takes no rendering."""

import os
from collections.abc import Iterable
from pathlib import Path

from geo_assets.delivery.target import Target, copy_out, holds
from geo_assets.errors import StoreError
from geo_assets.files import flush_file_system, remove_if_empty
from geo_assets.lineage import journal
from geo_assets.lineage.audit.chain import own_chain
from geo_assets.lineage.manifest import has_manifest, manifest_of, rewrite_manifest
from geo_assets.project import Layer
from geo_assets.sql import Connection, snapshot
from geo_assets.sql.locks import holding
from geo_assets.state.losses import beyond_repair, give_up, mark_lost
from geo_assets.state.objects import Damage
from geo_assets.state.pending import ask_again
from geo_assets.state.status import standing_of
from geo_assets.store import Store, StoreObject
from geo_assets.upkeep.checks.files import faulty_files
from geo_assets.upkeep.checks.ledger import faulty_rows
from geo_assets.upkeep.checks.objects import damaged_objects
from geo_assets.upkeep.checks.record import faulty_datasets, faulty_journal, faulty_manifests


def mend_record(connection: Connection, store: Store, *, deep: bool) -> None:
    """The journal and the manifests, from the database."""
    with holding(connection, journal.COPY_LOCK):
        if any(faulty_journal(connection, store)):
            _mend_journal(connection, store)
    if names := {one.where for one in faulty_manifests(connection, store, deep=deep)}:
        for record in filter(has_manifest, journal.records(connection)):
            if manifest_of(record) in names:
                rewrite_manifest(connection, store, record)
        store.flush()
    # Only its asset can make a dataset again, and that skips the work while an object is there.
    faulty = faulty_datasets(connection, store, deep=deep)
    if wrong := [one.where for one in faulty if one.kind == "wrong"]:
        store.delete(wrong)


def mend_objects(connection: Connection, store: Store, layer: Layer, *, deep: bool) -> list[int]:
    """From published copies, or else by making their tiles pending.

    Returns the releases that it had to give up.
    """
    spoilt = set[int]()
    for damage in damaged_objects(connection, store, layer.name, deep=deep):
        left = [one for one in damage if not _copy_back(store, one, layer.targets)]
        if wrong := [one.name for one in left if not one.missing]:
            store.delete(wrong)  # Or a build, which goes by their sizes, might use them again.
        mark_lost(connection, layer.name, {one.needed.tile for one in left if one.needed.in_ledger})
        spoilt |= beyond_repair(left)
    return give_up(connection, layer.name, spoilt)


def mend_rows(connection: Connection, layer: str) -> bool:
    """By making their tiles pending. Returns whether there were any."""
    if faulty := faulty_rows(connection, layer):
        with connection.transaction():
            ask_again(connection, layer, (tile for _, tile in faulty))
    return bool(faulty)


def mend_files(target: Target, store: Store, *, deep: bool) -> None:
    """A file whose bytes are not ours is set aside, not overwritten."""
    with holding(target.connection, target.lock):
        if not (release := standing_of(target.connection, target.layer).release):
            return
        (low, high), thinned, complete = target.span(), set[Path](), True
        if behind := (low, high) != (release, release):  # As a publish does, in case it is killed.
            target.record_span(min(low, release), high and max(high, release))
        for _, tile, path, needed in faulty_files(target, deep=deep or behind):
            if needed and store.sizes(needed.names[:1]) != [needed.size]:
                complete = False
                continue
            if os.path.lexists(path) and not target.is_ours(tile, path):
                target.set_aside(path)
            if needed:
                copy_out(store, needed.names[0], path, needed.sha256)
            else:
                path.unlink(missing_ok=True)
                thinned.update(path.parents[:2])
        remove_if_empty(thinned | target.remove_drafts())
        if complete and target.folder.is_dir():
            flush_file_system(target.folder)
            target.record_span(release, release)


def _copy_back(store: Store, damage: Damage, targets: Iterable[Path]) -> bool:
    needed = damage.needed
    if damage.name == needed.names[0]:
        for path in (folder / f"{needed.tile}{Path(damage.name).suffix}" for folder in targets):
            if holds(path, needed.size, needed.sha256):
                store.put([StoreObject(damage.name, path.read_bytes())])
                return True
    return False


def _mend_journal(connection: Connection, store: Store) -> None:
    """The last segment's name, which `check_store` has matched, vouches for a whole chain."""
    with snapshot(connection):
        if own_chain(connection)[1]:
            raise StoreError(
                "The journal is damaged both in the store and in the database.\n"
                "Restore one of the two from a backup; `geo-assets audit` says more."
            )
    done = 0
    for segment in journal.segments(store):
        while done < segment.last:  # Through any gap before it, and then the segment itself.
            until = segment.first - 1 if done < segment.first - 1 else segment.last
            links = [one for one in journal.links_after(connection, done) if one.number <= until]
            if until < segment.last or store.get(segment.name) != journal.as_segment(links).data:
                store.put_durably(journal.as_segment(links))
            done = links[-1].number
