"""Find the geodata files in a layer's source that the layer does not use."""

from collections.abc import Collection, Container

from geo_assets.core.formats import KindName
from geo_assets.core.outputs import is_among
from geo_assets.project import Layer
from geo_assets.project.references import reference_paths
from geo_assets.sources.file_names import is_csv, is_packed, unsupported_format, without_compression
from geo_assets.sources.file_rules import FILE_RULES
from geo_assets.sources.origins.table import origin_of


def unused_geodata(layer: Layer, scene_names: Collection[str], kind: KindName) -> list[str]:
    """Return the sorted names of the geodata files in a folder, glob or bucket that are not used.

    Files that the layer excludes, and files that its settings name, such as a cutline, are not
    reported.
    """
    if sublayers := layer.sublayers:
        unused: dict[str, set[str]] = {}
        for name, part in sublayers.items():
            own = [scene.partition("/")[2] for scene in scene_names if scene.startswith(f"{name}/")]
            found = set(unused_geodata(part, own, kind))
            unused[part.source] = unused.get(part.source, found) & found
        return sorted(set[str]().union(*unused.values()))
    files = origin_of(layer).all_files(layer)
    lower_names = {name.lower() for name in files}
    references = reference_paths(layer.settings, layer.folder).values()
    project_files = {*map(str, references)}
    is_scene = FILE_RULES[kind].is_scene

    def is_unused(name: str) -> bool:
        if is_csv(name):
            return True
        if is_scene(name, lower_names):
            # An archive may have been left out. Any other such file is used as a VRT's member.
            return is_packed(name)
        plain = without_compression(name)
        is_compressed_scene = plain != name and is_scene(plain, lower_names)
        return is_compressed_scene or _is_geodata(name, lower_names)

    return sorted(
        name
        for name in files.keys() - set(scene_names)
        if files[name] not in project_files
        and not is_among(files[name], layer.outputs)
        and is_unused(name)
    )


def _is_geodata(name: str, lower_names: Container[str]) -> bool:
    """Return whether a file holds geodata, judging by its name and by the names beside it."""
    plain = without_compression(name).lower()
    if plain.endswith(".json"):  # Beside rasters, a JSON file is nearly always their metadata.
        return False
    is_envi = plain.endswith(".envi") or f"{plain}.hdr" in lower_names
    is_mapinfo = plain.endswith(".tab") and f"{plain.removesuffix('.tab')}.map" in lower_names
    is_scene = any(rules.is_scene(plain, lower_names) for rules in FILE_RULES.values())
    return is_scene or is_envi or is_mapinfo or bool(unsupported_format(name))
