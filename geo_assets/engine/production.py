"""Render one batch with the workers, and put its tiles in the store."""

import re
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future

from geo_assets.core.errors import BuildError
from geo_assets.core.grid import MAX_ZOOM, Tile
from geo_assets.engine.context import Engine
from geo_assets.engine.protocols import Renderer, Work
from geo_assets.engine.sink import Contents, JobResult, Sink
from geo_assets.ledger.entries import earlier_entries
from geo_assets.ledger.packs.layout import Pack, PackedTile, root_for
from geo_assets.ledger.plans import Plan, TileContent
from geo_assets.ledger.tile_store import TileStore
from geo_assets.sql import Connection

_NO_MEMORY = re.compile("std::bad_alloc|Insufficient memory|[Cc]annot allocate")
"""How PROJ, GEOS, OpenCV and GDAL say in their own errors that memory has run out."""
_FEW_JOBS = 16
"""In a bucket, so few jobs look for their packs only if an earlier run stored the first one."""


class Production:
    """The rendering of one batch. Its jobs are submitted as soon as it is created."""

    def __init__(
        self, engine: Engine, connection: Connection, renderer: Renderer, work: Work
    ) -> None:
        self.work, self.batch, self._renderer = work, work.batch, renderer
        revision, workers, store = work.batch.revision, engine.workers, engine.store
        self._tiles = TileStore(connection, store, revision.layer)
        self._sink = Sink(store, revision.layer, revision.recipe, revision.layout)
        self._contents = self._reusable(connection)
        self.reused_tiles = sum(content.sha256 is not None for content in self._contents.values())
        self.resumed_metatiles = 0
        self.packs = list[Pack]()
        self._arrays = dict[Tile, bytes]()
        """The arrays of the new tiles whose parents have yet to be made."""

        wanted, self._without_job = defaultdict[Tile, Plan](dict), list[Tile]()
        for tile, planned in self.batch.difference.stale.items():
            if tile in self._contents:
                continue
            if (root := revision.layout.job_root(tile)) in work.jobs:
                wanted[root][tile] = planned
            else:
                self._without_job.append(tile)
        roots = sorted(wanted, key=_children_first)
        may_exist = (
            not store.is_remote
            or len(roots) > _FEW_JOBS
            or (len(roots) > 1 and self._sink.has_job(roots[0], wanted[roots[0]]))
        )
        self.jobs = dict[Tile, Future[JobResult]]()
        for root in roots:
            job = work.jobs[root]
            submit = workers.submit_to_thread if job.runs_in_database else workers.submit
            self.jobs[root] = submit(
                self._sink.put_job, job, root, wanted[root], may_exist=may_exist
            )

    def finish(self, advance: Callable[[float], None]) -> None:
        """Wait for the jobs, and make each of the other tiles as soon as its children are there.

        Args:
            advance: Called with each step of progress, measured in blocks or overviews.

        Raises:
            BuildError: If a worker died.
            SourceError: If a scene could not be read.
        """
        share = len(self.batch.claim.tiles) / (len(self.jobs) + 1)
        unstored = defaultdict[Tile, list[PackedTile]](list)
        try:
            for tile in sorted([*self.jobs, *self._without_job], key=_children_first):
                if tile in self.jobs:
                    self._take(self.jobs[tile].result())
                    del self.jobs[tile]
                    advance(share)
                    continue
                root = root_for(tile)
                for done in [other for other in unstored if other.z == root.z and other != root]:
                    self.packs.append(self._sink.put(done, unstored.pop(done)))
                unstored[root].append(self._from_children(tile))
        except Exception as error:
            if not (
                isinstance(error, BrokenExecutor | MemoryError) or _NO_MEMORY.search(str(error))
            ):
                raise
            raise BuildError(
                f"A worker died, or ran out of memory, while rendering {self.batch.label}.\n"
                "Build again, with fewer --workers if memory is short."
            ) from error
        finally:
            self.cancel()
        self.packs += [self._sink.put(root, tiles) for root, tiles in unstored.items()]
        advance(share)

    def cancel(self) -> None:
        """Cancel the jobs that have not started."""
        for job in self.jobs.values():
            job.cancel()

    def content(self, tile: Tile) -> TileContent:
        """Return the new content of a tile, or its content in the ledger if it is unchanged."""
        return self._contents.get(tile) or self.batch.difference.ledger[tile].content

    def _take(self, result: JobResult) -> None:
        self._contents |= result.contents
        self._arrays |= result.arrays
        self.packs.append(result.pack)
        self.resumed_metatiles += result.resumed

    def _reusable(self, connection: Connection) -> Contents:
        """Return the stale tiles that the store still has under the keys that they now need."""
        revision, stale = self.batch.revision, self.batch.difference.stale
        if revision.number == 1 and not self.batch.difference.ledger:
            return {}
        keys = {tile: planned.work_key for tile, planned in stale.items()}
        earlier = earlier_entries(connection, revision.layer, keys)
        refs = (self._sink.ref(tile, keys[tile], entry.content) for tile, entry in earlier.items())
        missing = {ref.tile for ref in self._tiles.missing(list(filter(None, refs)))}
        return {tile: entry.content for tile, entry in earlier.items() if tile not in missing}

    def _from_children(self, tile: Tile) -> PackedTile:
        difference = self.batch.difference
        below = difference.plan if self.batch.block else difference.ledger
        children = [c for c in tile.children() if c in below and self.content(c).sha256]
        arrays = {child: self._arrays.pop(child) for child in children if child in self._arrays}
        stored = {child: below[child].work_key for child in children if child not in arrays}
        arrays |= self._tiles.get_extras("arrays", stored)
        packed = self._sink.packed(self._renderer.from_children(tile, arrays), difference.stale)
        self._contents[tile] = packed.content
        if self.batch.block and packed.objects:
            self._arrays[tile] = packed.objects["arrays"]
        return packed


def _children_first(tile: Tile) -> tuple[int, int]:
    """Order tiles along the Z-order curve, with each one straight after its last descendant."""
    return (tile.morton() + 1) << 2 * (MAX_ZOOM - tile.z), -tile.z
