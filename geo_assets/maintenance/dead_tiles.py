"""Remove a layer's unneeded objects, by deleting or rewriting the files that hold them."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from geo_assets.core.files import DRAFT
from geo_assets.core.formats import EXTENSIONS
from geo_assets.core.progress import Task
from geo_assets.ledger.objects import NeededObjects
from geo_assets.ledger.packs.layout import KINDS, DamagedPack, PackId
from geo_assets.ledger.packs.stored import StoredPacks
from geo_assets.ledger.packs.table import forget_packs, recorded_sizes
from geo_assets.ledger.tile_store import own_file_name
from geo_assets.sql import Connection, run, scanning
from geo_assets.sql.addresses import address_of
from geo_assets.storage.store import Store

DEAD_SHARE = 1 / 8
"""A pack is rewritten once this share of its bytes is dead."""
_PACKS_AT_ONCE = 1000
_COLUMN_FOLDER = re.compile(r"layers/[^/]+/\w+/(?P<z>[12]?[0-9])/(?P<x>[0-9]{1,9})")
_OWN_FILE = re.compile(
    rf"{_COLUMN_FOLDER.pattern}/[0-9]+-[0-9a-f]{{64}}\.({'|'.join(EXTENSIONS.values())}|npz\.zst)"
    rf"|.*/{DRAFT.pattern}"
)


@dataclass(frozen=True, slots=True)
class DeadTiles:
    """Collects one layer. The caller must hold the layer's objects lock alone."""

    connection: Connection
    store: Store
    layer_name: str
    releases: Collection[int]
    """The releases whose tiles stay."""
    keeps_ledger: bool
    """Whether the newest version of each tile stays."""
    dry_run: bool

    def collect(self) -> Iterator[int]:
        """Yield the bytes that were freed by each file that is deleted or rewritten."""
        yield from self._packs()
        yield from self._files_of_format_1()

    def _packs(self) -> Iterator[int]:
        packs = StoredPacks(self.connection, self.store, self.layer_name)
        if not self.dry_run:
            packs.adopt()  # A database from a backup may not know a pack that is needed.
        files, recorded = (
            self.store.listing(packs.folder),
            recorded_sizes(self.connection, self.layer_name),
        )
        sizes = {id_: listed.size for name, listed in files.items() if (id_ := PackId.parse(name))}
        leftovers = [
            name
            for name in files
            if DRAFT.fullmatch(name.rpartition("/")[2])
            or ((id_ := PackId.parse(name)) and id_ not in recorded)
        ]
        yield from (files[name].size for name in leftovers)
        if not self.dry_run:
            self.store.delete(leftovers)
            # A pack that is lost or cut short must not make another copy of its tiles look dead.
            forget_packs(self.connection, self.layer_name, recorded.keys() - sizes.keys())
            for id_ in recorded.keys() & sizes.keys():
                if sizes[id_] != recorded[id_]:
                    packs.salvage(id_)
        where = {
            "layer": self.layer_name,
            "releases": list(self.releases),
            "keeps_ledger": self.keeps_ledger,
            "share": DEAD_SHARE,
        }
        task = Task(f"Looking through the packs of {self.layer_name}", len(recorded))
        with scanning(self.connection, "packs_to_collect", **where) as cursor:
            while rows := cursor.fetchmany(_PACKS_AT_ONCE):
                by_id = {PackId(address_of(row), row.digest): row for row in rows}
                dead = [id_ for id_, row in by_id.items() if not row.is_needed and id_ in sizes]
                packs.delete([] if self.dry_run else dead)
                yield from (sizes[id_] for id_ in dead)
                for id_, row in by_id.items():
                    with suppress(DamagedPack):  # That is for `verify` to report.
                        if row.is_needed and not self.dry_run:
                            packs.rewrite(id_, set(zip(row.dead_keys, row.dead_kinds, strict=True)))
                        yield from [row.dead_bytes] * row.is_needed
                    task.advance()
        task.finish()

    def _files_of_format_1(self) -> Iterator[int]:
        """Delete the unneeded objects that are files of their own. Other people's files stay."""
        every = [
            row.number for row in run(self.connection, "release_numbers", layer=self.layer_name)
        ]
        for kind in KINDS:
            is_lineage = kind == "contributors"
            needs = NeededObjects(
                self.connection, self.layer_name, every if is_lineage else self.releases
            )
            zooms = self.store.folders(f"layers/{self.layer_name}/{kind}")
            folders = (folder for zoom in zooms for folder in self.store.folders(zoom))
            for column in filter(None, map(_COLUMN_FOLDER.fullmatch, folders)):
                kept = {
                    own_file_name(self.layer_name, needed.ref, kind)
                    for needed in needs.in_column((int(column["z"]), int(column["x"])))
                    if self.keeps_ledger or is_lineage
                }
                garbage = {
                    name: listed.size
                    for name, listed in self.store.listing(column[0]).items()
                    if name not in kept and _OWN_FILE.fullmatch(name)
                }
                if garbage and not self.dry_run:
                    self.store.delete(list(garbage))
                yield from garbage.values()
