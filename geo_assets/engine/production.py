"""Render one batch with the workers, and put its tiles in the store."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future

from geo_assets.core.errors import BuildError
from geo_assets.core.grid import Tile
from geo_assets.engine.batches import by_zoom
from geo_assets.engine.context import Engine
from geo_assets.engine.protocols import Renderer, Work
from geo_assets.engine.sink import Contents, JobResult, Sink
from geo_assets.ledger.checkpoints import Checkpoints
from geo_assets.ledger.entries import earlier_entries
from geo_assets.ledger.plans import EncodedTile, Plan, TileContent
from geo_assets.ledger.tile_store import TileStore
from geo_assets.sql import Connection


class Production:
    """The rendering of one batch. Its jobs are submitted as soon as it is created."""

    def __init__(
        self,
        engine: Engine,
        connection: Connection,
        renderer: Renderer,
        work: Work,
        checkpoints: Checkpoints,
    ) -> None:
        self.work, self.batch, self._renderer = work, work.batch, renderer
        revision, workers = work.batch.revision, engine.workers
        self._sink = Sink(TileStore(engine.store, revision.layer), revision.recipe, revision.layout)
        self._contents = self._reusable(connection)
        self.reused_tiles = sum(content.sha256 is not None for content in self._contents.values())
        self.resumed_metatiles = 0

        wanted = defaultdict[Tile, Plan](dict)
        for tile, planned in self.batch.difference.stale.items():
            root = revision.layout.job_root(tile)
            if root in work.jobs and tile not in self._contents:
                wanted[root][tile] = planned
        roots = sorted(wanted, key=Tile.morton)
        self.checkpoints = [checkpoints.of(revision.layer, root) for root in roots]
        self.jobs = list[Future[JobResult]]()
        for root, checkpoint in zip(roots, self.checkpoints, strict=True):
            job = work.jobs[root]
            submit = workers.submit_to_thread if job.runs_in_database else workers.submit
            self.jobs.append(submit(self._sink.put_job, job, wanted[root], checkpoint))

    def finish(self, advance: Callable[[float], None]) -> None:
        """Wait for the jobs, and then make the remaining tiles from their children.

        Args:
            advance: Called with each step of progress, measured in blocks or overviews.

        Raises:
            BuildError: If a worker died.
            SourceError: If a scene could not be read.
        """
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
            contents, _ = self._sink.put(map(self._from_children, level), stale)
            self._contents |= contents
        advance(share)

    def cancel(self) -> None:
        """Cancel the jobs that have not started."""
        for job in self.jobs:
            job.cancel()

    def content(self, tile: Tile) -> TileContent:
        """Return the new content of a tile, or its content in the ledger if it is unchanged."""
        return self._contents.get(tile) or self.batch.difference.ledger[tile].content

    def _reusable(self, connection: Connection) -> Contents:
        """Return the stale tiles that an earlier build stored under the same key that they now
        need.
        """
        revision, stale = self.batch.revision, self.batch.difference.stale
        if revision.number == 1 and not self.batch.difference.ledger:
            return {}
        keys = {tile: planned.work_key for tile, planned in stale.items()}
        earlier = earlier_entries(connection, revision.layer, keys)
        contents = {tile: entry.content for tile, entry in earlier.items()}
        return self._sink.still_stored(contents, stale)

    def _from_children(self, tile: Tile) -> EncodedTile:
        difference = self.batch.difference
        below = difference.plan if self.batch.block else difference.ledger
        keys = {
            child: below[child].work_key
            for child in tile.children()
            if child in below and self.content(child).sha256
        }
        return self._renderer.from_children(tile, keys)
