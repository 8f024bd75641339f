"""Write MBTiles 1.3, in which tile rows are counted from the south."""

import gzip
import json
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from geo_assets.core.grid import MAX_ZOOM, Tile
from geo_assets.publish.archives.contents import Contents
from geo_assets.publish.archives.index import indexing
from geo_assets.publish.archives.writer import ArchiveWriter

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA application_id = 0x4d504258;
CREATE TABLE metadata (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE images (tile_id INTEGER PRIMARY KEY, tile_data BLOB);
CREATE TABLE map (
    zoom_level INTEGER, tile_column INTEGER, tile_row INTEGER, tile_id INTEGER,
    PRIMARY KEY (zoom_level, tile_column, tile_row)
) WITHOUT ROWID;
CREATE VIEW tiles AS
SELECT zoom_level, tile_column, tile_row, tile_data FROM map JOIN images USING (tile_id);
"""
_SIDE = 1 << MAX_ZOOM


def write_mbtiles(path: Path, contents: Contents, metadata: Mapping[str, Any]) -> None:
    """Write an archive in which equal tiles are stored once."""
    with indexing(path, contents) as index, closing(sqlite3.connect(path)) as archive:
        archive.executescript(_SCHEMA)
        rows = ((*_address(position), start) for position, start, _ in index.lay_out(_position))
        archive.executemany("INSERT INTO map VALUES (?, ?, ?, ?)", rows)
        metadata = index.with_actual_zooms(metadata)
        tiles, described = index.data(), {**metadata, "scheme": "tms", "type": "overlay"}
        if layers := described.pop("vector_layers", None):  # Vector tiles must be gzipped.
            if not contents.release.recipe.gzip:
                tiles = ((start, gzip.compress(data, 6, mtime=0)) for start, data in tiles)
            described |= {"format": "pbf", "json": json.dumps({"vector_layers": layers})}
        archive.executemany("INSERT INTO images VALUES (?, ?)", tiles)
        pairs = described.items()
        archive.executemany(
            "INSERT INTO metadata VALUES (?, ?)", ((key, _text(value)) for key, value in pairs)
        )
        archive.commit()


WRITER = ArchiveWriter(write_mbtiles, "application/vnd.sqlite3")


def _position(tile: Tile) -> int:
    """Pack a tile's zoom, column and MBTiles row into one number that sorts in that order."""
    return (tile.z * _SIDE + tile.x) * _SIDE + (1 << tile.z) - 1 - tile.y


def _address(position: int) -> tuple[int, int, int]:
    """Unpack the zoom, column and row from a position."""
    rest, row = divmod(position, _SIDE)
    return *divmod(rest, _SIDE), row


def _text(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
