"""Turning a listing into scenes, reading only the files that may have changed."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from geo_assets.errors import SceneChanged, SourceError
from geo_assets.progress import Task
from geo_assets.project import Layer
from geo_assets.sources.digests import digest_of
from geo_assets.sources.inspection import inspect_scene
from geo_assets.sources.placing import check_crs_setting
from geo_assets.sources.scene import Raster, Scene, SceneFiles

T = TypeVar("T")

_HASHING_THREADS = 4


def inspect_scenes(layer: Layer, listing: list[SceneFiles]) -> list[Raster]:
    """What the layer's scenes are, without hashing them."""
    return _each(layer, listing, lambda files: inspect_scene(files, layer))


def survey_scenes(
    layer: Layer,
    listing: list[SceneFiles],
    known: Sequence[Scene] = (),
    *,
    rehash: bool = False,
    reinspect: bool = False,
) -> list[Scene]:
    """The listed scenes, or a SourceError that names every one at fault."""
    before = {scene.name: scene for scene in known}

    def observe(files: SceneFiles) -> Scene:
        if files.name not in hashing and not reinspect:
            return replace(before[files.name], files=files)
        digest = (
            hashing[files.name].result() if files.name in hashing else before[files.name].digest
        )
        # Inspection checks the signature last, so the digest and the facts are of the same bytes.
        return Scene(files, digest, inspect_scene(files, layer))

    pool, hashing = ThreadPoolExecutor(_HASHING_THREADS), {}
    try:
        for files in listing:
            was = before[files.name].files if files.name in before else None
            if rehash or not was or (was.label, was.signature) != (files.label, files.signature):
                hashing[files.name] = pool.submit(digest_of, files, layer.s3, was, rehash=rehash)
        return _each(layer, listing, observe)
    finally:
        pool.shutdown(cancel_futures=True)


def _each(layer: Layer, listing: list[SceneFiles], read: Callable[[SceneFiles], T]) -> list[T]:
    """Goes on past a fault, so that one run names them all."""
    check_crs_setting(layer)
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
                f"{error.filename or files.label} cannot be read: {error.strerror}.\n"
                "Restore it, or give this user the right to read it."
            )
        task.advance()
    if faults:
        summary = f"{len(faults)} scenes of {layer.name} cannot be used. Nothing was changed."
        raise SourceError("\n\n".join(faults if len(faults) == 1 else [summary, *faults]))
    return results
