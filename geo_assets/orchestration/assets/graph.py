"""List a layer's assets, for both the definitions and the runs of `geo-assets build`."""

import dagster as dg

from geo_assets.orchestration.assets.release import release_asset
from geo_assets.orchestration.assets.scenes import scenes_asset
from geo_assets.orchestration.assets.tiles import overviews_asset, tiles_asset
from geo_assets.orchestration.layer_handle import LayerHandle


def layer_assets(handle: LayerHandle) -> list[dg.AssetsDefinition]:
    """Define the layer's four assets. Each depends on the one before it."""
    return [
        scenes_asset(handle),
        tiles_asset(handle),
        overviews_asset(handle),
        release_asset(handle),
    ]
