"""The IO manager of `tiles` and `overviews`."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

import dagster as dg
import psycopg

from geo_assets.core.errors import GeoAssetsError, SceneChanged, SourceError, StoreError, Superseded
from geo_assets.core.grid import Tile
from geo_assets.core.progress import Task
from geo_assets.engine.commit import TileCounts, commit_batch
from geo_assets.engine.work import Production, TileStream
from geo_assets.engine.workers import Workers
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.checkpoints import LIFE_IN_DAYS, Checkpoints
from geo_assets.ledger.rows import Author
from geo_assets.orchestration.io_managers.events import log_block, metadata_of
from geo_assets.orchestration.io_managers.tile_set import TileSet
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.sql.locks import objects_lock, sharing
from geo_assets.storage.store import CHECKPOINTS, Store

_JOBS_AHEAD = 8
"""For each worker: enough metatiles to keep it busy while a block commits."""


class TileIOManager(dg.IOManager):
    """Stores tiles under their work keys, and records them in the ledger and the lineage."""

    def __init__(self, database: Database, store: Store, workers: Workers) -> None:
        self._database, self._store, self._workers = database, store, workers

    def handle_output(self, context: dg.OutputContext, obj: TileStream) -> None:
        """Commit batch by batch. One that a bad scene spoils does not stop the others."""
        author, task = Author(context.run_id), Task(obj.title, obj.size)
        totals, faults = TileCounts(), dict[str, list[str]]()
        checkpoints = self._open_checkpoints(context)
        with (
            self._database.connect() as connection,
            sharing(connection, objects_lock(obj.revision.layer)),
            self._copying_journal(connection),
            closing(self._productions(obj, connection, checkpoints)) as productions,
        ):
            for block in obj.current:
                log_block(context, connection, obj.revision, block, TileCounts())
            for production in productions:
                batch = production.batch
                try:
                    receipt = self._commit(production, connection, author, task)
                except SceneChanged:
                    raise
                except SourceError as error:
                    faults.setdefault(str(error), []).append(batch.label)
                    continue
                totals += receipt
                checkpoints.discard(production.checkpoints)
                if batch.block:
                    log_block(context, connection, obj.revision, batch.block, receipt)
        if faults:
            raise SourceError("\n\n".join(_describe(*fault) for fault in faults.items()))
        if not context.has_asset_partitions:
            context.add_output_metadata(metadata_of(obj.revision, totals))

    def load_input(self, context: dg.InputContext) -> TileSet:
        *_, layer, _ = context.asset_key.path
        blocks = None
        if context.has_asset_partitions:
            blocks = list(map(Tile.parse, context.asset_partition_keys))
        return TileSet(layer, blocks, self._database, self._store)

    @contextmanager
    def _copying_journal(self, connection: Connection) -> Iterator[None]:
        """At the end, and if it can, also after a failure or an interruption."""
        try:
            yield
        except BaseException:
            with suppress(GeoAssetsError, psycopg.Error):
                copy_journal(connection, self._store)
            raise
        copy_journal(connection, self._store)

    def _open_checkpoints(self, context: dg.OutputContext) -> Checkpoints:
        if not context.has_asset_partitions:
            return Checkpoints(self._store, context.run_id)  # Overviews have no metatiles.
        try:
            self._store.expire(CHECKPOINTS, LIFE_IN_DAYS)
        except StoreError as error:
            context.log.warning(f"The checkpoints of dead runs will not expire. {error}")
        return Checkpoints.open(self._store, context.run_id)

    def _commit(
        self, production: Production, connection: Connection, author: Author, task: Task
    ) -> TileCounts:
        production.finish(task.advance)
        try:
            receipt = commit_batch(
                production.batch, production.content, self._store, connection, author
            )
        except Superseded:  # Another run has done it, or it is pending under a newer revision.
            return TileCounts()
        return replace(
            receipt, reused=production.reused_tiles, resumed=production.resumed_metatiles
        )

    def _productions(
        self, stream: TileStream, connection: Connection, checkpoints: Checkpoints
    ) -> Generator[Production, None, None]:
        """In order, with later blocks already rendering."""
        started = deque[Production]()
        try:
            for work in stream.work:
                started.append(Production(work, connection, checkpoints, self._workers))
                # What is made from its children is planned from what they have committed.
                while started and (work.batch.datasets is not None or self._enough_behind(started)):
                    yield started.popleft()
            while started:
                yield started.popleft()
        finally:
            for production in started:
                production.cancel()

    def _enough_behind(self, started: deque[Production]) -> bool:
        jobs = [len(production.jobs) or 1 for production in started]
        return sum(jobs[1:]) >= _JOBS_AHEAD * self._workers.count


def _describe(fault: str, blocks: list[str]) -> str:
    more = f" and {len(blocks) - 3} more" if len(blocks) > 3 else ""
    return f"{fault}\nNot built: {', '.join(blocks[:3])}{more}. There is no new release."
