"""What an asset downstream of tiles receives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from geo_assets.core.grid import Tile
from geo_assets.ledger.entries import LedgerEntry, entries_above, entries_under
from geo_assets.ledger.revisions import load_head
from geo_assets.raster.render.encoding import decode
from geo_assets.raster.render.pixels import Bytes, Pixels, unpack_pixels
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store, array_name, tile_name


@dataclass(frozen=True, slots=True)
class StoredTile:
    """A tile that is not empty. Its bytes are fetched only when asked for."""

    tile: Tile
    work_key: str
    sha256: str
    size: int
    valid_percent: float
    _object: str = field(repr=False)
    _store: Store = field(repr=False)

    def read(self) -> bytes:
        """The file, as it is published."""
        return self._store.get(self._object)

    def rgba(self) -> Bytes:
        """The picture, as (row, column, 4)."""
        return decode(self.read()).rgba()


@dataclass(frozen=True, slots=True)
class TileSet:
    """Some of a layer's tiles, as the ledger has them. It loads one block at a time."""

    layer: str
    blocks: Sequence[Tile] | None
    """None stands for the overviews, which lie over the blocks."""
    database: Database
    store: Store

    def __iter__(self) -> Iterator[StoredTile]:
        with self.database.connect() as connection:
            head = load_head(connection, self.layer)
            zoom, extension = head.layout.block_zoom, head.recipe.extension
            if self.blocks is None:
                yield from self._stored(entries_above(connection, self.layer, zoom), extension)
            # Partitions are never deleted, so those of an earlier block_zoom may be among them.
            for block in (block for block in self.blocks or () if block.z == zoom):
                yield from self._stored(entries_under(connection, self.layer, block), extension)

    def values(self, tile: Tile, work_key: bytes) -> Pixels:
        """The lossless array of a metatile's root, or of any tile over it."""
        return unpack_pixels(self.store.get(array_name(self.layer, tile, work_key)))

    def _stored(self, entries: dict[Tile, LedgerEntry], extension: str) -> Iterator[StoredTile]:
        for tile, entry in sorted(entries.items()):
            if (content := entry.content).sha256:
                name = tile_name(self.layer, tile, entry.work_key, extension)
                key, digest = entry.work_key.hex(), content.sha256.hex()
                yield StoredTile(
                    tile, key, digest, content.size, content.valid_percent, name, self.store
                )
