"""The asset that shows finished work to readers."""

import base64
from typing import Any

import dagster as dg

from geo_assets.engine.context import Engine
from geo_assets.ledger.journal import head_at_release
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.orchestration.assets.names import asset_key, group_name
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.publish.publishing import release_and_publish
from geo_assets.sql.locks import objects_lock, sharing


def release_asset(layer: LayerHandle) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(layer.name, "release"),
        group_name=group_name(layer.name),
        deps=[asset_key(layer.name, "overviews")],
    )
    def release(
        context: dg.AssetExecutionContext, geo_assets_engine: dg.ResourceParam[Engine]
    ) -> dg.MaterializeResult[None]:
        """Checks that the revision is complete, advances the watermark, and publishes."""
        engine, author = geo_assets_engine, Author(context.run.run_id)
        with engine.database.connect() as connection, sharing(connection, objects_lock(layer.name)):
            number, foreign = release_and_publish(engine, connection, layer.load(), author)
            head = head_at_release(connection, layer.name, number)
            context.log.info(f"Release {number} of {layer.name} has the audit head {head}")
            state = layer_state(connection, layer.name)
            kind = engine.cache.kind(engine.cache.load_head(connection, layer.name).recipe)
            picture = kind.preview(connection, engine.store, layer.name)
        metadata: dict[str, Any] = {"release": number, "tiles": state.tiles, "foreign": foreign}
        metadata |= {"audit_head": head, "served": state.release}
        metadata["watermark"] = state.watermark and dg.MetadataValue.timestamp(state.watermark)
        if picture:
            address = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
            metadata["preview"] = dg.MetadataValue.md(f"![Release {number}]({address})")
        return dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(str(number)))

    return release
