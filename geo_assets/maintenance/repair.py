"""Mending what the checks find, as far as that takes no rendering."""

from collections.abc import Iterable
from contextlib import suppress

from geo_assets.core.errors import StoreError
from geo_assets.core.keys import sha256
from geo_assets.ledger import journal
from geo_assets.ledger.losses import beyond_repair, expire_unless_required, mark_lost
from geo_assets.ledger.manifest import manifests_of, rewrite_manifest
from geo_assets.ledger.objects import Damage
from geo_assets.ledger.pending import mark_pending
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.ledger.tile_store import NewTile, TileStore
from geo_assets.lineage.audit.chain import own_chain
from geo_assets.maintenance.checks.files import faulty_files, tiles_to_mend
from geo_assets.maintenance.checks.ledger import faulty_rows
from geo_assets.maintenance.checks.objects import damaged_objects
from geo_assets.maintenance.checks.record import faulty_datasets, faulty_journal, faulty_manifests
from geo_assets.project import Layer
from geo_assets.publish.comparison import FaultyTile
from geo_assets.publish.marker import marker_for
from geo_assets.publish.marking import begin_repair, finish_update
from geo_assets.publish.publishing import deliver
from geo_assets.publish.repair import replace_tiles
from geo_assets.publish.target import Target, file_name, targets_of
from geo_assets.publish.target_state import target_state
from geo_assets.sql import Connection, snapshot
from geo_assets.sql.locks import holding
from geo_assets.storage.store import Store


def repair_record(connection: Connection, store: Store, *, deep: bool) -> None:
    """The journal and the manifests, from the database."""
    with holding(connection, journal.COPY_LOCK):
        if any(faulty_journal(connection, store)):
            _mend_journal(connection, store)
    if names := {one.where for one in faulty_manifests(connection, store, deep=deep)}:
        for record in journal.records(connection):
            for name in manifests_of(record).keys() & names:
                rewrite_manifest(connection, store, record, name)
        store.flush()
    # Only its asset can make a dataset again, and that skips the work while an object is there.
    faulty = faulty_datasets(connection, store, deep=deep)
    if wrong := [one.where for one in faulty if one.kind == "wrong"]:
        store.delete(wrong)


def repair_objects(connection: Connection, store: Store, layer: Layer, *, deep: bool) -> list[int]:
    """From published copies, or else by making their tiles pending.

    Returns the releases that it had to give up.
    """
    spoilt, targets = set[int](), targets_of(connection, layer)
    for damage in damaged_objects(connection, store, layer.name, deep=deep):
        left = [one for one in damage if not _copy_back(TileStore(store, layer.name), one, targets)]
        if wrong := [one.name for one in left if not one.missing]:
            store.delete(wrong)  # Or a build, which goes by their sizes, might use them again.
        mark_lost(
            connection, layer.name, {one.needed.ref.tile for one in left if one.needed.in_ledger}
        )
        spoilt |= beyond_repair(left)
    return expire_unless_required(connection, layer.name, spoilt)


def repair_rows(connection: Connection, layer: str) -> bool:
    """By making their tiles pending. Returns whether there were any."""
    if faulty := faulty_rows(connection, layer):
        with connection.transaction():
            mark_pending(connection, layer, (tile for _, tile in faulty))
    return bool(faulty)


def repair_files(target: Target, store: Store, *, deep: bool) -> None:
    """A file whose bytes are not ours is set aside, not overwritten."""
    with holding(target.connection, target.lock):
        if not (release := layer_state(target.connection, target.layer.name).release):
            return
        if not target.archive:
            _mend_tree(target, store, release, deep)
        elif any(faulty_files(target, deep=deep)):
            target.record_span(0, release)  # So that what is there is not taken for ours.
            with suppress(StoreError):  # It lacks a tile, which is a finding of its own.
                deliver(target, store, release, Author(None))


def _mend_tree(target: Target, store: Store, release: int, deep: bool) -> None:
    held, begun, complete = target_state(target), marker_for(target, release), True
    if held.marker != begun:
        begun = begin_repair(target, release, begun.scope)
    elif not held.is_at(release):
        target.record_span(min(held.low, release), max(held.high, release))

    def can_be_mended(fault: FaultyTile) -> bool:
        nonlocal complete
        is_lost = fault.needed and TileStore(store, target.layer.name).missing(
            [fault.needed.ref._replace(extras=())]
        )
        complete &= not is_lost
        return not is_lost

    faults = tiles_to_mend(target, release, held, deep=deep)
    replace_tiles(target, store, release, filter(can_be_mended, faults))
    if complete:
        finish_update(target, release, begun)


def _copy_back(tiles: TileStore, damage: Damage, targets: Iterable[Target]) -> bool:
    ref = damage.needed.ref._replace(extras=())
    if damage.name == tiles.name(ref):
        name = file_name(ref.tile, ref.format)
        for data in (target.destination.read(name) for target in targets if not target.archive):
            if data and sha256(data) == ref.sha256:
                tiles.put([NewTile(ref, [data])])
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
