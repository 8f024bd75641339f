"""Store rendered tiles in packs. Workers do so themselves, to send few bytes between processes."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from geo_assets.core.errors import StoreError
from geo_assets.core.grid import Layout, Tile
from geo_assets.core.keys import Recipe
from geo_assets.ledger.packs.layout import (
    DamagedPack,
    Pack,
    PackedTile,
    PackId,
    decode_layout,
    decode_pack,
    encode_pack,
)
from geo_assets.ledger.plans import EncodedTile, Job, Plan, TileContent
from geo_assets.ledger.tile_store import TileRef, extras_of
from geo_assets.storage.store import Store, StoreObject

Contents = dict[Tile, TileContent]


class JobResult(NamedTuple):
    """What a render job returns."""

    contents: Contents
    pack: Pack
    arrays: Mapping[Tile, bytes]
    """The array of the job's root, if that was wanted. Its parent is made from it."""
    resumed: bool
    """Whether a run that did not commit had already stored the pack."""


@dataclass(frozen=True)
class Sink:
    """Stores the tiles of one revision under their work keys."""

    store: Store
    layer_name: str
    recipe: Recipe
    layout: Layout

    def put_job(self, job: Job, root: Tile, wanted: Plan, *, may_exist: bool) -> JobResult:
        """Run a job and store its pack. With `may_exist`, first look for that pack."""
        id_, found = self._id(root, wanted), None
        if may_exist:
            with suppress(StoreError, DamagedPack):  # It is not there, or a power cut tore it.
                data = self.store.get(id_.name(self.layer_name))
                found = decode_pack(data, check=True), decode_layout(id_, len(data), data)
        tiles = found[0] if found else [self.packed(each, wanted) for each in job.render(wanted)]
        return JobResult(
            {each.tile: each.content for each in tiles},
            found[1] if found else self.put(root, tiles),
            {each.tile: each.objects["arrays"] for each in tiles if "arrays" in each.objects},
            resumed=bool(found),
        )

    def has_job(self, root: Tile, wanted: Plan) -> bool:
        """Return whether the store has the pack that a job would write."""
        return any(self.store.sizes([self._id(root, wanted).name(self.layer_name)]))

    def put(self, root: Tile, tiles: Iterable[PackedTile]) -> Pack:
        """Store the tiles as one pack, unless they are all empty."""
        tiles = list(tiles)
        pack, data = encode_pack(PackId.of_job(root, (each.work_key for each in tiles)), tiles)
        if pack.keys:
            metadata = {"recipe-version": self.recipe.digest().hex()}
            self.store.put([StoreObject(pack.id.name(self.layer_name), data, metadata)])
        return pack

    def packed(self, encoded: EncodedTile, plan: Plan) -> PackedTile:
        tile, content, objects = encoded
        ref = self.ref(tile, key := plan[tile].work_key, content)
        kinds = ref.kinds if ref else ()
        return PackedTile(tile, key, content, dict(zip(kinds, objects, strict=True)))

    def ref(self, tile: Tile, work_key: bytes, content: TileContent) -> TileRef | None:
        """Return a reference to all the objects of a tile, or None if it is empty."""
        if content.sha256 is None:
            return None
        format_, top_zoom = self.recipe.format, self.layout.top_zoom
        extras = extras_of(
            tile,
            format_,
            top_zoom,
            len(content.used),
            content.valid_percent,
            self.recipe.records_gaps,
        )
        return TileRef(tile, work_key, format_, content.sha256, content.size, extras)

    def _id(self, root: Tile, wanted: Plan) -> PackId:
        return PackId.of_job(root, (planned.work_key for planned in wanted.values()))
