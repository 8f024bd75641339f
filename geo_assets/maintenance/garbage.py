"""Removing the objects that nothing needs. A file with a name unlike ours is never touched."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from geo_assets.core.files import DRAFT
from geo_assets.core.formats import EXTENSIONS
from geo_assets.core.progress import Task
from geo_assets.ledger import journal
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.checkpoints import LIFE_IN_DAYS
from geo_assets.ledger.losses import mark_lost
from geo_assets.ledger.objects import NeededObjects
from geo_assets.ledger.retention import expire, kept_releases
from geo_assets.ledger.status import layer_state
from geo_assets.ledger.tile_store import TileStore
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
    old_checkpoints,
)

_DIGEST = "[0-9a-f]{64}"
_COLUMN = re.compile(r"layers/[^/]+/\w+/([12]?[0-9])/([0-9]{1,9})")
_OURS = re.compile(
    rf"{_COLUMN.pattern}/[0-9]+-{_DIGEST}\.({'|'.join(EXTENSIONS.values())}|npz\.zst)"
    rf"|{MANIFESTS}/[^/]+/{_DIGEST}\.json"
    rf"|{DATASETS}/[^/]+/{_DIGEST}/{_DIGEST}(\.[^/]+)?"
    rf"|.*/{DRAFT.pattern}"
)


@dataclass(slots=True)
class GarbageCollector:
    """Deletes, unless it is a dry run, and counts."""

    connection: Connection
    store: Store
    dry_run: bool
    objects: int = 0
    bytes: int = 0

    def layer(self, layer: str, keep: int) -> list[int]:
        """Keep so many releases, and the served one. Returns those that expire."""
        with holding_when_free(self.connection, objects_lock(layer)):
            kept = kept_releases(self.connection, layer)
            staying = {*kept[-keep:], *layer_state(self.connection, layer).required_releases}
            going = self._expire(layer, set(kept) - staying)
            # Recent ones that expired while the store was only unmounted can still be returned to.
            staying.update(self._releases(layer)[-keep:])
            self._columns(
                layer, ("tiles", "arrays"), NeededObjects(self.connection, layer, staying)
            )
            self._leftovers(layer)
        return going

    def dropped_layer(self, layer: str) -> list[int]:
        """Every picture and array. If the layer comes back, they are built again."""
        with holding_when_free(self.connection, objects_lock(layer)):
            going = self._expire(layer, kept_releases(self.connection, layer))
            needs = NeededObjects(self.connection, layer, ())
            for column in () if self.dry_run else needs.columns():
                mark_lost(self.connection, layer, [one.ref.tile for one in needs.in_column(column)])
            self._columns(layer, ("tiles", "arrays"), None)
            self._leftovers(layer)
        return going

    def datasets(self, kept: Mapping[str, Collection[int]]) -> None:
        """Keep what each partition holds, and the scenes of each layer's given releases."""
        with holding_when_free(self.connection, DATASETS_LOCK):
            rows = run(self.connection, "held_objects").fetchall()
            for layer, releases in kept.items():
                rows += run(self.connection, "scene_objects", layer=layer, releases=list(releases))
            self._copy_journal()
            self._keep_only(DATASETS, {row.object for row in rows})

    def checkpoints(self) -> None:
        self._delete(old_checkpoints(self.store.listing(CHECKPOINTS), LIFE_IN_DAYS))

    def journal_drafts(self) -> None:
        with holding(self.connection, journal.COPY_LOCK):
            self._keep_only(JOURNAL, ())

    def _expire(self, layer: str, releases: Collection[int]) -> list[int]:
        if not self.dry_run:
            expire(self.connection, layer, releases)
        self._copy_journal()
        return sorted(releases)

    def _copy_journal(self) -> None:
        """Before anything goes: a database recovered from the store must not count on it."""
        (journal.check_store if self.dry_run else copy_journal)(self.connection, self.store)

    def _leftovers(self, layer: str) -> None:
        """Of commits that never happened. The rest of both kinds is lineage, and stays."""
        self._columns(
            layer, ("contributors",), NeededObjects(self.connection, layer, self._releases(layer))
        )
        named = {manifest_name(*row) for row in run(self.connection, "manifest_digests")}
        self._keep_only(f"{MANIFESTS}/{layer}", named)

    def _releases(self, layer: str) -> list[int]:
        return sorted(row.number for row in run(self.connection, "release_numbers", layer=layer))

    def _columns(self, layer: str, kinds: Collection[str], needs: NeededObjects | None) -> None:
        zooms = (zoom for kind in kinds for zoom in self.store.folders(f"layers/{layer}/{kind}"))
        folders = [folder for zoom in zooms for folder in self.store.folders(zoom)]
        task = Task(f"Looking through the objects of {layer}", len(folders))
        for found in filter(None, map(_COLUMN.fullmatch, folders)):
            needed = needs.in_column((int(found[1]), int(found[2]))) if needs else ()
            self._keep_only(
                found[0],
                {name for one in needed for name in TileStore(self.store, layer).names(one.ref)},
            )
            task.advance()

    def _keep_only(self, prefix: str, needed: Collection[str]) -> None:
        listing = self.store.listing(prefix).items()
        self._delete({n: one for n, one in listing if n not in needed and _OURS.fullmatch(n)})

    def _delete(self, garbage: Mapping[str, Listed]) -> None:
        if garbage and not self.dry_run:
            self.store.delete(list(garbage))
        self.objects += len(garbage)
        self.bytes += sum(one.size for one in garbage.values())
