"""The asset that shows finished work to readers."""

import base64
from typing import Any

import dagster as dg

from geo_assets.engine.release import release_head
from geo_assets.ledger.journal import head_at_release
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.orchestration.assets.names import asset_key, group_name
from geo_assets.project import Layer
from geo_assets.project.reading import latest
from geo_assets.publish.publishing import publish, publishing
from geo_assets.raster.preview import preview
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store


def release_asset(layer: Layer) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(layer, "release"),
        group_name=group_name(layer),
        deps=[asset_key(layer, "overviews")],
    )
    def release(
        context: dg.AssetExecutionContext,
        postgis: dg.ResourceParam[Database],
        tile_store: dg.ResourceParam[Store],
    ) -> dg.MaterializeResult[None]:
        """Checks that the revision is complete, advances the watermark, and publishes."""
        current = latest(layer)
        with postgis.connect() as connection, publishing(connection, current):
            is_first = not layer_state(connection, layer.name).release
            number = release_head(connection, tile_store, layer.name)
            head = head_at_release(connection, layer.name, number)
            context.log.info(f"Release {number} of {layer.name} has the audit head {head}")
            author = Author(context.run.run_id)
            foreign = publish(connection, tile_store, current, author, just_built=is_first)
            state = layer_state(connection, layer.name)
            picture = preview(connection, tile_store, layer.name)
        metadata: dict[str, Any] = {"release": number, "tiles": state.tiles, "foreign": foreign}
        metadata |= {"audit_head": head, "served": state.release}
        metadata["watermark"] = state.watermark and dg.MetadataValue.timestamp(state.watermark)
        if picture:
            address = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
            metadata["preview"] = dg.MetadataValue.md(f"![Release {number}]({address})")
        return dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(str(number)))

    return release
