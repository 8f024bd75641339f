"""List the scenes in an S3 bucket, where the source is one object, a prefix or a glob."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from typing import TYPE_CHECKING

from geo_assets.core.errors import SourceError
from geo_assets.core.locations import is_s3
from geo_assets.core.outputs import is_among
from geo_assets.project import Layer
from geo_assets.project.settings import TARGET_MARKER
from geo_assets.sources.file_names import (
    find_sidecars,
    is_excluded,
    is_hidden,
    is_packed,
    is_pattern,
    matches,
    refuse_unsupported_format,
    without_gz,
)
from geo_assets.sources.file_rules import rules_for
from geo_assets.sources.files import Product, SceneFiles, SourceFile
from geo_assets.sources.origins.protocol import Origin

if TYPE_CHECKING:
    from geo_assets.storage.remote.objects import RemoteObject


class BucketOrigin(Origin):
    """A source that starts with `s3://`."""

    selects_by_file_name = True

    def accepts(self, layer: Layer) -> bool:
        return is_s3(layer.source)

    def list(self, layer: Layer, products: Iterable[Product]) -> list[SceneFiles]:
        objects, pattern = _list_prefix(layer)
        by_lower_name = defaultdict(list)
        for name, found in objects.items():
            by_lower_name[name.lower()].append(found)
        scenes, is_scene = [], rules_for(layer).is_scene
        for name, found in objects.items():
            if is_scene(name, by_lower_name) and _is_selected(name, pattern, layer):
                _refuse_nul_character(name, layer)
                sidecars = [
                    sidecar
                    for sidecar_name in find_sidecars(name, by_lower_name)
                    for sidecar in by_lower_name[sidecar_name]
                ]
                scenes.append(remote_scene(name, found, sidecars))
        if not scenes:  # Otherwise the suffix belongs to a folder or to the bucket.
            refuse_unsupported_format(layer.source)
        return scenes

    def all_files(self, layer: Layer) -> Mapping[str, str]:
        objects, pattern = _list_prefix(layer)
        return {
            name: found.location
            for name, found in objects.items()
            if _is_selected(name, pattern, layer)
        }


def remote_scene(name: str, raster: "RemoteObject", sidecars: list["RemoteObject"]) -> SceneFiles:
    """Return the scene that a remote object and its sidecars make."""
    objects = (raster, *sidecars)
    first, *others = (SourceFile(found.location, found.version, found.size) for found in objects)
    modified_at = max(found.modified_at for found in objects)
    return SceneFiles(name, (first,), tuple(others), modified_at, written_at=modified_at)


def _list_prefix(layer: Layer) -> tuple[dict[str, "RemoteObject"], list[str]]:
    """List the folder that the source starts with, leaving out what a project has written there.

    Returns:
        The objects by their paths under that folder, and the remaining parts of the source. Those
        parts are a glob or one file name, and the objects have not been matched against them.
    """
    bucket, *parts = layer.source.removeprefix("s3://").split("/")
    has_scene_suffix = rules_for(layer).has_scene_suffix

    def is_folder(part: str) -> bool:
        return not (is_pattern(part) or has_scene_suffix(part) or is_packed(part))

    folder = [*takewhile(is_folder, parts)]
    root, pattern = "/".join([f"s3://{bucket}", *folder]), parts[len(folder) :]
    candidates = list(_list_candidates(layer, bucket, folder, pattern))
    paths = (found.location.rpartition("/") for found in candidates)
    outputs = layer.outputs | {parent for parent, _, name in paths if name == TARGET_MARKER}
    output_folders = tuple(f"{output}/" for output in outputs)
    return {
        found.location.removeprefix(f"{root}/"): found
        for found in candidates
        if not is_among(found.location, outputs) and not found.location.startswith(output_folders)
    }, pattern


def _list_candidates(
    layer: Layer, bucket: str, folder: list[str], pattern: list[str]
) -> Iterator["RemoteObject"]:
    """List the folder. If the source names one object, list only the keys that share its stem."""
    from geo_assets.storage.remote.objects import list_objects  # It is slow to import.

    stems = [""]
    if pattern and not is_pattern(pattern[0]):
        stem = without_gz(pattern[0]).rpartition(".")[0] + "."
        # S3 compares prefixes by case, but a sidecar's name may differ in case from its raster's.
        stems = sorted({stem, stem.lower(), stem.upper(), stem.capitalize()})
    for stem in stems:
        yield from list_objects(f"s3://{bucket}", layer.s3, starting="/".join([*folder, stem]))


def _is_selected(name: str, pattern: list[str], layer: Layer) -> bool:
    """Return whether the object matches the glob, and is neither hidden nor excluded."""
    is_left_out = is_hidden(name) or is_excluded(name, layer.settings.exclude)
    return matches(name.split("/"), pattern) and not is_left_out


def _refuse_nul_character(name: str, layer: Layer) -> None:
    if "\0" in name:
        raise SourceError(
            f"The key {name!r} in {layer.source} has a NUL character, which PostgreSQL cannot "
            f"store.\nRename the object, or exclude it under [layers.{layer.name}]."
        )
