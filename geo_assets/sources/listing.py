"""The scenes in a local file, folder or glob, without opening any."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from geo_assets.errors import SourceError
from geo_assets.keys import canonical_json, sha256
from geo_assets.project import Layer
from geo_assets.sources.scene import SceneFiles, signature_of

# Kinds that cannot be drawn are listed too, so that they are refused rather than overlooked.
RASTER_SUFFIX = re.compile(
    r"\.(g?tiff?|geotiff|jp2|j2k|jpe?g|png|webp|gif|bmp|img|vrt|nc|asc|bi[lp]|bsq|ecw|sid|ntf|hgt"
    r"|dem|dt[012]|grb|grib2?|hdf)",
    re.IGNORECASE,
)
_AFTER_THE_NAME = (".aux.xml", ".aux", ".msk", ".msk.aux.xml", ".ovr")
_AFTER_THE_STEM = (".wld", ".prj", ".aux", ".tab", ".hdr", ".ige")


def list_scenes(layer: Layer) -> list[SceneFiles]:
    """The layer's scenes in mosaic order, bottom first. An empty source is refused."""
    try:
        root, rasters = _find_rasters(layer)
        folders = {folder: _by_lower_name(folder) for folder in {path.parent for path in rasters}}
        named = {path.relative_to(root).as_posix(): path for path in rasters}
        scenes = [
            _scene_files(name, path, folders[path.parent])
            for name, path in sorted(named.items())
            if not _excluded(name, layer.settings.exclude)
        ]
    except OSError as error:
        raise SourceError(
            f"{error.filename} cannot be read: {error.strerror}. Nothing was withdrawn.\n"
            f"Mount or restore it, or correct source under [layers.{layer.name}]."
        ) from error
    if not scenes:
        raise SourceError(
            f"{layer.folder / layer.settings.source} holds no scenes. Nothing was withdrawn.\n"
            "Mount it or put rasters there, or correct source and exclude under "
            f"[layers.{layer.name}]."
        )
    return scenes


def fingerprint(layer: Layer, listing: Iterable[SceneFiles]) -> bytes:
    """While this stays the same, a survey would find nothing new."""
    settings = [layer.recipe.settings(), layer.settings.zoom, layer.settings.block_zoom]
    files = [(one.name, str(one.path), one.signature) for one in listing]
    return sha256(canonical_json([settings, files]))


def split_source(folder: Path, source: str) -> tuple[Path, str | None]:
    """The path that a source names outright, and the glob pattern under it, if any."""
    path = folder / Path(source).expanduser()
    # A name such as "scenes [2026]" is a pattern only if nothing has that very name.
    root = next(one for one in (path, *path.parents) if one.exists())
    rest = path.relative_to(root).as_posix()
    if any(character in rest for character in "*?["):
        return Path(os.path.normpath(root)), rest
    return Path(os.path.normpath(path)), None


def _find_rasters(layer: Layer) -> tuple[Path, list[Path]]:
    root, pattern = split_source(layer.folder, layer.settings.source)
    if pattern is None and root.is_file():
        return root.parent, [root]
    if pattern is None:
        found = set(_walk(root, layer.outputs))
    else:
        found = set()
        for match in glob.iglob(pattern, root_dir=root, recursive=True):  # noqa: PTH207
            path = root / match
            if not layer.outputs.intersection(path.resolve().parents):
                found.update(_walk(path, layer.outputs) if path.is_dir() else [path])
    return root, [path for path in found if RASTER_SUFFIX.fullmatch(path.suffix)]


def _walk(folder: Path, closed: frozenset[Path]) -> Iterator[Path]:
    """Every visible file. `closed` holds our outputs and, against link loops, the way here."""
    real = folder.resolve()
    if real in closed:
        return
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not entry.name.startswith(".")]
    for entry in entries:
        if not entry.is_dir():
            yield folder / entry.name
        elif entry.name != "lost+found":
            yield from _walk(folder / entry.name, closed | {real})


def _excluded(name: str, patterns: list[str]) -> bool:
    """Whether a pattern matches the scene's path, a folder on it, or one part of it."""
    path = PurePosixPath(name.lower())
    candidates = {str(path), *path.parts, *map(str, path.parents[:-1])}
    return any(
        pattern in candidates or any(fnmatchcase(candidate, pattern) for candidate in candidates)
        for pattern in (one.lower().removeprefix("./").rstrip("/") for one in patterns)
    )


def _by_lower_name(folder: Path) -> dict[str, list[Path]]:
    names = defaultdict(list)
    for path in sorted(folder.iterdir()):
        names[path.name.lower()].append(path)
    return names


def _scene_files(name: str, path: Path, siblings: Mapping[str, list[Path]]) -> SceneFiles:
    if any("\ud800" <= character <= "\udfff" for character in str(path)):
        raise SourceError(f"The name of {os.fsencode(path)!r} is not UTF-8.\nRename it.")
    suffix = path.suffix.lower()
    world_files = (f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w")
    wanted = [path.name + ending for ending in _AFTER_THE_NAME]
    wanted += [path.stem + ending for ending in (*world_files, *_AFTER_THE_STEM)]
    sidecars = tuple(found for one in wanted for found in siblings.get(one.lower(), ()))
    stats = [file.stat() for file in (path, *sidecars)]
    modified_at = datetime.fromtimestamp(max(stat.st_mtime for stat in stats), UTC)
    return SceneFiles(name, path, sidecars, signature_of(stats), modified_at)
