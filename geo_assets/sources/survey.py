"""Turning a listing into scenes, reading only the files that may have changed."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from geo_assets.errors import SceneChanged, SourceError
from geo_assets.progress import Task
from geo_assets.project import Layer
from geo_assets.sources.digests import digest_of
from geo_assets.sources.inspection import inspect_scene
from geo_assets.sources.listing import list_scenes
from geo_assets.sources.scene import Raster, Scene, SceneFiles

T = TypeVar("T")

_HASHING_THREADS = 4


def inspect_scenes(layer: Layer, listing: list[SceneFiles]) -> list[Raster]:
    """What the layer's scenes are, without hashing them."""
    recipe = layer.recipe
    return _each(layer, listing, lambda files: inspect_scene(files, recipe, layer.name))


def survey_scenes(
    layer: Layer, known: Sequence[Scene] = (), *, rehash: bool = False, reinspect: bool = False
) -> list[Scene]:
    """Today's scenes in mosaic order, or a SourceError that lists every one at fault."""
    listing, recipe = list_scenes(layer), layer.recipe
    signatures = {files.name: files.signature for files in listing}
    trusted = {
        scene.name: scene
        for scene in known
        if not rehash and signatures.get(scene.name) == scene.files.signature
    }

    def observe(files: SceneFiles) -> Scene:
        same = trusted.get(files.name)
        if same and not reinspect:
            return Scene(files, same.digest, same.raster)
        try:
            digest = same.digest if same else hashing[files.name].result()
            return Scene(files, digest, inspect_scene(files, recipe, layer.name))
        finally:
            files.check_unchanged()  # Or the digest and the facts may be of different bytes.

    pool = ThreadPoolExecutor(_HASHING_THREADS)
    try:
        hashing = {f.name: pool.submit(digest_of, f) for f in listing if f.name not in trusted}
        return _each(layer, listing, observe)
    finally:
        pool.shutdown(cancel_futures=True)


def _each(layer: Layer, listing: list[SceneFiles], read: Callable[[SceneFiles], T]) -> list[T]:
    """Goes on past a fault, so that one run names them all."""
    task = Task(f"Reading the scenes of {layer.name}", len(listing))
    results, faults = [], []
    for files in listing:
        try:
            results.append(read(files))
        except SceneChanged:
            raise
        except SourceError as error:
            faults.append(str(error))
        except OSError as error:
            faults.append(
                f"{error.filename or files.path} cannot be read: {error.strerror}.\n"
                "Restore it, or give this user the right to read it."
            )
        task.advance()
    if faults:
        summary = f"{len(faults)} scenes of {layer.name} cannot be used. Nothing was changed."
        raise SourceError("\n\n".join(faults if len(faults) == 1 else [summary, *faults]))
    return results
