"""List the scenes in a local folder or glob, and find the sidecars of local files."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from geo_assets.core.errors import SourceError
from geo_assets.core.outputs import is_among
from geo_assets.project import Layer
from geo_assets.project.settings import TARGET_MARKER
from geo_assets.sources.file_names import (
    find_sidecars,
    is_excluded,
    is_pattern,
    matches,
    refuse_unsupported_format,
)
from geo_assets.sources.file_rules import rules_for
from geo_assets.sources.files import GDB_CATALOG, Product, SceneFiles, SourceFile, version_of
from geo_assets.sources.origins.protocol import Origin

_SURROGATE = re.compile("[\ud800-\udfff]")
"""Python puts such a character in a path for each byte that is not valid UTF-8."""

_Family = dict[str, list[str]]
"""The paths of the files in a folder that share a base name, by their names in lower case."""


class FolderOrigin(Origin):
    """A local folder with its subfolders, or a glob."""

    selects_by_file_name = True

    def accepts(self, layer: Layer) -> bool:
        """Accept any source, so that a path that does not exist is reported as a missing folder."""
        return True

    def list(self, layer: Layer, products: Iterable[Product]) -> list[SceneFiles]:
        if not Path(layer.source).is_dir():
            refuse_unsupported_format(layer.source)
        local, is_scene = LocalScenes(), rules_for(layer).is_scene
        reads_vectors = layer.settings.kind == "vector"
        return [
            _geodatabase(local, name, path) if is_geodatabase else local.scene(name, path)
            for name, path, siblings in _files_under(layer)
            if (is_geodatabase := reads_vectors and path.lower().endswith(f".gdb/{GDB_CATALOG}"))
            or is_scene(name.rpartition("/")[2], siblings)
        ]

    def all_files(self, layer: Layer) -> Mapping[str, str]:
        return {found.name: found.path for found in _files_under(layer)}


class LocalScenes:
    """Finds the sidecars of local files, and lists each folder only once to do so.

    Paths are strings here, because `pathlib` is too slow for a folder of many thousand files.
    """

    def __init__(self) -> None:
        self._families_by_folder: dict[str, dict[str, _Family]] = {}

    def scene(self, name: str, path: str) -> SceneFiles:
        """Return the file at `path` and its sidecars as a scene called `name`.

        Raises:
            OSError: If the file or its folder cannot be read.
            SourceError: If the path is not UTF-8, or a file is a pipe, a device or a folder.
        """
        if _SURROGATE.search(path):
            raise SourceError(f"The name of {os.fsencode(path)!r} is not UTF-8.\nRename it.")
        folder, file_name = os.path.split(path)
        if folder not in self._families_by_folder:
            self._families_by_folder[folder] = _list_families(folder)
        family = self._families_by_folder[folder].get(_base_name(file_name), {})
        sidecar_names = find_sidecars(file_name, family) if len(family) > 1 else []
        sidecar_paths = [found for sidecar in sidecar_names for found in family[sidecar]]
        stats = {file: os.stat(file) for file in (path, *sidecar_paths)}  # noqa: PTH116
        if special := [file for file, info in stats.items() if not stat.S_ISREG(info.st_mode)]:
            raise SourceError(
                f"{special[0]} is not an ordinary file.\nRemove it, or exclude the scene."
            )
        raster, *sidecars = (
            SourceFile(file, version_of(info), info.st_size) for file, info in stats.items()
        )
        return SceneFiles(
            name,
            (raster,),
            tuple(sidecars),
            modified_at=datetime.fromtimestamp(max(info.st_mtime for info in stats.values()), UTC),
            written_at=datetime.fromtimestamp(max(info.st_ctime for info in stats.values()), UTC),
        )


def _geodatabase(local: LocalScenes, name: str, catalog: str) -> SceneFiles:
    """Return a File Geodatabase as one scene. Its indexes and lock files do not affect its rows."""
    folder = Path(catalog).parent
    tables = (
        path for path in sorted(folder.iterdir()) if path.suffix in (".gdbtable", ".gdbtablx")
    )
    parts = [local.scene(name, str(path)) for path in tables]
    return SceneFiles(
        name.rpartition("/")[0] or folder.name,
        local.scene(name, catalog).rasters,
        (),
        max(part.modified_at for part in parts),
        max(part.written_at for part in parts),
        members=tuple(part.rasters[0] for part in parts if part.rasters[0].location != catalog),
    )


def split_source(path: Path) -> tuple[Path, tuple[str, ...]]:
    """Split a glob into the folder that it starts with and the parts of the pattern under it.

    A path that is not a glob is returned whole, with no parts.
    """
    # A name such as "scenes [2026]" is a pattern only if no file or folder has exactly that name.
    root = next(ancestor for ancestor in (path, *path.parents) if ancestor.exists())
    rest = path.relative_to(root).parts
    return (root, rest) if any(map(is_pattern, rest)) else (path, ())


class _FoundFile(NamedTuple):
    name: str
    """The file's path under the source's folder."""
    path: str
    siblings: set[str]
    """The names of all entries in the file's folder, in lower case."""


def _files_under(layer: Layer) -> Iterator[_FoundFile]:
    """Yield each file of a folder or glob that is not excluded, hidden or a project's output."""
    root, pattern = split_source(Path(layer.source))
    return _walk(root, (), pattern, layer.settings.exclude, layer.outputs)


def _walk(
    folder: Path,
    folder_parts: tuple[str, ...],
    pattern: tuple[str, ...],
    exclude: list[str],
    skipped: frozenset[str],
) -> Iterator[_FoundFile]:
    """Yield the files in a folder and its subfolders that match the pattern.

    Args:
        folder_parts: The folder's path under the source's folder.
        skipped: The real paths of what to leave out. These are the project's outputs, and the
            folders above this one, so that a loop of symbolic links ends.
    """
    real_path = os.path.realpath(folder)
    if real_path in skipped:
        return
    with os.scandir(folder) as listing:
        entries = list(listing)
    siblings = {entry.name.lower() for entry in entries}
    if TARGET_MARKER in siblings:  # Tiles were published or exported here.
        return
    for entry in entries:
        parts, is_hidden = (*folder_parts, entry.name), entry.name.startswith(".")
        if is_hidden or entry.name == "lost+found" or not matches(parts, pattern, or_below=True):
            continue
        if is_excluded(name := "/".join(parts), exclude):
            continue
        if entry.is_symlink():
            # This raises for a broken link, which may point to scenes on an unmounted disk.
            entry.stat()
        if entry.is_dir():
            yield from _walk(folder / entry.name, parts, pattern, exclude, skipped | {real_path})
        elif matches(parts, pattern) and not is_among(f"{real_path}/{entry.name}", skipped):
            yield _FoundFile(name, entry.path, siblings)


def _list_families(folder: str) -> dict[str, _Family]:
    """List a folder, and group its entries by their base names."""
    families = defaultdict[str, _Family](dict)
    with os.scandir(folder) as listing:
        for name, path in sorted((entry.name, entry.path) for entry in listing):
            families[_base_name(name)].setdefault(name.lower(), []).append(path)
    return families


def _base_name(name: str) -> str:
    """Return the part of a name before its first dot, which a raster shares with its sidecars."""
    return name.lower().partition(".")[0]
