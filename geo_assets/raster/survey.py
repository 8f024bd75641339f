"""Turn a listing into scenes, and read only the files that may have changed."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from geo_assets.core.errors import SceneChanged, SourceError
from geo_assets.core.grid import Grid
from geo_assets.core.progress import Task
from geo_assets.core.styles import lacks_range
from geo_assets.ledger.plans import Submit
from geo_assets.project import ResolvedLayer
from geo_assets.project.crs_setting import check_crs_setting
from geo_assets.raster.compatibility import misfits
from geo_assets.raster.formats.decoders import decoder_digests
from geo_assets.raster.formats.inspection import inspect_scene
from geo_assets.raster.inspecting_ahead import inspecting_ahead
from geo_assets.sources.changes import datum_grids_changed
from geo_assets.sources.digests import hashing
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.order import in_mosaic_order
from geo_assets.sources.renewal import with_fresh_links
from geo_assets.sources.scene import Scene
from geo_assets.sources.scene_errors import MeasurementNeeded
from geo_assets.sources.scene_info import RasterInfo, SceneInfo


def inspect_scenes(layer: ResolvedLayer, listing: list[SceneFiles]) -> list[RasterInfo]:
    """Inspect the listed scenes without hashing them."""
    unhashed = _each(layer, listing, lambda files: Scene(files, b"", inspect_scene(files, layer)))
    return [scene.facts for scene in unhashed]


def survey_scenes(
    layer: ResolvedLayer,
    listing: list[SceneFiles],
    known: Sequence[Scene] = (),
    *,
    rehash: bool = False,
    reinspect: bool = False,
    submit: Submit | None = None,
) -> list[Scene]:
    """Hash and inspect the listed scenes, and return them in mosaic order.

    Raises:
        MeasurementNeeded: If the layer lacks a setting that can be chosen by sampling its scenes.
        SourceError: If any scene is unusable. The message names every such scene.
    """
    if layer.measured is None and lacks_range(layer.settings.style):
        raise MeasurementNeeded(f"The style of {layer.name} has no range.\nGive it one.")
    before, grid = {scene.name: scene for scene in known}, layer.recipe.load_grid()

    def observe(files: SceneFiles) -> Scene:
        unchanged = files.name not in digests and not reinspect
        unchanged = unchanged and before[files.name].files.assets == files.assets
        if unchanged and not why_reread((scene := before[files.name]).facts, grid):
            facts = replace(scene.facts, cloud_cover=files.cloud_cover)
            return Scene(files, scene.digest, facts)
        digest = (
            digests[files.name].result() if files.name in digests else before[files.name].digest
        )
        # Inspection checks the signature last, so the digest and the facts are of the same bytes.
        return Scene(files, digest, inspect(files))

    finished: dict[str, Scene] = {}

    def observe_once(files: SceneFiles) -> Scene:
        if files.name not in finished:
            finished[files.name] = observe(files)
        return replace(finished[files.name], files=files)

    # Hashing a large catalog can outlast its signed links several times.
    while True:
        unread = [files for files in listing if files.name not in finished]
        try:
            with (
                hashing(unread, known, layer.s3, rehash=rehash) as digests,
                inspecting_ahead(
                    layer, [new for new in unread if reinspect or new.name in digests], submit
                ) as inspect,
            ):
                return in_mosaic_order(_each(layer, listing, observe_once), layer.settings.order)
        except SceneChanged:
            has_advanced = any(files.name in finished for files in unread)
            if not (renewed := with_fresh_links(layer, listing) if has_advanced else None):
                raise
            listing = renewed


def why_reread(facts: SceneInfo, grid: Grid) -> str | None:
    """Return what has changed on this machine that requires inspecting the scene again, or None."""
    if datum_grids_changed(facts, grid):
        return "datum grids"
    if isinstance(facts, RasterInfo) and facts.decoders != decoder_digests(dict(facts.decoders)):
        return "libraries"
    return None


def _each(
    layer: ResolvedLayer, listing: list[SceneFiles], read: Callable[[SceneFiles], Scene]
) -> list[Scene]:
    """Read every scene, and continue after a fault so that one error can name all the faults."""
    check_crs_setting(layer)
    task = Task(f"Reading the scenes of {layer.name}", len(listing))
    results, faults = list[Scene](), list[str]()
    for files in listing:
        try:
            results.append(read(files))
        except SceneChanged:
            raise
        except SourceError as error:
            if isinstance(error, MeasurementNeeded) and layer.measured is None:
                task.advance(len(listing) - len(results) - len(faults))
                raise
            faults.append(str(error))
        except OSError as error:
            faults.append(
                f"{error.filename or files.label} cannot be read: {error.strerror}.\n"
                "Restore it, or give this user the right to read it."
            )
        task.advance()
    palettes = any(scene.facts.bands.palette for scene in results)
    if palettes and layer.settings.style is None and layer.measured is None:
        raise MeasurementNeeded(f"Layer {layer.name} has palettes, and no style.\nGive it one.")
    if faults := faults + misfits(layer, results):
        summary = f"{len(faults)} scenes of {layer.name} cannot be used. Nothing was changed."
        raise SourceError("\n\n".join(faults if len(faults) == 1 else [summary, *faults]))
    return results
