"""Name a layer's assets, partitions, jobs and sensors in Dagster.

Users' Dagster histories hold these names, so they must not change.
"""

from typing import Literal

import dagster as dg

AssetName = Literal["scenes", "tiles", "overviews", "release"]
"""The last part of the key of a layer's asset."""

JOB_ASSETS: dict[str, tuple[AssetName, ...]] = {
    "ingest": ("scenes",),
    "render": ("tiles",),
    "publish": ("overviews", "release"),
}
"""The assets that each of the sensors' jobs materializes, by the job's purpose."""

TILE_IO_MANAGER = "tile_io_manager"
DATASET_IO_MANAGER = "dataset_io_manager"


def asset_key(layer_name: str, asset_name: AssetName) -> dg.AssetKey:
    return dg.AssetKey([layer_name, asset_name])


def op_name(layer_name: str, asset_name: AssetName) -> str:
    """Return the name that Dagster gives to the op behind one of a layer's assets."""
    return asset_key(layer_name, asset_name).to_python_identifier()


def partitions_name(layer_name: str) -> str:
    """Return the name of the dynamic partitions definition that holds the layer's blocks."""
    return f"{layer_name}_blocks"


def definition_name(layer_name: str, purpose: str) -> str:
    """Return the name of one of a layer's jobs, sensors or schedules, such as `ortho_render`."""
    return f"{group_name(layer_name)}_{purpose}"


def group_name(layer_name: str) -> str:
    """Return the name of the layer's asset group, in which Dagster allows no hyphen."""
    return layer_name.replace("-", "_")
