"""Sort and deduplicate an archive's tiles in a SQLite file, so that memory stays bounded."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from geo_assets.core.grid import Tile
from geo_assets.ledger.tile_store import TileRef
from geo_assets.publish.archives.contents import Contents

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE tile (
    position INTEGER PRIMARY KEY, z INTEGER, x INTEGER, y INTEGER,
    work_key BLOB, format TEXT, sha256 BLOB, size INTEGER
);
CREATE TABLE content (sha256 BLOB PRIMARY KEY, start INTEGER) WITHOUT ROWID;
CREATE TABLE first_use (position INTEGER PRIMARY KEY);
"""
_DISTINCT_TILES = """
SELECT z, x, y, work_key, format, sha256, size FROM first_use CROSS JOIN tile USING (position)
ORDER BY first_use.position
"""


class Index:
    """Lays the distinct tile contents end to end, in the order in which they first occur."""

    def __init__(self, database: sqlite3.Connection, contents: Contents) -> None:
        self._database, self._contents = database, contents
        self.tiles = self.distinct_tiles = self.length = 0
        self._zooms = set[int]()

    def lay_out(self, position_of: Callable[[Tile], int]) -> Iterator[tuple[int, int, int]]:
        """Yield each tile's position, the offset of its bytes and its size, ordered by position.

        The attributes `tiles`, `distinct_tiles` and `length` are complete once this is exhausted.
        """
        run = self._database.execute

        def as_row(ref: TileRef) -> tuple[object, ...]:
            self._zooms.add(ref.tile.z)
            return position_of(ref.tile), *ref.tile, ref.work_key, ref.format, ref.sha256, ref.size

        self.tiles = self._database.executemany(
            "INSERT INTO tile VALUES (?, ?, ?, ?, ?, ?, ?, ?)", map(as_row, self._contents.tiles())
        ).rowcount
        for position, digest, size in run("SELECT position, sha256, size FROM tile ORDER BY 1"):
            if earlier := run("SELECT start FROM content WHERE sha256 = ?", [digest]).fetchone():
                yield position, earlier[0], size
                continue
            run("INSERT INTO content VALUES (?, ?)", [digest, self.length])
            run("INSERT INTO first_use VALUES (?)", [position])
            yield position, self.length, size
            self.distinct_tiles += 1
            self.length += size

    def with_actual_zooms(self, metadata: Mapping[str, Any]) -> dict[str, Any]:
        """Return the metadata with the zooms of the tiles that were laid out, if there are any.

        Both formats describe the tiles that they hold, and a layer may have none at some zooms.
        """
        if not self._zooms:
            return dict(metadata)
        lowest, highest = min(self._zooms), max(self._zooms)
        zooms = {"minzoom": lowest, "maxzoom": highest}
        longitude, latitude, zoom = metadata["center"]
        center = [longitude, latitude, min(max(zoom, lowest), highest)]
        actual = {**metadata, **zooms, "center": center}
        if "vector_layers" in metadata:
            actual["vector_layers"] = [
                layer | {end: min(max(layer[end], lowest), highest) for end in zooms}
                for layer in metadata["vector_layers"]
            ]
        return actual

    def data(self) -> Iterator[tuple[int, bytes]]:
        """Yield the offset and the bytes of each distinct tile. Call this after `lay_out`."""
        rows, start = self._database.execute(_DISTINCT_TILES), 0
        refs = (TileRef(Tile(z, x, y), *rest) for z, x, y, *rest in rows)
        for data in self._contents.read(refs, self.distinct_tiles):
            yield start, data
            start += len(data)


@contextmanager
def indexing(draft: Path, contents: Contents) -> Iterator[Index]:
    """Provide an index whose file is created beside the draft of the archive."""
    with closing(sqlite3.connect(draft.with_name("index"))) as database:
        database.executescript(_SCHEMA)
        yield Index(database, contents)
