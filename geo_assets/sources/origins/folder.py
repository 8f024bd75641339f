"""The scenes in a local file, folder or glob."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from geo_assets.core.errors import SourceError
from geo_assets.project import Layer
from geo_assets.project.settings import TARGET_MARKER
from geo_assets.sources.file_names import is_excluded, is_pattern, is_scene, matches, sidecar_names
from geo_assets.sources.files import SceneFiles, SourceFile, version_of

_UNDECODED = re.compile("[\ud800-\udfff]")


class FoundFile(NamedTuple):
    name: str
    """Its path under the source's folder."""
    path: str
    siblings: set[str]
    """The names in its folder, in lower case."""


def list_folder(layer: Layer) -> list[SceneFiles]:
    local, vector = LocalScenes(), layer.settings.kind == "vector"
    if (source := Path(layer.source)).is_file():
        return [local.scene(source.name, str(source))]
    return [
        local.scene(name, path)
        for name, path, siblings in files_under(layer)
        if is_scene(name.rpartition("/")[2], siblings, vector=vector)
    ]


def files_under(layer: Layer) -> Iterator[FoundFile]:
    """Yield each file of a folder or glob that is not excluded, hidden or a project's output."""
    root, pattern = split_source(Path(layer.source))
    return _walk(root, (), pattern, layer.settings.exclude, frozenset(map(Path, layer.outputs)))


class LocalScenes:
    """Finds rasters' sidecars, listing each folder once. Paths are text, for pathlib is slow."""

    def __init__(self) -> None:
        self._folders: dict[str, dict[str, dict[str, list[str]]]] = {}

    def scene(self, name: str, path: str) -> SceneFiles:
        if _UNDECODED.search(path):
            raise SourceError(f"The name of {os.fsencode(path)!r} is not UTF-8.\nRename it.")
        folder, file_name = os.path.split(path)
        if folder not in self._folders:
            self._folders[folder] = _families(folder)
        family = self._folders[folder].get(_family(file_name), {})
        wanted = sidecar_names(file_name) if len(family) > 1 else []
        sidecars = [found for one in wanted for found in family.get(one, ())]
        stats = {file: os.stat(file) for file in (path, *sidecars)}  # noqa: PTH116
        if odd := [at for at, found in stats.items() if not stat.S_ISREG(found.st_mode)]:
            raise SourceError(
                f"{odd[0]} is not an ordinary file.\nRemove it, or exclude the scene."
            )
        raster, *others = (SourceFile(at, version_of(s), s.st_size) for at, s in stats.items())
        return SceneFiles(
            name,
            (raster,),
            tuple(others),
            modified_at=datetime.fromtimestamp(max(s.st_mtime for s in stats.values()), UTC),
            written_at=datetime.fromtimestamp(max(s.st_ctime for s in stats.values()), UTC),
        )


def split_source(path: Path) -> tuple[Path, tuple[str, ...]]:
    """The path that a source names outright, and the parts of the glob under it, if any."""
    # A name such as "scenes [2026]" is a pattern only if nothing has that very name.
    root = next(one for one in (path, *path.parents) if one.exists())
    rest = path.relative_to(root).parts
    return (root, rest) if any(map(is_pattern, rest)) else (path, ())


def _walk(
    folder: Path,
    under: tuple[str, ...],
    pattern: tuple[str, ...],
    exclude: list[str],
    closed: frozenset[Path],
) -> Iterator[FoundFile]:
    """`closed` has the project's outputs and, to stop at a loop of links, the folders above."""
    real = Path(os.path.realpath(folder))
    if real in closed:
        return
    with os.scandir(folder) as listing:
        entries = list(listing)
    siblings = {entry.name.lower() for entry in entries}
    if TARGET_MARKER in siblings:  # Tiles were published or exported here.
        return
    for entry in entries:
        parts, is_hidden = (*under, entry.name), entry.name.startswith(".")
        if is_hidden or entry.name == "lost+found" or not matches(parts, pattern, or_below=True):
            continue
        if is_excluded(name := "/".join(parts), exclude):
            continue
        if entry.is_symlink():
            entry.stat()  # A broken link may have led to scenes, on a disk that is not mounted.
        if entry.is_dir():
            yield from _walk(folder / entry.name, parts, pattern, exclude, closed | {real})
        elif matches(parts, pattern):
            yield FoundFile(name, entry.path, siblings)


def _families(folder: str) -> dict[str, dict[str, list[str]]]:
    """In each, the paths by their names in lower case."""
    families = defaultdict[str, dict[str, list[str]]](dict)
    with os.scandir(folder) as listing:
        for name, path in sorted((entry.name, entry.path) for entry in listing):
            families[_family(name)].setdefault(name.lower(), []).append(path)
    return families


def _family(name: str) -> str:
    """What a raster's name and its sidecars' have in common."""
    return name.lower().partition(".")[0]
