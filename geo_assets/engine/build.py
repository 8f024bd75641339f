"""Build a layer from its source to a release, and start again if the source changes meanwhile."""

from collections.abc import Callable
from uuid import uuid4

from geo_assets.core.errors import SceneChanged, Superseded
from geo_assets.engine.context import Engine
from geo_assets.engine.ingest import ingest
from geo_assets.engine.options import BuildTotals, IngestOptions
from geo_assets.engine.stream import all_pending
from geo_assets.engine.writer import write_streams
from geo_assets.ledger.rows import Author
from geo_assets.project import Layer
from geo_assets.sql import Connection, fetch_one

_FRUITLESS_ATTEMPTS = 3
"""A build gives up after this many failed attempts that committed no block."""
_MAX_ATTEMPTS = 100

ReleaseStep = Callable[[Engine, Connection, Layer, Author], object]


def build_until_released(
    engine: Engine, attempt: Callable[[bool], None], *, ingest_first: bool = True
) -> BuildTotals:
    """Make attempts until one reaches a release, and return the engine's totals.

    A new attempt starts if the source changes, a signed link expires or another run commits first.

    Args:
        attempt: Reads the source if its argument is true, builds the pending work, and releases it.
        ingest_first: Whether the first attempt reads the source. Later attempts always do.

    Raises:
        GeoAssetsError: If an attempt fails for another reason, or too many attempts fail.
    """
    totals, fruitless = engine.totals, 0
    for number in range(1, _MAX_ATTEMPTS + 1):
        blocks_before = totals.blocks
        try:
            attempt(ingest_first or number > 1)
            break
        except (SceneChanged, Superseded):
            fruitless += totals.blocks == blocks_before
            if fruitless == _FRUITLESS_ATTEMPTS or number == _MAX_ATTEMPTS:
                raise
        except KeyboardInterrupt:
            engine.workers.stop()
            raise
    if number > 1:  # Several attempts may have built the same tile, which should count once.
        with engine.database.connect() as connection:
            for name, tiles in totals.tiles.items():
                where = {"layer": name, "runs": list(totals.run_ids)}
                tiles.built = fetch_one(connection, "count_tiles_built_by", **where).tiles
                tiles.built += tiles.restored
    return totals


def build_layer(
    engine: Engine, layer: Layer, options: IngestOptions, release: ReleaseStep
) -> BuildTotals:
    """Build and release a layer or one of its periods without Dagster, and return the totals.

    Args:
        release: The last step, which is `publish.publishing.release_and_publish`.

    Raises:
        GeoAssetsError: If the layer cannot be built. Blocks that have committed are kept.
    """
    run_id = str(uuid4())

    def attempt(ingest_first: bool) -> None:
        if ingest_first:
            ingest(engine, layer, Author(run_id), options)
        write_streams(all_pending(engine, layer), run_id)
        with engine.database.connect() as connection:
            release(engine, connection, layer, Author(run_id))

    return build_until_released(engine, attempt)
