"""Define the assets `tiles` and `overviews`.

Each asset only returns the pending work. The tile IO manager then renders and commits that work.
"""

import warnings
from collections.abc import Iterator
from itertools import groupby

import dagster as dg

from geo_assets.core.errors import BuildError
from geo_assets.engine.context import Engine
from geo_assets.engine.stream import all_pending, pending_blocks
from geo_assets.ledger.periods import blocks_of, recorded_periods
from geo_assets.orchestration.assets.block_status import WORLD
from geo_assets.orchestration.assets.partitions import (
    blocks_among,
    pending_partitions,
)
from geo_assets.orchestration.assets.steps import layer_asset, layer_step
from geo_assets.orchestration.dagster_internals.assets import NO_MATERIALIZATION_METADATA
from geo_assets.orchestration.dagster_internals.runs import BACKFILL_TAG
from geo_assets.orchestration.io_managers.tile_io_manager import TILE_IO_MANAGER, TileWork
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.project import Layer
from geo_assets.publish.completeness import rendered_periods

BLOCKS_PER_RUN = 32
"""The most blocks that a sensor or a backfill gives to one run. Each run takes seconds to start."""
SMALL_DELIVERY_TILES = 16 * 1024
"""A delivery is small if its blocks have room for at most this many tiles at the top zoom."""
FAN_OUT_TAG = "geo-assets/fan-out"
"""The tag of a run that leaves a large delivery to the sensors, which divide it among runs."""

warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)


def tiles_asset(handle: LayerHandle) -> dg.AssetsDefinition:
    @layer_asset(
        handle,
        "tiles",
        backfill_policy=dg.BackfillPolicy.multi_run(BLOCKS_PER_RUN),
        io_manager_key=handle.deployment.resource_key(TILE_IO_MANAGER),
    )
    def tiles(context: dg.AssetExecutionContext) -> dg.Output[TileWork]:
        blocks = blocks_among(context.partition_keys, context.log.warning)
        with layer_step(context, handle) as engine:
            layer = handle.load()
            with engine.database.connect() as connection:
                known = {None, *recorded_periods(connection, layer.name)}
                # In a backfill this step may precede `scenes`, and `overviews` then does its work.
                if blocks == [WORLD] and not engine.cache.find_head(connection, layer.name):
                    known = set()
        blocks = [block for block in blocks if block.period in known]
        ignored = sorted(set(context.partition_keys).difference(map(str, blocks)))
        streams = (
            pending_blocks(engine, layer.for_period(period), [block.root for block in group])
            for period, group in groupby(blocks, lambda block: block.period)
        )
        # The IO manager logs each block, so Dagster must not log a second materialization.
        return dg.Output(
            TileWork(handle, engine, streams, ignored), metadata=NO_MATERIALIZATION_METADATA
        )

    return tiles


def overviews_asset(handle: LayerHandle) -> dg.AssetsDefinition:
    @layer_asset(
        handle,
        "overviews",
        io_manager_key=handle.deployment.resource_key(TILE_IO_MANAGER),
        output_required=False,
    )
    def overviews(context: dg.AssetExecutionContext) -> Iterator[dg.Output[TileWork]]:
        with layer_step(context, handle) as engine:
            if FAN_OUT_TAG in context.run.tags and _is_large(engine, handle.name):
                context.log.info("The delivery is large, so the sensors divide it among runs.")
                return
            layer = handle.load()
            if _is_whole_build(context, handle):
                work = TileWork(handle, engine, all_pending(engine, layer))
            else:
                _refuse_if_all_pending(engine, layer)
                work = TileWork(handle, engine, all_pending(engine, layer, blocks=False))
        yield dg.Output(work)

    return overviews


def _is_whole_build(context: dg.AssetExecutionContext, handle: LayerHandle) -> bool:
    """Return whether the source was read by this run, or by its backfill.

    The pending blocks were then unknown at the launch, so nobody could select them.
    """
    run, instance = context.run, context.instance
    if handle.job_of(run) == "build" or "scenes" in handle.assets_of(run):
        return True
    backfill = run.tags.get(BACKFILL_TAG)
    ingestion = instance.get_latest_materialization_event(handle.key("scenes"))
    ingesting_run = backfill and ingestion and instance.get_run_by_id(ingestion.run_id)
    return bool(ingesting_run and ingesting_run.tags.get(BACKFILL_TAG) == backfill)


def _refuse_if_all_pending(engine: Engine, layer: Layer) -> None:
    """Raise BuildError if blocks are pending, unless some period is ready for its overviews."""
    with engine.database.connect() as connection:
        engine.cache.load_head(connection, layer.name)
        blocks = blocks_of(connection, layer.name, pending_only=True)
        if blocks and not rendered_periods(connection, layer):
            raise BuildError(
                f"Layer {layer.name} has {len(blocks)} block(s) pending, such as {blocks[0]}.\n"
                "Materialize them in the asset `tiles` first, or run `geo-assets build`."
            )


def _is_large(engine: Engine, layer_name: str) -> bool:
    with engine.database.connect() as connection:
        layout = engine.cache.load_head(connection, layer_name).layout
        blocks = len(pending_partitions(connection, layer_name))
    tiles = blocks << 2 * (layout.top_zoom - layout.block_zoom)
    return blocks > BLOCKS_PER_RUN or (blocks > 1 and tiles > SMALL_DELIVERY_TILES)
