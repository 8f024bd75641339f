"""The scenes in an S3 object, prefix or glob."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile

from geo_assets.core.errors import SourceError
from geo_assets.project import Layer
from geo_assets.project.settings import TARGET_MARKER
from geo_assets.sources.file_names import (
    is_excluded,
    is_packed,
    is_pattern,
    is_raster,
    is_scene,
    is_vector,
    matches,
    sidecar_names,
)
from geo_assets.sources.files import SceneFiles, SourceFile
from geo_assets.storage.remote.objects import RemoteObject, list_objects


def list_bucket(layer: Layer) -> list[SceneFiles]:
    """List the layer's scenes with their sidecars."""
    objects, pattern = _objects_near(layer)
    by_lower_name = defaultdict(list)
    for name, found in objects.items():
        by_lower_name[name.lower()].append(found)
    scenes = [
        remote_scene(
            name, found, [s for n in sidecar_names(name) for s in by_lower_name.get(n, ())]
        )
        for name, found in objects.items()
        if is_scene(name, by_lower_name, vector=layer.settings.kind == "vector")
        and _is_selected(name, pattern, layer)
    ]
    for scene in scenes:
        if "\0" in scene.name:
            raise SourceError(
                f"The key {scene.name!r} in {layer.source} has a NUL character, which cannot be "
                f"recorded.\nRename the object, or exclude it under [layers.{layer.name}]."
            )
    return scenes


def files_in_bucket(layer: Layer) -> dict[str, RemoteObject]:
    """Return each object of the source that is not excluded or hidden, by its name."""
    objects, pattern = _objects_near(layer)
    return {name: found for name, found in objects.items() if _is_selected(name, pattern, layer)}


def _objects_near(layer: Layer) -> tuple[dict[str, RemoteObject], list[str]]:
    """Return the objects in the source's folder but the project's outputs, and the glob in it."""
    bucket, *parts = layer.source.removeprefix("s3://").split("/")
    is_file = is_vector if layer.settings.kind == "vector" else is_raster
    literal = [*takewhile(lambda p: not (is_pattern(p) or is_file(p) or is_packed(p)), parts)]
    root, pattern = "/".join([f"s3://{bucket}", *literal]), parts[len(literal) :]
    candidates = list(_candidates(layer, bucket, literal, pattern))
    marked = (found.location.rpartition("/") for found in candidates)
    outputs = layer.outputs | {folder for folder, _, name in marked if name == TARGET_MARKER}
    output_folders = tuple(f"{output}/" for output in outputs)
    return {
        found.location.removeprefix(f"{root}/"): found
        for found in candidates
        if found.location not in outputs and not found.location.startswith(output_folders)
    }, pattern


def _is_selected(name: str, pattern: list[str], layer: Layer) -> bool:
    is_left_out = _is_hidden(name) or is_excluded(name, layer.settings.exclude)
    return matches(name.split("/"), pattern) and not is_left_out


def _candidates(
    layer: Layer, bucket: str, folder: list[str], pattern: list[str]
) -> Iterator[RemoteObject]:
    """List the folder or, for one named object, only the keys that could be it or its sidecars."""
    stems = [""]
    if pattern and not is_pattern(pattern[0]):
        stem = pattern[0].rpartition(".")[0] + "."
        # Prefixes are case-sensitive, and sidecars' names are not.
        stems = sorted({stem, stem.lower(), stem.upper(), stem.capitalize()})
    for stem in stems:
        yield from list_objects(f"s3://{bucket}", layer.s3, starting="/".join([*folder, stem]))


def _is_hidden(name: str) -> bool:
    """In a key, "." and ".." are ordinary folders, which some upload tools make by accident."""
    return any(part.startswith(".") and part not in (".", "..") for part in name.split("/"))


def remote_scene(name: str, raster: RemoteObject, sidecars: list[RemoteObject]) -> SceneFiles:
    first, *others = (SourceFile(o.location, o.version, o.size) for o in (raster, *sidecars))
    modified_at = max(found.modified_at for found in (raster, *sidecars))
    return SceneFiles(name, (first,), tuple(others), modified_at, written_at=modified_at)
