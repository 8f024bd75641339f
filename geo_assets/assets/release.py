"""The asset that shows finished work to readers."""

import dagster as dg

from geo_assets.assets.names import asset_key, group_name
from geo_assets.delivery.folder import publish
from geo_assets.project import Layer
from geo_assets.resources.database import Database
from geo_assets.state.releases import release_head
from geo_assets.state.status import standing_of
from geo_assets.store import Store


def release_asset(layer: Layer) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(layer, "release"),
        group_name=group_name(layer),
        deps=[asset_key(layer, "overviews")],
    )
    def release(
        postgis: dg.ResourceParam[Database], tile_store: dg.ResourceParam[Store]
    ) -> dg.MaterializeResult[None]:
        """Checks that the revision is complete, advances the watermark, and publishes."""
        with postgis.connect() as connection:
            number = release_head(connection, tile_store, layer.name)
            for target in layer.targets:
                publish(connection, tile_store, layer.name, target)
            standing = standing_of(connection, layer.name)
        watermark = standing.watermark and dg.MetadataValue.timestamp(standing.watermark)
        return dg.MaterializeResult(
            metadata={"release": number, "tiles": standing.tiles, "watermark": watermark},
            data_version=dg.DataVersion(str(number)),
        )

    return release
