"""A release's tiles, as a stream."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from geo_assets.core.grid import Tile
from geo_assets.core.progress import Task
from geo_assets.ledger.releases import Release
from geo_assets.sql import Connection, query
from geo_assets.sql.addresses import address_of
from geo_assets.storage.store import Store, check_digest, tile_name

_AT_ONCE = 128


class Picture(NamedTuple):
    """Where the store has some bytes."""

    sha256: bytes
    name: str


@dataclass(frozen=True, slots=True)
class Contents:
    connection: Connection
    store: Store
    release: Release

    def tiles(self) -> Iterator[tuple[Tile, Picture, int]]:
        """Each that is not empty, with its size, by address."""
        layer, extension = self.release.layer, self.release.recipe.extension
        with self.connection.transaction(), self.connection.cursor("whole_release") as rows:
            rows.itersize = 5_000
            where = {"layer": layer, "release": self.release.number}
            for row in rows.execute(query("tiles_of_release"), where):
                name = tile_name(layer, tile := address_of(row), row.work_key, extension)
                yield tile, Picture(row.sha256, name), row.size

    def read(self, pictures: Iterable[Picture], count: int) -> Iterator[bytes]:
        """In the same order, with few in memory at once. A damaged one is refused."""

        def fetch(picture: Picture) -> bytes:
            return check_digest(
                self.store, picture.name, self.store.get(picture.name), picture.sha256
            )

        task, waiting = Task(f"Writing an archive of {self.release.layer}", count), iter(pictures)
        with ThreadPoolExecutor(self.store.concurrency) as pool:
            while some := list(islice(waiting, _AT_ONCE)):
                yield from pool.map(fetch, some)
                task.advance(len(some))
