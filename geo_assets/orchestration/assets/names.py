"""What a layer's parts are called in Dagster."""

from typing import Literal

import dagster as dg
from dagster._core.storage import tags

Part = Literal["scenes", "tiles", "overviews", "release"]

TILE_IO_MANAGER = "tile_io_manager"
DATASET_IO_MANAGER = "dataset_io_manager"

RANGE_START_TAG = tags.ASSET_PARTITION_RANGE_START_TAG
RANGE_END_TAG = tags.ASSET_PARTITION_RANGE_END_TAG
QUIET_TAG = tags.EXTERNALLY_MANAGED_ASSETS_TAG
"""On a run whose range is mostly current: Dagster then writes no event for each key in it."""


def asset_key(layer_name: str, part: Part) -> dg.AssetKey:
    return dg.AssetKey([layer_name, part])


def partitions_name(layer_name: str) -> str:
    return f"{layer_name}_blocks"


def own_name(layer_name: str, purpose: str) -> str:
    """Of a job, a sensor or a schedule."""
    return f"{group_name(layer_name)}_{purpose}"


def group_name(layer_name: str) -> str:
    return layer_name.replace("-", "_")
