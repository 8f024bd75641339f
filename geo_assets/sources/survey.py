"""Turning a listing into scenes, reading only the files that may have changed."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from geo_assets.errors import SceneChanged, SourceError
from geo_assets.progress import Task
from geo_assets.project import Layer
from geo_assets.sources.digests import digest_of
from geo_assets.sources.inspection import inspect_scene
from geo_assets.sources.listing import list_scenes
from geo_assets.sources.scene import Scene, SceneFiles

_HASHING_THREADS = 4


def survey_scenes(
    layer: Layer, known: Sequence[Scene] = (), *, rehash: bool = False, reinspect: bool = False
) -> list[Scene]:
    """Today's scenes in mosaic order, or a SourceError that lists every one at fault."""
    listing, recipe = list_scenes(layer), layer.recipe
    before = {scene.name: scene for scene in known}
    trusted = {
        files.name
        for files in listing
        if not rehash and files.name in before
        if before[files.name].files.signature == files.signature
    }
    task = Task(f"Reading the scenes of {layer.name}", len(listing) - len(trusted))

    def observe(files: SceneFiles, digest: bytes) -> Scene:
        if files.name in trusted and not reinspect:
            return Scene(files, digest, before[files.name].raster)
        try:
            return Scene(files, digest, inspect_scene(files, recipe, layer.name))
        finally:
            files.check_unchanged()  # Or the digest and the facts may be of different bytes.

    scenes, faults = [], []
    pool = ThreadPoolExecutor(_HASHING_THREADS)
    try:
        hashing = {f.name: pool.submit(digest_of, f) for f in listing if f.name not in trusted}
        for files in listing:
            try:
                fresh = hashing.get(files.name)
                scenes.append(
                    observe(files, fresh.result() if fresh else before[files.name].digest)
                )
            except SceneChanged:
                raise
            except SourceError as error:
                faults.append(str(error))
            except OSError as error:
                faults.append(
                    f"{error.filename or files.path} cannot be read: {error.strerror}.\n"
                    "Restore it, or give this user the right to read it."
                )
            task.advance(files.name in hashing)
    finally:
        pool.shutdown(cancel_futures=True)
    if faults:
        summary = f"Layer {layer.name} is unchanged: {len(faults)} of its scenes cannot be used."
        raise SourceError("\n\n".join(faults if len(faults) == 1 else [summary, *faults]))
    return scenes
