"""What an asset hands to the tile IO manager, and how that becomes stored objects."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass

from geo_assets.errors import BuildError
from geo_assets.grid import Tile
from geo_assets.io_managers.sink import Content, Sink
from geo_assets.render.downsample import downsample
from geo_assets.render.pixels import Pixels
from geo_assets.resources.workers import Workers
from geo_assets.sql import Connection
from geo_assets.state.batches import Batch
from geo_assets.state.ledger import Entry, earlier_entries
from geo_assets.store import Store
from geo_assets.tiling.metatile import Metatile, RenderedTile


@dataclass(frozen=True, slots=True)
class Work:
    """A batch, with the means to compute its tiles. Nothing is computed until it is asked for."""

    batch: Batch
    metatiles: Mapping[Tile, Metatile]
    values: Callable[[Tile, bytes], Pixels]
    """Loads a child, by its work key, for a tile over the metatiles."""


@dataclass(frozen=True, slots=True)
class TileStream:
    """The value of `tiles` and `overviews`."""

    title: str
    size: int
    """How many blocks or overviews the work will settle."""
    work: Iterator[Work]


class Production:
    """One batch's objects on their way into the store. Workers begin at once."""

    def __init__(self, work: Work, connection: Connection, store: Store, workers: Workers) -> None:
        revision = work.batch.revision
        self.batch, self._work = work.batch, work
        self._sink = Sink(store, revision.layer, revision.recipe, revision.layout)
        self._contents = self._reusable(connection)
        self.reused = sum(content.sha256 is not None for content in self._contents.values())

        zoom = revision.layout.metatile_zoom
        wanted: defaultdict[Tile, dict[Tile, bytes]] = defaultdict(dict)
        for tile, planned in self.batch.difference.stale.items():
            if tile.z >= zoom and tile not in self._contents:
                wanted[tile.ancestor(zoom)][tile] = planned.work_key
        self.jobs: list[Future[dict[Tile, Content]]] = [
            workers.submit(self._sink.put_metatile, work.metatiles[root], wanted[root])
            for root in sorted(wanted, key=Tile.morton)
        ]

    def finish(self, advance: Callable[[float], None]) -> None:
        """Wait for the metatiles, and then make the tiles over them."""
        share = len(self.batch.claim.owed) / (len(self.jobs) + 1)
        try:
            for job in self.jobs:
                self._contents |= job.result()
                advance(share)
        except BrokenExecutor as error:
            raise BuildError(
                f"A worker died while rendering {self.batch.label}, perhaps for lack of memory.\n"
                "Build again, with fewer --workers."
            ) from error
        finally:
            self.cancel()
        for tile, planned in self.batch.difference.stale.items():
            if tile not in self._contents:
                self._contents[tile] = self._sink.put(self._reduce(tile), planned.work_key)
        advance(share)

    def cancel(self) -> None:
        for job in self.jobs:
            job.cancel()

    def content(self, tile: Tile) -> Content:
        """Of a planned tile or an overview's child, whether new or already in the ledger."""
        if tile in self._contents:
            return self._contents[tile]
        return self._content_of(tile, self.batch.difference.ledger[tile])

    def _reusable(self, connection: Connection) -> dict[Tile, Content]:
        """Stale tiles that had their new key before, and whose objects are still there."""
        revision = self.batch.revision
        if revision.number == 1:
            return {}
        keys = {tile: planned.work_key for tile, planned in self.batch.difference.stale.items()}
        return {
            tile: content
            for tile, entry in earlier_entries(connection, revision.layer, keys).items()
            if self._sink.holds(tile, keys[tile], content := self._content_of(tile, entry))
        }

    def _content_of(self, tile: Tile, entry: Entry) -> Content:
        used: frozenset[int] = frozenset()
        # Higher up, the entry may date from another block_zoom, and have had manifests as inputs.
        if self.batch.block and tile.z >= self.batch.revision.layout.metatile_zoom:
            scenes = self.batch.difference.plan[tile].scenes
            used = frozenset(scenes[position] for position in entry.used)
        return Content(entry.sha256, entry.size, entry.valid_percent, used)

    def _reduce(self, tile: Tile) -> RenderedTile:
        difference = self.batch.difference
        below = difference.plan if self.batch.block else difference.ledger
        children = [
            self._work.values(child, below[child].work_key)
            if child in below and self.content(child).sha256
            else None
            for child in tile.children()
        ]
        return RenderedTile(tile, downsample(children))
