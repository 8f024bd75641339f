"""An archive's tiles in a table on disk, where any number can be sorted and told apart."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import starmap
from pathlib import Path
from typing import Any

from geo_assets.core.grid import Tile
from geo_assets.publish.archives.contents import Contents, Picture

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE tile (place INTEGER PRIMARY KEY, sha256 BLOB, name TEXT, size INTEGER);
CREATE TABLE content (sha256 BLOB PRIMARY KEY, start INTEGER) WITHOUT ROWID;
CREATE TABLE picture (start INTEGER PRIMARY KEY, sha256 BLOB, name TEXT);
"""


class Index:
    """The distinct pictures are laid end to end, each where its first tile comes."""

    def __init__(self, database: sqlite3.Connection, contents: Contents) -> None:
        self._database, self._contents = database, contents
        self.tiles = self.pictures = self.length = 0
        self._zooms = set[int]()

    def lay_out(self, place: Callable[[Tile], int]) -> Iterator[tuple[int, int, int]]:
        """For each tile in the order of its place: that, its picture's start, and its size."""
        run = self._database.execute

        def as_row(tile: Tile, picture: Picture, size: int) -> tuple[object, ...]:
            self._zooms.add(tile.z)
            return place(tile), *picture, size

        rows = starmap(as_row, self._contents.tiles())
        self.tiles = self._database.executemany(
            "INSERT INTO tile VALUES (?, ?, ?, ?)", rows
        ).rowcount
        for number, digest, name, size in run("SELECT * FROM tile ORDER BY place"):
            if earlier := run("SELECT start FROM content WHERE sha256 = ?", [digest]).fetchone():
                yield number, earlier[0], size
                continue
            run("INSERT INTO content VALUES (?, ?)", [digest, self.length])
            run("INSERT INTO picture VALUES (?, ?, ?)", [self.length, digest, name])
            yield number, self.length, size
            self.pictures, self.length = self.pictures + 1, self.length + size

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
            actual["vector_layers"] = [layer | zooms for layer in metadata["vector_layers"]]
        return actual

    def data(self) -> Iterator[tuple[int, bytes]]:
        """Once they are laid out: each picture's start, and its bytes."""
        rows, start = self._database.execute("SELECT sha256, name FROM picture ORDER BY start"), 0
        for picture in self._contents.read(starmap(Picture, rows), self.pictures):
            yield start, picture
            start += len(picture)


@contextmanager
def indexing(draft: Path, contents: Contents) -> Iterator[Index]:
    """The table lies beside the draft."""
    with closing(sqlite3.connect(draft.with_name("index"))) as database:
        database.executescript(_SCHEMA)
        yield Index(database, contents)
