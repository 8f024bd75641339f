"""The four assets of a layer."""

import dagster as dg

from geo_assets.orchestration.assets.release import release_asset
from geo_assets.orchestration.assets.scenes import scenes_asset
from geo_assets.orchestration.assets.tiles import overviews_asset, tiles_asset
from geo_assets.orchestration.layer_handle import LayerHandle


def layer_assets(layer: LayerHandle) -> list[dg.AssetsDefinition]:
    return [scenes_asset(layer), tiles_asset(layer), overviews_asset(layer), release_asset(layer)]
