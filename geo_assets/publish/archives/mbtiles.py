"""MBTiles 1.3, whose rows count from the south."""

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
    """With equal tiles stored once."""
    with indexing(path, contents) as index, closing(sqlite3.connect(path)) as archive:
        archive.executescript(_SCHEMA)
        rows = ((*_address(place), start) for place, start, _ in index.lay_out(_place))
        archive.executemany("INSERT INTO map VALUES (?, ?, ?, ?)", rows)
        metadata = index.with_actual_zooms(metadata)
        tiles, described = index.data(), {**metadata, "scheme": "tms", "type": "overlay"}
        if layers := described.pop("vector_layers", None):  # The format wants these so.
            tiles = ((start, gzip.compress(data, 6, mtime=0)) for start, data in tiles)
            described |= {"format": "pbf", "json": json.dumps({"vector_layers": layers})}
        archive.executemany("INSERT INTO images VALUES (?, ?)", tiles)
        pairs = described.items()
        archive.executemany("INSERT INTO metadata VALUES (?, ?)", ((k, _text(v)) for k, v in pairs))
        archive.commit()


def _place(tile: Tile) -> int:
    return (tile.z * _SIDE + tile.x) * _SIDE + (1 << tile.z) - 1 - tile.y


def _address(place: int) -> tuple[int, int, int]:
    rest, row = divmod(place, _SIDE)
    return *divmod(rest, _SIDE), row


def _text(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
