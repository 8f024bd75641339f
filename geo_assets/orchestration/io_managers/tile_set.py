"""Define `TileSet` and `StoredTile`, through which a user's asset reads a layer's tiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from geo_assets.core.formats import FORMATS, Format
from geo_assets.core.grid import Tile
from geo_assets.core.periods import pyramid_name
from geo_assets.engine.kinds import load_kind
from geo_assets.ledger.entries import LedgerEntry, entries_at_lower_zooms, entries_under
from geo_assets.ledger.periods import recorded_periods
from geo_assets.ledger.revisions import load_head
from geo_assets.ledger.tile_store import TileRef, TileStore
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store


@dataclass(frozen=True, slots=True)
class StoredTile:
    """One tile of a `TileSet`. Its bytes are fetched only when you call `read` or `rgba`.

    Attributes:
        tile: The tile's address, which has the attributes `z`, `x` and `y`.
        work_key: The hexadecimal hash of everything that decides the tile's bytes.
        sha256: The hexadecimal SHA-256 digest of the tile's file.
        size: The size of the file in bytes.
        valid_percent: The percentage of the tile's pixels that have data.
        period: The period that the tile is of, if the layer has periods.
    """

    tile: Tile
    work_key: str
    sha256: str
    size: int
    valid_percent: float
    _ref: TileRef = field(repr=False)
    _tiles: TileStore = field(repr=False)
    period: str | None = None

    def read(self) -> bytes:
        """Return the tile's file, exactly as it is published.

        Raises:
            GeoAssetsError: If the tile is lost or damaged.
        """
        return self._tiles.get(self._ref)

    def rgba(self) -> NDArray[np.uint8]:
        """Return the image as an array of shape (rows, columns, 4).

        Raises:
            GeoAssetsError: If the tile is lost or damaged, or is a vector tile.
        """
        return load_kind(FORMATS[self._ref.format].kind).to_rgba(self.read())


@dataclass(frozen=True, slots=True)
class TileSet:
    """The tiles that an asset receives when it takes `LAYER/tiles` or `LAYER/overviews` as input.

    Iterating over the set yields a `StoredTile` for each tile that is not empty. The tiles are the
    newest that were built, whether or not they are released. They are loaded one block at a time.

    Attributes:
        layer: The name of the layer.
        blocks: The root tiles of the blocks in the set, or None if the set holds the overviews.
        database, store: Where the tiles are read from.
        periods: The period of each of the blocks, if the layer has periods.
    """

    layer: str
    blocks: Sequence[Tile] | None
    database: Database
    store: Store
    periods: Sequence[str | None] = ()

    def __iter__(self) -> Iterator[StoredTile]:
        with self.database.connect() as connection:
            head = load_head(connection, self.layer)
            zoom, format_ = head.layout.block_zoom, head.recipe.format
            if self.blocks is None:
                for period in (None, *recorded_periods(connection, self.layer)):
                    name = pyramid_name(self.layer, period)
                    yield from self._stored_tiles(
                        entries_at_lower_zooms(connection, name, zoom), format_, period
                    )
            for block, period in zip_longest(self.blocks or (), self.periods):
                if block.z == zoom:  # Some partitions may date from an earlier `block_zoom`.
                    entries = entries_under(connection, pyramid_name(self.layer, period), block)
                    yield from self._stored_tiles(entries, format_, period)

    def _stored_tiles(
        self, entries: dict[Tile, LedgerEntry], format_: Format, period: str | None
    ) -> Iterator[StoredTile]:
        tiles = TileStore(self.store, pyramid_name(self.layer, period))
        for tile, entry in sorted(entries.items()):
            if (content := entry.content).sha256:
                ref = TileRef(tile, entry.work_key, format_, content.sha256, content.size)
                key, digest = entry.work_key.hex(), content.sha256.hex()
                yield StoredTile(
                    tile, key, digest, content.size, content.valid_percent, ref, tiles, period
                )
