"""The IO manager of `tiles` and `overviews`."""

from collections import Counter, deque
from collections.abc import Generator
from contextlib import closing
from typing import Any

import dagster as dg

from geo_assets.errors import SceneChanged, SourceError, Superseded
from geo_assets.grid import Tile
from geo_assets.io_managers.commit import Receipt, commit_batch
from geo_assets.io_managers.tile_set import TileSet
from geo_assets.io_managers.work import Production, TileStream
from geo_assets.lineage import journal
from geo_assets.lineage.record import Author
from geo_assets.progress import Task
from geo_assets.resources.database import Database
from geo_assets.resources.workers import Workers
from geo_assets.sql import Connection
from geo_assets.store import Store

_JOBS_AHEAD = 8
"""For each worker: enough metatiles to keep it busy while a block commits."""


class TileIOManager(dg.IOManager):
    """Stores tiles under their work keys, and records them in the ledger and the lineage."""

    def __init__(self, database: Database, store: Store, workers: Workers) -> None:
        self._database, self._store, self._workers = database, store, workers

    def handle_output(self, context: dg.OutputContext, obj: TileStream) -> None:
        """Commit batch by batch. One that a bad scene spoils does not stop the others."""
        author, task = Author(context.run_id), Task(obj.title, obj.size)
        totals, faults = Counter(built=0, removed=0, bytes=0), dict[str, list[str]]()
        with (
            self._database.connect() as connection,
            closing(self._productions(obj, connection)) as productions,
        ):
            for production in productions:
                batch = production.batch
                try:
                    production.finish(task.advance)
                    receipt = commit_batch(
                        batch, production.content, self._store, connection, author
                    )
                except Superseded:
                    context.log.info(f"Another run has overtaken {batch.label}.")
                except SceneChanged:
                    raise
                except SourceError as error:
                    faults.setdefault(str(error), []).append(batch.label)
                else:
                    totals.update(built=receipt.built, removed=receipt.removed, bytes=receipt.size)
                    if batch.block:
                        _log_block(context, production, receipt)
            journal.export(connection, self._store)
        if faults:
            raise SourceError("\n\n".join(_describe(*fault) for fault in faults.items()))
        if not context.has_asset_partitions:
            context.add_output_metadata(dict(totals))

    def load_input(self, context: dg.InputContext) -> TileSet:
        *_, layer, _ = context.asset_key.path
        blocks = None
        if context.has_asset_partitions:
            blocks = list(map(Tile.parse, context.asset_partition_keys))
        return TileSet(layer, blocks, self._database, self._store)

    def _productions(
        self, stream: TileStream, connection: Connection
    ) -> Generator[Production, None, None]:
        """In order, with later blocks already rendering."""
        started = deque[Production]()
        try:
            for work in stream.work:
                started.append(Production(work, connection, self._store, self._workers))
                # Overviews are planned from what the level below has committed.
                while started and (work.batch.block is None or self._enough_behind(started)):
                    yield started.popleft()
            while started:
                yield started.popleft()
        finally:
            for production in started:
                production.cancel()

    def _enough_behind(self, started: deque[Production]) -> bool:
        jobs = [len(production.jobs) or 1 for production in started]
        return sum(jobs[1:]) >= _JOBS_AHEAD * self._workers.count


def _log_block(context: dg.OutputContext, production: Production, receipt: Receipt) -> None:
    """At once, since a failure later in the run would mark every partition in it as failed."""
    revision = production.batch.revision
    metadata: dict[str, Any] = {
        "revision": revision.number,
        "built": receipt.built,
        "reused": production.reused,
        "removed": receipt.removed,
        "bytes": receipt.size,
        "manifest": receipt.manifest,
        "recipe_version": revision.recipe.digest().hex(),
    }
    partition = str(production.batch.block)
    context.log_event(
        dg.AssetMaterialization(context.asset_key, partition=partition, metadata=metadata)
    )


def _describe(fault: str, blocks: list[str]) -> str:
    more = f" and {len(blocks) - 3} more" if len(blocks) > 3 else ""
    return f"{fault}\nNot built: {', '.join(blocks[:3])}{more}. There is no new release."
