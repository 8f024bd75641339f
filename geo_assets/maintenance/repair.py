"""Repair the damage that the checks find, without rendering.

A tile that can only be restored by rendering is made pending, and the caller runs the build.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from geo_assets.core.errors import StoreError
from geo_assets.core.keys import sha256
from geo_assets.ledger import journal
from geo_assets.ledger.losses import (
    damaged_ledger_tiles,
    expire_unless_required,
    mark_lost,
    unrepairable_releases,
)
from geo_assets.ledger.manifest import manifests_of, rewrite_manifest
from geo_assets.ledger.packs.layout import PackId
from geo_assets.ledger.pending import mark_pending
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.ledger.tile_store import DamagedObject, TileStore
from geo_assets.lineage.audit.chain import own_chain
from geo_assets.maintenance.checks.files import faulty_files, tiles_to_repair
from geo_assets.maintenance.checks.history import faulty_datasets, faulty_journal, faulty_manifests
from geo_assets.maintenance.checks.ledger import RowCheck
from geo_assets.maintenance.checks.objects import damage_in, damaged_objects
from geo_assets.project import Layer
from geo_assets.publish.comparison import FaultyTile
from geo_assets.publish.marker import marker_for
from geo_assets.publish.marking import begin_repair, finish_update
from geo_assets.publish.publishing import write_release
from geo_assets.publish.repair import replace_tiles
from geo_assets.publish.target import Target, file_name, targets_of
from geo_assets.publish.target_state import target_state
from geo_assets.sql import Connection, snapshot
from geo_assets.sql.database import Database
from geo_assets.sql.locks import holding
from geo_assets.storage.store import Store


def repair_record(connection: Connection, store: Store, *, deep: bool) -> None:
    """Rewrite the store's journal and manifests from the database, and delete damaged datasets."""
    with holding(connection, journal.COPY_LOCK):
        if any(faulty_journal(connection, store)):
            _repair_journal(connection, store)
    if names := {finding.where for finding in faulty_manifests(connection, store, deep=deep)}:
        for link in journal.all_links_after(connection, 0):
            record = json.loads(link.record)
            for name in manifests_of(record).keys() & names:
                rewrite_manifest(connection, store, record, name)
        store.flush()
    # Only the user's asset can recreate a dataset, and it skips the work while the object exists.
    faulty = faulty_datasets(connection, store, deep=deep)
    if wrong := [finding.where for finding in faulty if finding.kind == "wrong"]:
        store.delete(wrong)


def repair_objects(connection: Connection, store: Store, layer: Layer, *, deep: bool) -> list[int]:
    """Restore a layer's damaged tiles from published copies, and mark the rest to be built again.

    A release that neither way can restore is expired. Returns the numbers of those releases.
    """
    tiles, targets = TileStore(connection, store, layer.name), targets_of(connection, layer)
    unrepairable = set[int]()
    tiles.packs.adopt()
    for found in damaged_objects(connection, tiles, deep=deep):
        for name in {damage.object.name for damage in found if not damage.object.missing}:
            if pack := PackId.parse(name):
                tiles.packs.salvage(pack)
        suspects = {damage.needed.ref.work_key: damage.needed for damage in found}
        damages = damage_in(tiles, list(suspects.values()), deep=True)
        # A build checks only a pack's size before it reuses it, so wrong bytes must not stay.
        tiles.delete_damaged(damage.object for damage in damages)
        copies = {damage.object: _published_copy(damage.object, targets) for damage in damages}
        tiles.restore((damaged.ref, data) for damaged, data in copies.items() if data)
        remaining = [damage for damage in damages if not copies[damage.object]]
        mark_lost(connection, layer.name, damaged_ledger_tiles(remaining))
        unrepairable |= unrepairable_releases(remaining)
    return expire_unless_required(connection, layer.name, unrepairable)


def repair_rows(connection: Connection, database: Database, layer_name: str) -> bool:
    """Make the tiles with faulty ledger rows pending, and return whether there were any."""
    if faulty := RowCheck(connection, database, layer_name).faulty_rows():
        with connection.transaction():
            mark_pending(connection, layer_name, (tile for _, tile in faulty))
    return bool(faulty)


def repair_files(target: Target, store: Store, *, deep: bool) -> None:
    """Make a target match the served release.

    A file that this project did not write is moved aside instead of being overwritten.
    """
    with holding(target.connection, target.lock):
        if not (release := layer_state(target.connection, target.layer.name).release):
            return
        if not target.archive:
            _repair_tree(target, store, release, deep)
        elif any(faulty_files(target, deep=deep)):
            # Forget what was published, so that the existing archive is not trusted as our own.
            target.record_span(0, release)
            # The store may lack a tile, which the check of objects reports separately.
            with suppress(StoreError):
                write_release(target, store, release, Author(None))


def _repair_tree(target: Target, store: Store, release: int, deep: bool) -> None:
    """Replace the faulty tiles of a folder or a bucket.

    The target is marked as complete only if the store had every tile that it needed.
    """
    tiles = TileStore(target.connection, store, target.layer.name)
    state, marker, complete = target_state(target), marker_for(target, release), True
    if state.marker != marker:
        marker = begin_repair(target, release, marker.scope)
    elif not state.is_at(release):
        target.record_span(min(state.low, release), max(state.high, release))

    def can_be_repaired(faulty: FaultyTile) -> bool:
        nonlocal complete
        is_lost = faulty.needed and tiles.missing([faulty.needed.ref._replace(extras=())])
        complete &= not is_lost
        return not is_lost

    faulty_tiles = tiles_to_repair(target, release, state, deep=deep)
    replace_tiles(target, store, release, filter(can_be_repaired, faulty_tiles))
    if complete:
        finish_update(target, release, marker)


def _published_copy(damaged: DamagedObject, targets: Iterable[Target]) -> bytes | None:
    """Return a tile's bytes from a folder or bucket that has them."""
    if damaged.kind == "tiles":  # Extra objects are never published.
        name = file_name(damaged.ref.tile, damaged.ref.format)
        for data in (target.backend.read(name) for target in targets if not target.archive):
            if data and sha256(data) == damaged.ref.sha256:
                return data
    return None


def _repair_journal(connection: Connection, store: Store) -> None:
    """Rewrite the missing and altered segments of the store's journal from the database.

    The database's records can be trusted if their hash chain is unbroken, because `check_store`
    has already matched that chain with the hash in the name of the store's last segment.
    """
    with snapshot(connection):
        if own_chain(connection)[1]:
            raise StoreError(
                "The journal is damaged both in the store and in the database.\n"
                "Restore either of them from a backup. `geo-assets audit` lists the damage."
            )
    done = 0
    for segment in journal.segments(store):
        # Fill any gap before the segment first, and then check the segment itself.
        while done < segment.last:
            until = segment.first - 1 if done < segment.first - 1 else segment.last
            links = [link for link in journal.links_after(connection, done) if link.number <= until]
            rewritten = journal.as_segment(links)
            if until < segment.last or store.get(segment.name) != rewritten.data:
                # It goes beside its successor, because format version 1 had no subfolders.
                name = PurePosixPath(segment.name).with_name(PurePosixPath(rewritten.name).name)
                store.put_durably(rewritten._replace(name=str(name)))
            done = links[-1].number
