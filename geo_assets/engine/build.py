"""Build a layer from its source to a release, and start again if the source changes meanwhile."""

from collections.abc import Callable
from typing import Protocol
from uuid import uuid4

from geo_assets.core.errors import SceneChanged, Superseded
from geo_assets.core.grid import Tile
from geo_assets.engine.commit import TileCounts
from geo_assets.engine.context import Engine
from geo_assets.engine.ingest import ingest
from geo_assets.engine.options import BuildTotals, IngestOptions
from geo_assets.engine.release import Released, release_layer
from geo_assets.engine.stream import all_pending
from geo_assets.engine.writer import write_tiles
from geo_assets.ledger.rows import Author
from geo_assets.project import Layer
from geo_assets.sql import Connection, fetch_one

_FRUITLESS_ATTEMPTS = 3
"""A build gives up after this many failed attempts that committed no block."""
_MAX_ATTEMPTS = 100

ReleaseStep = Callable[[Engine, Connection, Layer, Author], Released]


class Builder(Protocol):
    """Makes attempts at a build in this process, either directly or as Dagster runs."""

    totals: BuildTotals
    """What has been committed so far, including in attempts that failed."""

    def attempt(self, *, ingest_first: bool) -> None:
        """Read the source if asked to, build the pending work, and release the revision."""


def build_until_released(
    engine: Engine, layer_name: str, builder: Builder, *, ingest_first: bool = True
) -> BuildTotals:
    """Make attempts until one reaches a release, and return the totals.

    A new attempt starts if the source changes, a signed link expires or another run commits first.

    Args:
        ingest_first: Whether the first attempt reads the source. Later attempts always do.

    Raises:
        GeoAssetsError: If an attempt fails for another reason, or too many attempts fail.
    """
    totals, fruitless = builder.totals, 0
    for attempt in range(1, _MAX_ATTEMPTS + 1):
        blocks_before = totals.blocks
        try:
            builder.attempt(ingest_first=ingest_first or attempt > 1)
            break
        except (SceneChanged, Superseded):
            fruitless += totals.blocks == blocks_before
            if fruitless == _FRUITLESS_ATTEMPTS or attempt == _MAX_ATTEMPTS:
                raise
        except KeyboardInterrupt:
            engine.workers.stop()
            raise
    if attempt > 1:  # Several attempts may have built the same tile, which should count once.
        with engine.database.connect() as connection:
            where = {"layer": layer_name, "runs": list(totals.run_ids)}
            totals.built = fetch_one(connection, "count_tiles_built_by", **where).tiles
        totals.built += totals.restored
    return totals


def build_layer(
    engine: Engine, layer: Layer, options: IngestOptions, release: ReleaseStep = release_layer
) -> BuildTotals:
    """Build and release a layer without Dagster, and return the totals.

    Args:
        release: The last step. Pass `publish.publishing.release_and_publish` to publish as well.

    Raises:
        GeoAssetsError: If the layer cannot be built. Blocks that have committed are kept.
    """
    return build_until_released(engine, layer.name, _DirectBuilder(engine, layer, options, release))


class _DirectBuilder:
    """Builds by calling the engine directly."""

    def __init__(
        self, engine: Engine, layer: Layer, options: IngestOptions, release: ReleaseStep
    ) -> None:
        self._engine, self._layer, self._options, self._release = engine, layer, options, release
        self._run_id = str(uuid4())
        self.totals = BuildTotals(run_ids={self._run_id})

    def attempt(self, *, ingest_first: bool) -> None:
        if ingest_first:
            ingest(self._engine, self._layer, Author(self._run_id), self._options)
        for stream in all_pending(self._engine, self._layer):
            write_tiles(stream, self._run_id, self._count)
        with self._engine.database.connect() as connection:
            released = self._release(self._engine, connection, self._layer, Author(self._run_id))
        self.totals.foreign += released.foreign

    def _count(self, connection: Connection, block: Tile | None, counts: TileCounts) -> None:
        self.totals.blocks += block is not None
        self.totals.built += counts.built
        self.totals.restored += counts.restored
        self.totals.removed += counts.removed
