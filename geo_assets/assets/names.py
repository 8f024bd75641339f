"""What a layer's parts are called in Dagster."""

from typing import Literal

import dagster as dg

from geo_assets.project import Layer

Part = Literal["scenes", "tiles", "overviews", "release"]

TILE_IO_MANAGER = "tile_io_manager"


def asset_key(layer: Layer, part: Part) -> dg.AssetKey:
    return dg.AssetKey([layer.name, part])


def partitions_name(layer: Layer) -> str:
    return f"{layer.name}_blocks"


def group_name(layer: Layer) -> str:
    return layer.name.replace("-", "_")
