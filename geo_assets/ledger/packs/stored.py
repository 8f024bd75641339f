"""Compare a layer's packs in the store with the table `pack`, and rewrite or delete them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from geo_assets.core.grid import Tile
from geo_assets.core.keys import sha256
from geo_assets.core.progress import Task
from geo_assets.ledger.packs.layout import (
    DamagedPack,
    ObjectKind,
    Pack,
    PackedTile,
    PackId,
    decode_layout,
    decode_pack,
    encode_pack,
    tail_length,
)
from geo_assets.ledger.packs.table import (
    demote_packs,
    forget_packs,
    record_packs,
    recorded_pack,
    recorded_sizes,
)
from geo_assets.ledger.plans import TileContent
from geo_assets.sql import Connection, run
from geo_assets.sql.addresses import address_of
from geo_assets.storage.store import Listed, Store, StoreObject

_USUAL_TAIL = 16 << 10
"""This many bytes at the end of a pack nearly always hold its whole index."""
_PACKS_AT_ONCE = 512


@dataclass(frozen=True, slots=True)
class StoredPacks:
    """The packs of one layer. Every method raises StoreError if the store fails."""

    connection: Connection
    store: Store
    layer_name: str

    @property
    def folder(self) -> str:
        return f"layers/{self.layer_name}/packs"

    def listing(self) -> dict[PackId, Listed]:
        found = (
            (PackId.parse(name), listed) for name, listed in self.store.listing(self.folder).items()
        )
        return {id_: listed for id_, listed in found if id_}

    def faulty(self) -> list[PackId]:
        """Return the recorded packs that are missing or have another size."""
        # A build stores a pack before it records it, so in this order no new one looks missing.
        recorded = recorded_sizes(self.connection, self.layer_name)
        listed = self.listing() if recorded else {}
        return [
            id_ for id_, size in recorded.items() if id_ not in listed or listed[id_].size != size
        ]

    def adopt(self) -> None:
        """Record the packs that the table lacks, as it does after a restore of the database."""
        recorded, listed = recorded_sizes(self.connection, self.layer_name), self.listing()
        # The row of a pack that is lost must not hide another copy of its tiles.
        demote_packs(self.connection, self.layer_name, recorded.keys() - listed.keys())
        unknown = {id_: found for id_, found in listed.items() if recorded.get(id_) != found.size}
        task, waiting = Task(f"Reading the packs of {self.layer_name}", len(unknown)), iter(unknown)
        written_at = {id_: listed.written_at for id_, listed in unknown.items()}
        with ThreadPoolExecutor(self.store.concurrency) as pool:
            while ids := list(islice(waiting, _PACKS_AT_ONCE)):
                packs = pool.map(lambda id_: self.read_layout(id_, unknown[id_].size), ids)
                record_packs(self.connection, self.layer_name, filter(None, packs), written_at)
                task.advance(len(ids))

    def read_layout(self, id_: PackId, size: int) -> Pack | None:
        """Read the index of a pack that has this size. Return None if it is damaged."""

        def last(count: int) -> bytes:
            count = min(count, size)
            name = id_.name(self.layer_name)
            return self.store.get_range(name, size - count, count) if count else b""

        try:
            if (needed := tail_length(tail := last(_USUAL_TAIL))) > len(tail):
                tail = last(needed)
            return decode_layout(id_, size, tail)
        except DamagedPack:
            return None

    def rewrite(self, id_: PackId, without: Collection[tuple[bytes, ObjectKind]]) -> None:
        """Replace a pack with one that lacks some objects, each given by its work key and kind.

        Raises:
            DamagedPack: If its index cannot be read. Nothing is changed then.
        """
        kept = []
        for packed in decode_pack(self.store.get(id_.name(self.layer_name)), check=False):
            objects = packed.objects.items()
            if left := {
                kind: data for kind, data in objects if (packed.work_key, kind) not in without
            }:
                kept.append(packed._replace(objects=left))
        # Readers can use the new pack before the old one goes, and a kill only leaves both.
        if (self.add(id_.root, kept) if kept else None) != id_:
            self.delete([id_])

    def salvage(self, id_: PackId) -> None:
        """If a pack's index is damaged, pack what is left of it again with the database's help."""
        data, where = self.store.get(id_.name(self.layer_name)), {"layer": self.layer_name}
        with suppress(DamagedPack):
            decode_pack(data, check=False)
            return
        pack, objects = (
            recorded_pack(self.connection, self.layer_name, id_),
            defaultdict[bytes, Any](dict),
        )
        for key, kind, start, size in pack.objects() if pack else ():
            if start + size <= len(data):
                objects[key][kind] = data[start : start + size]
        tiles = [
            PackedTile(address_of(row), row.work_key, TileContent(row.sha256, row.size), found)
            for row in run(self.connection, "versions_near_root", **where, **id_.root._asdict())
            if (found := objects.get(row.work_key))
            and ("tiles" not in found or sha256(found["tiles"]) == row.sha256)
        ]
        if (self.add(id_.root, tiles) if tiles else None) != id_:
            self.delete([id_])

    def add(self, root: Tile, tiles: Iterable[PackedTile]) -> PackId:
        """Store and record a pack whose tiles may lack some of their objects."""
        pack, data = encode_pack(PackId.of_part(root, tiles := list(tiles)), tiles)
        self.store.put_durably(StoreObject(pack.id.name(self.layer_name), data))
        record_packs(self.connection, self.layer_name, [pack])
        return pack.id

    def delete(self, ids: Collection[PackId]) -> None:
        if ids:
            forget_packs(self.connection, self.layer_name, ids)
            self.store.delete([id_.name(self.layer_name) for id_ in ids])
