"""Define `TileSet` and `StoredTile`, through which a user's asset reads a layer's tiles."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from geo_assets.core.errors import StoreError
from geo_assets.core.formats import FORMATS, Format
from geo_assets.core.grid import Tile
from geo_assets.core.periods import pyramid_name
from geo_assets.engine.kinds import load_kind
from geo_assets.ledger.entries import LedgerEntry, entries_at_lower_zooms, entries_under
from geo_assets.ledger.periods import recorded_periods
from geo_assets.ledger.revisions import load_head
from geo_assets.ledger.tile_store import TileObject, TileRef, TileStore, read_checked
from geo_assets.sql import Connection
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
    _object: TileObject = field(repr=False)
    _set: "TileSet" = field(repr=False)
    period: str | None = None

    def read(self) -> bytes:
        """Return the tile's file, exactly as it is published.

        Raises:
            GeoAssetsError: If the tile is lost or damaged.
        """
        with suppress(StoreError):
            return read_checked(self._set.store, [self._object])[0]
        with self._set.database.connect() as connection:  # `gc` may have moved it to another pack.
            name = pyramid_name(self._set.layer, self.period)
            return TileStore(connection, self._set.store, name).get(self._object.ref)

    def rgba(self) -> NDArray[np.uint8]:
        """Return the image as an array of shape (rows, columns, 4).

        Raises:
            GeoAssetsError: If the tile is lost or damaged, or is a vector tile.
        """
        return load_kind(FORMATS[self._object.ref.format].kind).to_rgba(self.read())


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
                        connection, entries_at_lower_zooms(connection, name, zoom), format_, period
                    )
            for block, period in zip_longest(self.blocks or (), self.periods):
                if block.z == zoom:  # Some partitions may date from an earlier `block_zoom`.
                    entries = entries_under(connection, pyramid_name(self.layer, period), block)
                    yield from self._stored_tiles(connection, entries, format_, period)

    def _stored_tiles(
        self,
        connection: Connection,
        entries: dict[Tile, LedgerEntry],
        format_: Format,
        period: str | None,
    ) -> Iterator[StoredTile]:
        refs = [
            TileRef(tile, entry.work_key, format_, entry.content.sha256, entry.content.size)
            for tile, entry in sorted(entries.items())
            if entry.content.sha256
        ]
        for found in TileStore(connection, self.store, pyramid_name(self.layer, period)).locate(
            refs
        ):
            tile, key, _, digest, size, _ = found.ref
            valid_percent = entries[tile].content.valid_percent
            yield StoredTile(
                tile, key.hex(), digest.hex(), size, valid_percent, found, self, period
            )
