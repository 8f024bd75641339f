"""Inspect many local scenes in the worker processes, ahead of the loop that needs their facts."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress

from geo_assets.core.locations import is_remote
from geo_assets.ledger.plans import Submit
from geo_assets.project import ResolvedLayer
from geo_assets.raster.formats.inspection import inspect_scene
from geo_assets.raster.formats.opening import reading_settings
from geo_assets.sources.access import check_unchanged
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.scene_info import RasterInfo

SCENES_PER_JOB = 50


@contextmanager
def inspecting_ahead(
    layer: ResolvedLayer, listing: Sequence[SceneFiles], submit: Submit | None
) -> Iterator[Callable[[SceneFiles], RasterInfo]]:
    """Yield a function that does what `inspect_scene` does, but is quick for the listed scenes."""
    local = [files for files in listing if not any(is_remote(file.location) for file in files.all)]
    jobs = dict[str, Future[dict[str, RasterInfo]]]()
    if submit and len(local) > SCENES_PER_JOB:
        for start in range(0, len(local), SCENES_PER_JOB):
            batch = local[start : start + SCENES_PER_JOB]
            jobs |= dict.fromkeys((files.name for files in batch), submit(_inspect, layer, batch))

    def inspect(files: SceneFiles) -> RasterInfo:
        with suppress(BrokenExecutor):
            if files.name in jobs and (facts := jobs[files.name].result().get(files.name)):
                check_unchanged(files)
                return facts
        return inspect_scene(files, layer)

    try:
        yield inspect
    finally:
        for job in jobs.values():
            job.cancel()


def _inspect(layer: ResolvedLayer, listing: Sequence[SceneFiles]) -> dict[str, RasterInfo]:
    """Return the facts of the usable scenes. The caller inspects any other, and gets its error."""
    found = {}
    with reading_settings():
        for files in listing:
            with suppress(Exception):
                found[files.name] = inspect_scene(files, layer)
    return found
