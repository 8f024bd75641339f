"""Define the asset `release`, which makes a completely built revision visible to readers."""

import base64
from typing import Any

import dagster as dg

from geo_assets.ledger.health import resolve_failure
from geo_assets.ledger.journal import head_at_release
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.orchestration.assets.steps import layer_asset, layer_step
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.publish.publishing import release_and_publish
from geo_assets.sql.locks import objects_lock, sharing


def release_asset(handle: LayerHandle) -> dg.AssetsDefinition:
    @layer_asset(handle, "release")
    def release(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        author = Author(context.run.run_id)
        with (
            layer_step(context, handle) as engine,
            engine.database.connect() as connection,
            sharing(connection, objects_lock(handle.name)),
        ):
            number, foreign = release_and_publish(engine, connection, handle.load(), author)
            resolve_failure(connection, handle.name)
            head = head_at_release(connection, handle.name, number)
            context.log.info(f"Release {number} of {handle.name} has the audit head {head}")
            state = layer_state(connection, handle.name)
            kind = engine.cache.kind(engine.cache.load_head(connection, handle.name).recipe)
            preview = kind.preview(connection, engine.store, handle.name)
        metadata: dict[str, Any] = {"release": number, "tiles": state.tiles, "foreign": foreign}
        metadata |= {"audit_head": head, "served": state.release}
        metadata["watermark"] = state.watermark and dg.MetadataValue.timestamp(state.watermark)
        if preview:
            data_url = f"data:image/png;base64,{base64.b64encode(preview).decode()}"
            metadata["preview"] = dg.MetadataValue.md(f"![Release {number}]({data_url})")
        return dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(str(number)))

    return release
