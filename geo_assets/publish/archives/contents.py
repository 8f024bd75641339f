"""Stream the tiles of a release to an archive's encoder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from geo_assets.core.progress import Task
from geo_assets.ledger.releases import Release
from geo_assets.ledger.tile_store import TileRef, TileStore
from geo_assets.publish.archives.area import Area
from geo_assets.sql import Connection, query, run
from geo_assets.sql.addresses import address_of
from geo_assets.storage.store import Store


@dataclass(frozen=True, slots=True)
class Contents:
    """The tiles of one release."""

    connection: Connection
    store: Store
    release: Release
    area: Area | None = None
    """The part to write, which only a GeoTIFF can have."""

    def tiles(self) -> Iterator[TileRef]:
        """Yield every tile that is not empty, ordered by address."""
        release = self.release
        with self.connection.transaction(), self.connection.cursor("whole_release") as rows:
            rows.itersize = 5_000
            where = {"layer": release.layer, "release": release.number}
            for row in rows.execute(query("tiles_of_release"), where):
                yield TileRef(
                    address_of(row), row.work_key, release.recipe.format, row.sha256, row.size
                )

    def top_tiles(self, columns: range, rows: range) -> Iterator[tuple[TileRef, bool]]:
        """Yield the top-zoom tiles in a rectangle, each with whether it has transparent pixels."""
        release = self.release
        where = {"layer": release.layer, "release": release.number, "z": release.top_zoom}
        for x in columns:
            span = {"x": x, "first": rows.start, "end": rows.stop}
            for row in run(self.connection, "tiles_in_rows", **where, **span).fetchall():
                ref = TileRef(
                    address_of(row), row.work_key, release.recipe.format, row.sha256, row.size
                )
                yield ref, row.valid_px_pct < 100

    def read(self, refs: Iterable[TileRef], count: int) -> Iterator[bytes]:
        """Yield the bytes of `count` tiles in the order given, and report progress.

        Raises:
            StoreError: If a tile is missing from the store or damaged.
        """
        task = Task(f"Writing an archive of {self.release.layer}", count)
        for data in TileStore(self.connection, self.store, self.release.layer).read(refs):
            yield data
            task.advance()
