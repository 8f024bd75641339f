"""The geodata files in a layer's source that the layer does not use."""

from collections.abc import Collection
from pathlib import Path

from geo_assets.core.formats import KindName
from geo_assets.core.locations import is_s3, is_web
from geo_assets.project import Layer
from geo_assets.project.references import reference_paths
from geo_assets.sources.file_names import is_packed, is_raster, is_vector, unreadable_kind
from geo_assets.sources.origins.folder import files_under


def unused_geodata(layer: Layer, scene_names: Collection[str], kind: KindName) -> list[str]:
    """Return the names of such files in a folder, glob or bucket. Excluded ones do not count."""
    if layer.asset or is_web(layer.source) or Path(layer.source).is_file():
        return []
    if is_s3(layer.source):
        from geo_assets.sources.origins.bucket import files_in_bucket  # It is slow to import.

        files = {name: found.location for name, found in files_in_bucket(layer).items()}
    else:
        files = {found.name: found.path for found in files_under(layer)}
    ours = {*map(str, reference_paths(layer.settings, layer.folder).values())} | layer.outputs
    return sorted(
        name
        for name in files.keys() - set(scene_names)
        if files[name] not in ours and _is_geodata(name)
        if kind != "raster"
        or not is_raster(name)  # A raster that is no scene is a member of a VRT.
    )


def _is_geodata(name: str) -> bool:
    if name.lower().endswith(".json"):  # Beside rasters, that is nearly always their metadata.
        return False
    return is_raster(name) or is_vector(name) or is_packed(name) or bool(unreadable_kind(name))
