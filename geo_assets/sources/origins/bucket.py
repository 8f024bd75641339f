"""The scenes in an S3 object, prefix or glob."""

from collections import defaultdict
from itertools import takewhile

from geo_assets.project import Layer
from geo_assets.remote.objects import RemoteObject, list_objects
from geo_assets.sources.files import SceneFiles, SourceFile
from geo_assets.sources.origins.names import (
    is_excluded,
    is_pattern,
    is_raster,
    is_scene,
    is_vector,
    matches,
    sidecar_names,
)


def list_bucket(layer: Layer) -> list[SceneFiles]:
    parts = layer.source.removeprefix("s3://").split("/")
    vector = layer.settings.kind == "vector"
    is_file = is_vector if vector else is_raster
    literal = [*takewhile(lambda part: not is_pattern(part) and not is_file(part), parts[1:])]
    root, pattern = "/".join([f"s3://{parts[0]}", *literal]), parts[1 + len(literal) :]
    ours = tuple(f"{output}/" for output in layer.outputs)
    objects = {
        found.location.removeprefix(f"{root}/"): found
        for found in list_objects(root, layer.s3)
        if not found.location.startswith(ours)
    }
    by_lower_name = defaultdict(list)
    for name, found in objects.items():
        by_lower_name[name.lower()].append(found)
    return [
        remote_scene(
            name, found, [s for n in sidecar_names(name) for s in by_lower_name.get(n, ())]
        )
        for name, found in objects.items()
        if is_scene(name, by_lower_name, vector=vector)
        and matches(name.split("/"), pattern)
        and "/." not in f"/{name}"
        if not is_excluded(name, layer.settings.exclude)
    ]


def remote_scene(name: str, raster: RemoteObject, sidecars: list[RemoteObject]) -> SceneFiles:
    first, *others = (SourceFile(o.location, o.version, o.size) for o in (raster, *sidecars))
    modified_at = max(found.modified_at for found in (raster, *sidecars))
    return SceneFiles(name, (first,), tuple(others), modified_at, written_at=modified_at)
