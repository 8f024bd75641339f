"""What an asset hands to the tile IO manager, and how that becomes stored objects."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass

from geo_assets.core.errors import BuildError
from geo_assets.core.grid import Tile
from geo_assets.engine.batches import Batch, by_zoom
from geo_assets.engine.sink import Contents, Sink
from geo_assets.engine.workers import Workers
from geo_assets.ledger.checkpoints import Checkpoints
from geo_assets.ledger.entries import earlier_entries
from geo_assets.ledger.plans import EncodedTile, Job, Plan, TileContent
from geo_assets.ledger.revisions import Revision
from geo_assets.sql import Connection


@dataclass(frozen=True, slots=True)
class Work:
    """A batch, with the means to compute its tiles. Nothing is computed until it is asked for."""

    batch: Batch
    jobs: Mapping[Tile, Job]
    """By the root of a metatile, or by a tile over them."""
    from_children: Callable[[Tile, Mapping[Tile, bytes]], EncodedTile] | None = None
    """Makes a tile that has no job, given the work keys of its children that are not empty."""


@dataclass(frozen=True, slots=True)
class TileStream:
    """The value of `tiles` and `overviews`."""

    revision: Revision
    title: str
    size: int
    """How many blocks or overviews the work will settle."""
    work: Iterator[Work]
    current: Sequence[Tile] = ()
    """Blocks that were asked for but need no work, and are to be shown as materialized."""


class Production:
    """One batch's objects on their way into the store. Workers begin at once."""

    def __init__(
        self, work: Work, connection: Connection, checkpoints: Checkpoints, workers: Workers
    ) -> None:
        revision = work.batch.revision
        self.batch, self._work = work.batch, work
        self._sink = Sink(checkpoints.store, revision.layer, revision.recipe, revision.layout)
        self._contents = self._reusable(connection)
        self.reused_tiles = sum(one.sha256 is not None for one in self._contents.values())
        self.resumed_metatiles = 0

        zoom = revision.layout.metatile_zoom
        wanted: defaultdict[Tile, Plan] = defaultdict(dict)
        for tile, planned in self.batch.difference.stale.items():
            if (
                root := tile.ancestor(min(tile.z, zoom))
            ) in work.jobs and tile not in self._contents:
                wanted[root][tile] = planned
        roots = sorted(wanted, key=Tile.morton)
        self.checkpoints = [checkpoints.of(revision.layer, root) for root in roots]
        self.jobs = [
            (workers.submit_waiting if work.jobs[root].waits else workers.submit)(
                self._sink.put_job, work.jobs[root], wanted[root], checkpoint
            )
            for root, checkpoint in zip(roots, self.checkpoints, strict=True)
        ]

    def finish(self, advance: Callable[[float], None]) -> None:
        """Wait for the metatiles, and then make the tiles over them."""
        share = len(self.batch.claim.tiles) / (len(self.jobs) + 1)
        try:
            for job in self.jobs:
                contents, resumed = job.result()
                self._contents |= contents
                self.resumed_metatiles += resumed
                advance(share)
        except (BrokenExecutor, MemoryError) as error:
            raise BuildError(
                f"A worker died, or ran out of memory, while rendering {self.batch.label}.\n"
                "Build again, with fewer --workers if memory is short."
            ) from error
        finally:
            self.cancel()
        stale = self.batch.difference.stale
        for level in by_zoom(stale.keys() - self._contents.keys()):
            self._contents |= self._sink.put(map(self._reduce, level), stale)[0]
        advance(share)

    def cancel(self) -> None:
        for job in self.jobs:
            job.cancel()

    def content(self, tile: Tile) -> TileContent:
        """Of a planned tile or an overview's child, whether new or already in the ledger."""
        return self._contents.get(tile) or self.batch.difference.ledger[tile].content

    def _reusable(self, connection: Connection) -> Contents:
        """Stale tiles that had their new key before, and whose objects are still there."""
        revision, stale = self.batch.revision, self.batch.difference.stale
        if revision.number == 1 and not self.batch.difference.ledger:
            return {}
        keys = {tile: planned.work_key for tile, planned in stale.items()}
        earlier = earlier_entries(connection, revision.layer, keys)
        return self._sink.still_held({tile: one.content for tile, one in earlier.items()}, stale)

    def _reduce(self, tile: Tile) -> EncodedTile:
        difference = self.batch.difference
        below = difference.plan if self.batch.block else difference.ledger
        children = (one for one in tile.children() if one in below and self.content(one).sha256)
        assert self._work.from_children
        return self._work.from_children(tile, {one: below[one].work_key for one in children})
