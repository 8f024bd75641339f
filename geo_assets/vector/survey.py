"""Compare a vector layer's source with its newest revision, reading only what has changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from geo_assets.core.geometry.datums import transformation_digest
from geo_assets.core.keys import sha256
from geo_assets.core.locations import is_database
from geo_assets.core.progress import Task
from geo_assets.ledger.features import first_id
from geo_assets.ledger.revisions import Revision
from geo_assets.ledger.rows import scene_input
from geo_assets.project import ResolvedLayer
from geo_assets.project.crs_setting import check_crs_setting
from geo_assets.sources.changes import datum_grids_changed
from geo_assets.sources.digests import hashing
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.order import in_mosaic_order
from geo_assets.sources.postgis.connection import Snapshots
from geo_assets.sources.postgis.relation import Relation
from geo_assets.sources.scene import Scene, of_kind
from geo_assets.sources.scene_info import VectorInfo
from geo_assets.sql import Connection
from geo_assets.vector.changes import Comparer, Origin, Versions
from geo_assets.vector.delivery import Delivery
from geo_assets.vector.earlier_rows import EarlierRows
from geo_assets.vector.index import DigestLookup, Index, is_among
from geo_assets.vector.inventory import (
    DRAWN,
    ENTRY,
    FILE_ENTRY,
    Entries,
    Inventory,
    load_entries,
    of_table,
)
from geo_assets.vector.reading import read_file, refuse_repeated_keys
from geo_assets.vector.spool import Spool
from geo_assets.vector.tables import Table

VectorScene = Scene[VectorInfo]

_MOST_ROWS_NAMED = 500_000
"""If more of a table's rows than this have changed, all of them are fetched."""


def compare_delivery(
    connection: Connection | None,
    layer: ResolvedLayer,
    listing: list[SceneFiles],
    head: Revision | None,
    before: Index,
    *,
    rehash: bool,
) -> tuple[list[VectorScene], Comparer, list[Inventory]]:
    """Read what differs from the newest revision, whose features are in `before`.

    Without a connection, everything is read. Nothing is recorded.

    Raises:
        SourceError: If a file or a table cannot be used.
    """
    comparer = Comparer(before, first_id(head.number + 1 if head else 1))
    parts = {f"{name}/": part for name, part in layer.sublayers.items()} or {"": layer}
    earlier = {part.reading_digest() for part in head.recipe.parts} if head else set()
    grid, scenes, inventories = layer.recipe.load_grid(), list[VectorScene](), list[Inventory]()
    task = Task(f"Reading the features of {layer.name}", len(listing))
    entries = Spool[Entries]()
    with Snapshots() as snapshots:
        for number, (prefix, part) in enumerate(parts.items()):
            check_crs_setting(part)
            basis = layer.recipe.parts[number].reading_digest()
            known = {
                scene.name: scene
                for scene in of_kind(VectorInfo, head.scenes if head and basis in earlier else ())
                if scene.name.startswith(prefix)
            }
            is_stale = any(datum_grids_changed(scene.facts, grid) for scene in known.values())
            reader = _PartReader(
                None if is_stale or not known else connection,
                layer.name,
                part,
                number,
                prefix,
                basis,
                comparer,
                {} if is_stale else known,
                inventories,
                entries,
                task,
            )
            own = [files for files in listing if files.name.startswith(prefix)]
            if is_database(part.source):
                table = Table(Relation.of(snapshots, part), part, prefix)
                scenes.append(reader.read_table(table, *own))
            else:
                scenes += reader.read_files(own, rehash)
    return list(in_mosaic_order(scenes, layer.settings.order)), comparer, inventories


def survey(
    connection: Connection,
    layer: ResolvedLayer,
    listing: list[SceneFiles],
    head: Revision | None,
    before: Index,
    *,
    rehash: bool,
) -> Delivery:
    """Compare the source with the newest revision, and number the versions that differ."""
    scenes, comparer, inventories = compare_delivery(
        connection, layer, listing, head, before, rehash=rehash
    )
    origins = {
        scene.name: Origin(
            scene_input(scene).id, scene.files.acquired_at or scene.files.modified_at
        )
        for scene in scenes
    }
    newest_last = sorted(scenes, key=lambda scene: origins[scene.name].valid_at)
    times = {scene.facts.sublayer: origins[scene.name].valid_at for scene in newest_last}

    def withdrawn_at(key: str) -> datetime:
        return times.get(key.partition("/")[0]) or max(times.values())

    versions = Versions.of(
        connection,
        layer.name,
        comparer,
        [*map(origins.__getitem__, comparer.scene_names)],
        withdrawn_at,
    )
    return Delivery(
        layer, scenes, head, before, comparer.stays, comparer.added, versions, inventories
    )


@dataclass(frozen=True, slots=True)
class _PartReader:
    """Reads a plain layer, or one sublayer."""

    connection: Connection | None
    """The database that has the inventories, or None if they cannot be used."""
    layer_name: str
    part: ResolvedLayer
    number: int
    prefix: str
    basis: bytes
    comparer: Comparer
    known: Mapping[str, VectorScene]
    """Its scenes in the newest revision, if they were read under the same settings."""
    inventories: list[Inventory]
    entries: Spool[Entries]
    """Holds the inventories of files until they are recorded."""
    task: Task

    def read_files(self, listing: Sequence[SceneFiles], rehash: bool) -> list[VectorScene]:
        with hashing(listing, self.known.values(), self.part.s3, rehash=rehash) as hashed:
            digests = {
                files.name: hashed[files.name].result()
                if files.name in hashed
                else self.known[files.name].digest
                for files in listing
            }
        if digests == {name: scene.digest for name, scene in self.known.items()}:
            return self._unchanged(listing)
        scenes, keys, unread = [], {}, []
        for files in listing:
            known = self.known.get(files.name)
            entries = (
                self._load_file(known) if known and known.digest == digests[files.name] else None
            )
            if known and entries is not None and self._is_recorded(entries).all():
                self._keep(entries)
                keys[files] = entries["key"].copy()
                scenes.append(replace(known, files=files))
                self.task.advance()
            else:
                unread.append(files)
        for files in unread:
            scene, keys[files] = self._read_file(files, digests[files.name])
            scenes.append(scene)
            self.task.advance()
        in_order = {files: keys[files] for files in listing}
        refuse_repeated_keys(self.part, in_order, partial(read_file, self.part, self.prefix))
        return scenes

    def _read_file(self, files: SceneFiles, digest: bytes) -> tuple[VectorScene, Index]:
        """Return the scene and the hashes of its keys. Rows that it had before are not parsed."""
        earlier, spool, keys = None, self.entries, list[Index]()
        if (known := self.known.get(files.name)) and (old := self._load_file(known)) is not None:
            earlier = EarlierRows(old, self.comparer, has_keys=bool(self.part.settings.key))

        def remember(entries: Entries) -> None:
            spool.append(entries)
            keys.append(entries["key"].copy())

        add = partial(
            self.comparer.add, part=self.number, prefix=self.prefix, scene_name=files.name
        )
        first, info = len(spool), read_file(self.part, self.prefix, files, add, remember, earlier)
        parts = {n - first: partial(spool.__getitem__, n) for n in range(first, len(spool))}
        self.inventories.append(Inventory(files.name, sha256(self.basis + digest), parts))
        return Scene(files, digest, info), np.concatenate(keys)

    def read_table(self, table: Table, listed: SceneFiles) -> VectorScene:
        # The listing's counts are from before the snapshot, so a poll notices what that missed.
        files = replace(table.files, name=listed.name, activity=listed.activity)
        if (known := self.known.get(files.name)) and known.digest == table.digest:
            return self._unchanged([files])[0]
        placing = transformation_digest(table.crs, self.part.recipe.load_grid().crs)
        basis = sha256(self.basis + repr([table.relation.dtypes, table.crs, placing]).encode())
        kept, wanted, changed = np.empty(0, ENTRY), None, None
        if (old := self._load(files.name, basis, ENTRY)) is not None:
            now = table.rows["digest"]
            places = DigestLookup(old["row"]).find(now)
            # Equal rows are always fetched, because their number may have changed.
            is_alone = ~is_among(old["row"], old["row"][1:][old["row"][1:] == old["row"][:-1]])
            is_once = np.bincount(places[places >= 0], minlength=len(old)) == 1
            stays = is_once & is_alone & self._is_recorded(old)
            kept, new = old[stays], np.unique(now[~np.append(stays, False)[places]])
            changed = np.concatenate([new, old["row"][~stays]])
            if len(new) > _MOST_ROWS_NAMED:
                kept, changed = kept[:0], None
            else:
                wanted = new
        self._keep(kept)
        comparer, first_chunk = self.comparer, len(self.comparer.added)
        fetched = table.read(
            wanted, lambda chunk: comparer.add(chunk, self.number, self.prefix, files.name)
        )
        entries = np.concatenate([kept, fetched])
        entries = entries[np.argsort(entries["row"], kind="stable")]
        refuse_repeated_keys(
            self.part, {files: entries["key"]}, lambda _, on_chunk: table.read(None, on_chunk)
        )
        self.inventories.append(of_table(files.name, basis, entries, changed))
        staying = comparer.before[comparer.stays & (comparer.before["part"] == self.number)]
        self.task.advance()
        return Scene(
            files,
            table.digest,
            table.describe(entries, [staying, *islice(comparer.added, first_chunk, None)]),
        )

    def _unchanged(self, listing: Sequence[SceneFiles]) -> list[VectorScene]:
        self.comparer.stays[self.comparer.before["part"] == self.number] = True
        self.task.advance(len(listing))
        return [replace(self.known[files.name], files=files) for files in listing]

    def _load_file(self, scene: VectorScene) -> Entries | None:
        return self._load(scene.name, sha256(self.basis + scene.digest), FILE_ENTRY)

    def _load(self, name: str, basis: bytes, dtype: np.dtype[Any]) -> Entries | None:
        if not self.connection:
            return None
        return load_entries(self.connection, self.layer_name, name, basis, dtype)

    def _is_recorded(self, entries: Entries) -> Index:
        """Return which entries have no feature, or one that the newest revision has."""
        return np.asarray(
            (entries["state"] & DRAWN == 0) | (self.comparer.find(entries["digest"]) >= 0)
        )

    def _keep(self, entries: Entries) -> None:
        drawn = entries["digest"][entries["state"] & DRAWN > 0]
        self.comparer.keep(drawn, has_keys=bool(self.part.settings.key))
