"""Define the asset `release`, which makes a completely built revision visible to readers."""

import base64
from collections.abc import Iterator
from typing import Any

import dagster as dg

from geo_assets.core.periods import pyramid_name
from geo_assets.engine.context import Engine
from geo_assets.ledger.health import resolve_failure
from geo_assets.ledger.journal import head_at_release
from geo_assets.ledger.periods import served_periods
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.orchestration.assets.steps import layer_asset, layer_step
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.publish.publishing import help_to_publish, release_and_publish
from geo_assets.sql import Connection
from geo_assets.sql.locks import objects_lock, sharing

HELPER_TAG = "geo-assets/helper"
"""The tag of a run that only writes shards of a large release, which another run is publishing."""


def release_asset(handle: LayerHandle) -> dg.AssetsDefinition:
    @layer_asset(handle, "release", output_required=False)
    def release(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        with (
            layer_step(context, handle) as engine,
            engine.database.connect() as connection,
            sharing(connection, objects_lock(handle.name)),
        ):
            if HELPER_TAG in context.run.tags:
                help_to_publish(connection, engine.store, handle.load())
                return
            author = Author(context.run.run_id)
            if (number := release_and_publish(engine, connection, handle.load(), author)) is None:
                context.log.info("Some periods are released. The layer is once all of them are.")
                return
            resolve_failure(connection, handle.name)
            metadata = _metadata(engine, connection, handle.name, number)
        context.log.info(
            f"Release {number} of {handle.name} has the audit head {metadata['audit_head']}"
        )
        yield dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(str(number)))

    return release


def _metadata(
    engine: Engine, connection: Connection, layer_name: str, number: int
) -> dict[str, Any]:
    state, periods = layer_state(connection, layer_name), served_periods(connection, layer_name)
    metadata: dict[str, Any] = {
        "release": number,
        "served": state.release,
        **({"staged": state.staged} if state.staged else {}),
        "tiles": state.tiles,
        "foreign": sum(tiles.foreign for tiles in engine.totals.tiles.values()),
        "audit_head": head_at_release(connection, layer_name, number),
        "watermark": state.watermark and dg.MetadataValue.timestamp(state.watermark),
        **({"periods": len(periods)} if periods else {}),
    }
    kind = engine.cache.kind(engine.cache.load_head(connection, layer_name).recipe)
    newest = pyramid_name(layer_name, periods[-1] if periods else None)
    if preview := kind.preview(connection, engine.store, newest):
        data_url = f"data:image/png;base64,{base64.b64encode(preview).decode()}"
        metadata["preview"] = dg.MetadataValue.md(f"![Release {number}]({data_url})")
    return metadata
