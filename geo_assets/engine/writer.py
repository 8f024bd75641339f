"""The build loop: render each batch of a stream into the store, and commit it."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

import psycopg

from geo_assets.core.errors import GeoAssetsError, SceneChanged, SourceError, Superseded
from geo_assets.core.grid import Tile
from geo_assets.core.progress import Task
from geo_assets.engine.batches import block_batches, overview_batches
from geo_assets.engine.commit import TileCounts, commit_batch
from geo_assets.engine.options import BuildTotals
from geo_assets.engine.production import Production
from geo_assets.engine.reproducibility import check_reproducible
from geo_assets.engine.stream import TileStream
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.batch import Batch
from geo_assets.ledger.revisions import Revision
from geo_assets.ledger.rows import Author
from geo_assets.sql import Connection
from geo_assets.sql.locks import objects_lock, sharing
from geo_assets.storage.store import Store

_JOBS_AHEAD = 8
"""The number of metatiles queued for each worker, which keeps it busy while a block commits."""

OnCommit = Callable[[Connection, Revision, Tile | None, TileCounts], None]


def write_streams(
    streams: Iterable[TileStream],
    run_id: str,
    on_commit: OnCommit = lambda *_: None,
) -> None:
    """Write each stream as `write_tiles` does. A damaged scene holds up no other period."""
    failures = []
    for stream in streams:
        try:
            write_tiles(stream, run_id, on_commit)
        except SceneChanged:
            raise
        except SourceError as error:
            failures.append(str(error))
    if failures:
        raise SourceError("\n\n".join(failures))


def write_tiles(
    stream: TileStream,
    run_id: str,
    on_commit: OnCommit,
) -> None:
    """Render and commit every batch of the stream, and add it to the engine's totals.

    Args:
        run_id: The run that the lineage records.
        on_commit: Called after each batch that was not superseded, with its block or with None
            for overviews.

    Raises:
        SceneChanged: If a scene changed while it was being read. This stops the loop at once.
        SourceError: If a scene is damaged. Batches that do not need the scene are committed first.
    """
    engine, author = stream.engine, Author(run_id)
    task = Task(stream.title, len(stream.claim.tiles))
    failures = dict[str, list[str]]()
    engine.totals.run_ids.add(run_id)
    with (
        engine.database.connect() as connection,
        sharing(connection, objects_lock(stream.layer.name)),
        _copying_journal(connection, engine.store),
        closing(_productions(stream, connection)) as productions,
    ):
        for block in stream.current:
            on_commit(connection, stream.revision, block, TileCounts())
        for production in productions:
            try:
                production.finish(task.advance)
            except SceneChanged:
                raise
            except SourceError as error:
                failures.setdefault(str(error), []).append(production.batch.label)
                continue
            counts = _commit(production, engine.store, connection, author)
            if counts:
                _count(engine.totals, production.batch, counts)
                on_commit(connection, stream.revision, production.batch.block, counts)
    if failures:
        raise SourceError("\n\n".join(_describe(*failure) for failure in failures.items()))


def _count(totals: BuildTotals, batch: Batch, counts: TileCounts) -> None:
    tiles = totals.tiles[batch.revision.layer]
    totals.blocks += batch.block is not None
    tiles.built += counts.built
    tiles.restored += counts.restored
    tiles.removed += counts.removed


def _productions(stream: TileStream, connection: Connection) -> Generator[Production, None, None]:
    """Yield the batches in order, while the workers already render the following ones."""
    if not stream.claim.tiles:
        return
    engine, revision, layer = stream.engine, stream.revision, stream.layer.resolve()
    check_reproducible(connection, layer, revision)
    kind = engine.cache.kind(revision.recipe)
    renderer = kind.renderer(connection, engine.database, layer, revision)
    batches = overview_batches if stream.is_overviews else block_batches
    started, enough_jobs = deque[Production](), _JOBS_AHEAD * engine.workers.count
    try:
        for batch in batches(connection, revision, renderer.planner, stream.claim):
            work = renderer.work(batch)
            started.append(Production(engine, connection, renderer, work))
            while started and (
                work.must_commit_first or _jobs_behind_first(started) >= enough_jobs
            ):
                yield started.popleft()
        while started:
            yield started.popleft()
    finally:
        for production in started:
            production.cancel()


def _jobs_behind_first(started: deque[Production]) -> int:
    jobs = [len(production.jobs) or 1 for production in started]
    return sum(jobs[1:])


def _commit(
    production: Production, store: Store, connection: Connection, author: Author
) -> TileCounts | None:
    try:
        counts = commit_batch(
            production.work, production.content, production.packs, store, connection, author
        )
    except Superseded:  # Another run has done the work, or it is pending under a newer revision.
        return None
    return replace(counts, reused=production.reused_tiles, resumed=production.resumed_metatiles)


@contextmanager
def _copying_journal(connection: Connection, store: Store) -> Iterator[None]:
    """Copy the journal to the store afterwards. After a failure, do so only if it is possible."""
    try:
        yield
    except BaseException:
        with suppress(GeoAssetsError, psycopg.Error):
            copy_journal(connection, store)
        raise
    copy_journal(connection, store)


def _describe(failure: str, batches: list[str]) -> str:
    """Add the names of the batches that were not built to the message of a failure."""
    more = f" and {len(batches) - 3} more" if len(batches) > 3 else ""
    return f"{failure}\nNot built: {', '.join(batches[:3])}{more}. There is no new release."
