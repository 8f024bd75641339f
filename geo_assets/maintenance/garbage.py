"""Delete the objects in the store that nothing needs any more.

A file is deleted only if its name has one of the forms that geo-assets writes.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from geo_assets.core.files import DRAFT
from geo_assets.ledger import journal
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.losses import mark_lost
from geo_assets.ledger.objects import NeededObjects
from geo_assets.ledger.retention import expire, kept_releases
from geo_assets.ledger.status import layer_state
from geo_assets.maintenance.dead_tiles import DeadTiles
from geo_assets.sql import Connection, run
from geo_assets.sql.locks import DATASETS_LOCK, holding, holding_when_free, objects_lock
from geo_assets.storage.store import (
    CHECKPOINTS,
    DATASETS,
    JOURNAL,
    MANIFESTS,
    Listed,
    Store,
    manifest_name,
)

_DIGEST = "[0-9a-f]{64}"
_OWN_NAME = re.compile(
    rf"{MANIFESTS}/[^/]+/{_DIGEST}\.json"
    rf"|{DATASETS}/[^/]+/{_DIGEST}/{_DIGEST}(\.[^/]+)?"
    rf"|{CHECKPOINTS}/[^/]+/[^/]+/\d+-\d+-\d+\.json"
    rf"|.*/{DRAFT.pattern}"
)
"""Matches the names of manifests, datasets and checkpoints, and of interrupted writes."""


@dataclass(slots=True)
class GarbageCollector:
    """Deletes unneeded objects, and counts them and their bytes. A dry run only counts."""

    connection: Connection
    store: Store
    dry_run: bool
    objects: int = 0
    bytes: int = 0

    def collect_layer(self, layer_name: str, keep: int) -> list[int]:
        """Expire all but the newest `keep` releases and the served one, and delete their objects.

        This waits until no build is using the layer. It returns the releases that it expired.
        """
        with holding_when_free(self.connection, objects_lock(layer_name)):
            journal.check_store(self.connection, self.store)
            kept = kept_releases(self.connection, layer_name)
            staying = {*kept[-keep:], *layer_state(self.connection, layer_name).required_releases}
            expired = self._expire(layer_name, set(kept) - staying)
            # A recent release may have expired only because the store was unmounted at the time.
            # Its objects are kept, so that a rollback to it still works.
            staying.update(self._all_releases(layer_name)[-keep:])
            self._collect_objects(layer_name, staying, keeps_ledger=True)
        return expired

    def collect_dropped_layer(self, layer_name: str) -> list[int]:
        """Delete all tiles and arrays of a layer that is no longer in the project file.

        The tiles are marked as lost, so they are built again if the layer is put back. This waits
        until no build is using the layer. It returns the releases that it expired.
        """
        with holding_when_free(self.connection, objects_lock(layer_name)):
            expired = self._expire(layer_name, kept_releases(self.connection, layer_name))
            in_ledger = NeededObjects(self.connection, layer_name, releases=())
            for column in () if self.dry_run else in_ledger.columns():
                tiles = [needed.ref.tile for needed in in_ledger.in_column(column)]
                mark_lost(self.connection, layer_name, tiles)
            self._collect_objects(layer_name, (), keeps_ledger=False)
        return expired

    def collect_datasets(self, kept: Mapping[str, Collection[int]]) -> None:
        """Delete the stored datasets that are neither current nor a scene that a layer needs.

        Args:
            kept: For each layer, the releases whose scenes must stay.
        """
        with holding_when_free(self.connection, DATASETS_LOCK):
            rows = run(self.connection, "current_dataset_objects").fetchall()
            for layer_name, releases in kept.items():
                rows += run(
                    self.connection, "scene_objects", layer=layer_name, releases=list(releases)
                )
            self._copy_journal()
            self._keep_only(DATASETS, {row.object for row in rows})

    def collect_checkpoints(self) -> None:
        """Delete the checkpoints that dead runs of format version 1 left behind."""
        self._keep_only(CHECKPOINTS, ())

    def collect_journal_drafts(self) -> None:
        """Delete the temporary files that interrupted writes left in the journal's folder."""
        with holding(self.connection, journal.COPY_LOCK):
            self._keep_only(JOURNAL, ())

    def _expire(self, layer_name: str, releases: Collection[int]) -> list[int]:
        """Record the expiry in the database and in the store, and return the sorted releases."""
        if not self.dry_run:
            expire(self.connection, layer_name, releases)
        self._copy_journal()
        return sorted(releases)

    def _copy_journal(self) -> None:
        """Bring the store's journal up to date, or in a dry run only check it.

        Call this before deleting anything. Otherwise a database that is later recovered from the
        store would still expect the deleted objects.
        """
        (journal.check_store if self.dry_run else copy_journal)(self.connection, self.store)

    def _collect_objects(
        self, layer_name: str, releases: Collection[int], *, keeps_ledger: bool
    ) -> None:
        """Delete the tiles that are not to stay, and the manifests of unfinished work.

        The contributor maps and the manifests of all commits stay, even after a release has
        expired, because the lineage needs them.
        """
        dead = DeadTiles(
            self.connection, self.store, layer_name, releases, keeps_ledger, self.dry_run
        )
        for freed in dead.collect():
            self.objects += 1
            self.bytes += freed
        recorded = {manifest_name(*row) for row in run(self.connection, "manifest_digests")}
        self._keep_only(f"{MANIFESTS}/{layer_name}", recorded)

    def _all_releases(self, layer_name: str) -> list[int]:
        """Return the numbers of the layer's releases in order, including the expired ones."""
        rows = run(self.connection, "release_numbers", layer=layer_name)
        return sorted(row.number for row in rows)

    def _keep_only(self, prefix: str, needed: Collection[str]) -> None:
        """Delete the objects under a prefix that geo-assets wrote, except the needed ones."""
        self._delete(
            {
                name: listed
                for name, listed in self.store.listing(prefix).items()
                if name not in needed and _OWN_NAME.fullmatch(name)
            }
        )

    def _delete(self, garbage: Mapping[str, Listed]) -> None:
        if garbage and not self.dry_run:
            self.store.delete(list(garbage))
        self.objects += len(garbage)
        self.bytes += sum(listed.size for listed in garbage.values())
