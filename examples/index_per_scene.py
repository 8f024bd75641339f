"""Raw scenes, a greenness index for each, then tiles. `explain` walks back to the raw files.

In a folder with RGB GeoTIFFs under raw/, and with this geo-assets.toml:

    [layers.green]
    source = "asset:greenness"
    publish = ["tiles/green"]

run `DAGSTER_DISABLE_TELEMETRY=1 dagster dev -f index_per_scene.py`.
"""

from collections.abc import Iterator

import dagster as dg
import numpy as np

import geo_assets
from geo_assets import Derivation, Raster, Source, StoredDataset

project = geo_assets.load_project()
RAW = project.path.parent / "raw"
GAIN = 2.0

scenes = dg.DynamicPartitionsDefinition(name="raw_scenes")


@dg.asset(partitions_def=scenes, io_manager_key="dataset_io_manager")
def raw_scene(context: dg.AssetExecutionContext) -> Source | None:
    """Hashed and recorded where it lies. None withdraws one that has gone."""
    path = RAW / context.partition_key
    return Source(path) if path.exists() else None


@dg.asset(partitions_def=scenes, io_manager_key="dataset_io_manager", code_version="1")
def greenness(raw_scene: StoredDataset | None) -> Derivation | None:
    """The green leaf index, as grey from 1 to 255."""
    if raw_scene is None:
        return None

    def compute() -> Raster:
        with raw_scene.open() as scene:
            red, green, blue = scene.read([1, 2, 3], masked=True, out_dtype="float32")
            index = (2 * green - red - blue) / (2 * green + red + blue)
            grey = np.ma.clip(128 + 127 * GAIN * index, 1, 255).astype("uint8")
            return Raster(grey, scene.transform, scene.crs, nodata=0)

    # Not called if the scene, the parameters and the code_version are what they were.
    return Derivation(compute, parameters={"gain": GAIN})


@dg.sensor(target=[raw_scene, greenness], default_status=dg.DefaultSensorStatus.RUNNING)
def raw_folder(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest]:
    """Asks for each scene that is new, changed or gone. The layer's own sensors do the rest."""
    context.instance.add_dynamic_partitions("raw_scenes", [p.name for p in RAW.glob("*.tif")])
    for name in context.instance.get_dynamic_partitions("raw_scenes"):
        changed = (RAW / name if (RAW / name).exists() else RAW).stat().st_ctime_ns
        yield dg.RunRequest(f"{name} {changed}", partition_key=name)


defs = dg.Definitions.merge(
    geo_assets.project_definitions(project),
    dg.Definitions(assets=[raw_scene, greenness], sensors=[raw_folder]),
)
