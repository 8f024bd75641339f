"""What an asset downstream of tiles receives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from geo_assets.core.formats import FORMATS, Format
from geo_assets.core.grid import Tile
from geo_assets.engine.kinds import load_kind
from geo_assets.ledger.entries import LedgerEntry, entries_above, entries_under
from geo_assets.ledger.revisions import load_head
from geo_assets.ledger.tile_store import TileRef, TileStore
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store


@dataclass(frozen=True, slots=True)
class StoredTile:
    """A tile that is not empty. Its bytes are fetched only when asked for."""

    tile: Tile
    work_key: str
    sha256: str
    size: int
    valid_percent: float
    _ref: TileRef = field(repr=False)
    _tiles: TileStore = field(repr=False)

    def read(self) -> bytes:
        """Return the file as it is published. Raises GeoAssetsError if it is lost or damaged."""
        return self._tiles.get(self._ref)

    def rgba(self) -> NDArray[np.uint8]:
        """Return the image as an array of shape (rows, columns, 4).

        Raises:
            GeoAssetsError: If the tile is lost or damaged, or is a vector tile.
        """
        return load_kind(FORMATS[self._ref.format].kind).to_rgba(self.read())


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
            zoom, format_ = head.layout.block_zoom, head.recipe.format
            if self.blocks is None:
                yield from self._stored(entries_above(connection, self.layer, zoom), format_)
            # Partitions are never deleted, so those of an earlier block_zoom may be among them.
            for block in (block for block in self.blocks or () if block.z == zoom):
                yield from self._stored(entries_under(connection, self.layer, block), format_)

    def _stored(self, entries: dict[Tile, LedgerEntry], format_: Format) -> Iterator[StoredTile]:
        tiles = TileStore(self.store, self.layer)
        for tile, entry in sorted(entries.items()):
            if (content := entry.content).sha256:
                ref = TileRef(tile, entry.work_key, format_, content.sha256, content.size)
                key, digest = entry.work_key.hex(), content.sha256.hex()
                yield StoredTile(tile, key, digest, content.size, content.valid_percent, ref, tiles)
