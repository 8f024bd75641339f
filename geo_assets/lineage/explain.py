"""What a tile was made from."""

from dataclasses import dataclass

from geo_assets.grid import Tile
from geo_assets.sql import Connection, run


@dataclass(frozen=True, slots=True)
class TileSource:
    uri: str
    sha256: str
    role: str
    used: bool
    """Whether it gave the tile a pixel."""


def sources_of(connection: Connection, layer: str, tile: Tile) -> list[TileSource]:
    """The scenes that touch a tile in a block; at the top zoom, bottom first."""
    rows = run(connection, "tile_sources", layer=layer, **tile._asdict())
    return [TileSource(row.uri, row.sha256.hex(), row.role, row.used) for row in rows]
