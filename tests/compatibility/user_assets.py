"""A user's assets, which make the scenes of the stored project's layer `green`."""

from pathlib import Path

import dagster as dg

import geo_assets
from geo_assets import Derivation, Raster, Source, StoredDataset

FIELDS = dg.StaticPartitionsDefinition(["east", "west"])


@dg.asset(partitions_def=FIELDS, io_manager_key="dataset_io_manager")
def raw_scene(context: dg.AssetExecutionContext) -> Source:
    return Source(Path("raw", f"{context.partition_key}.tif").resolve())


@dg.asset(partitions_def=FIELDS, io_manager_key="dataset_io_manager", code_version="1")
def greenness(raw_scene: StoredDataset) -> Derivation:
    def green_band():
        with raw_scene.open() as scene:
            return Raster(scene.read(2), scene.transform, scene.crs, nodata=0)

    return Derivation(green_band, parameters={"band": 2})


def materialize(field):
    """Materialize both assets in the current project, and return the metadata of `greenness`."""
    resources = geo_assets.project_definitions(geo_assets.load_project()).resources
    with dg.DagsterInstance.get() as instance:
        result = dg.materialize(
            [raw_scene, greenness], instance=instance, resources=resources, partition_key=field
        )
    (materialization,) = result.asset_materializations_for_node("greenness")
    return {key: entry.value for key, entry in materialization.metadata.items()}
