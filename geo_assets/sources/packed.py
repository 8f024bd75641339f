"""A raster scene inside a zip or a gzip file."""

import gzip
import io
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import IO

from geo_assets.core.locations import S3Access, is_remote, shown
from geo_assets.core.temporary import unwritable
from geo_assets.sources.file_names import is_packed, is_scene, is_vector, is_zip, sidecar_names
from geo_assets.sources.files import SceneFiles, SourceFile
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.storage.remote.objects import RangeReader

MAX_UNPACKED_BYTES = 20 * 10**9
"""The limit for one file of a scene. Every worker that reads it unpacks a copy."""
_PREVIEWS = (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".webp")
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError)


@lru_cache(100_000)
def holds_raster(file: SourceFile, access: S3Access) -> bool:
    """Return whether a zip holds a raster. Only its directory is read.

    A damaged zip counts as one, so that it is refused by name and not withdrawn.
    """
    try:
        with _open(file, access) as stream, zipfile.ZipFile(stream) as archive:
            return bool(_rasters_in(archive.namelist()))
    except _DAMAGE:
        return True


def unpack(
    files: SceneFiles, access: S3Access, cleanup: ExitStack
) -> tuple[SceneFiles, dict[str, int]]:
    """Unpack a scene's zip and gzip files into temporary files, which `cleanup` closes.

    The temporary files have no names, so a process that is killed leaves nothing behind.

    Returns:
        The scene as if it had been delivered unpacked, and the file descriptor of each unpacked
        file by its location.

    Raises:
        Unusable: If an archive is damaged or too large, or does not hold exactly one raster.
    """
    rasters, sidecars, descriptors = [], list(files.sidecars), {}
    for file in files.rasters:
        found = [] if is_packed(file.name) else [file]
        with _refusing_damage():
            for name, stream in _contents(file, access) if is_packed(file.name) else ():
                copy = cleanup.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
                location = f"{shown(file.location)}/{name}"
                found.append(replace(file, location=location, size=_copy(stream, copy)))
                descriptors[location] = copy.fileno()
        rasters.append(found[0])
        sidecars += found[1:]
    return replace(files, rasters=tuple(rasters), sidecars=tuple(sidecars)), descriptors


class UnpackedReader(io.RawIOBase):
    """Reads a temporary file. Unlike a duplicated descriptor, it has a position of its own."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._position = descriptor, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, os.fstat(self._descriptor).st_size)[whence]
        return self._position

    def readinto(self, buffer: memoryview, /) -> int:  # type: ignore[override]
        count = os.preadv(self._descriptor, [buffer], self._position)
        self._position += count
        return count


def _open(file: SourceFile, access: S3Access) -> IO[bytes]:
    if is_remote(file.location):
        return RangeReader(file.location, file.version, file.size, access)  # type: ignore[return-value]
    return Path(file.location).open("rb")


def _rasters_in(names: list[str]) -> list[str]:
    """Return the rasters among a zip's names, without the previews that come with other data."""
    visible = [name for name in names if "/." not in f"/{name}"]
    siblings = {name.lower() for name in visible}
    rasters = [name for name in visible if is_scene(name, siblings) and not is_packed(name)]
    proper = [name for name in rasters if not name.lower().endswith(_PREVIEWS)]
    placed = [name for name in rasters if siblings.intersection(sidecar_names(name))]
    has_features = any(is_vector(name) and not name.lower().endswith(".json") for name in visible)
    return proper or placed or ([] if has_features else rasters)


def _contents(
    file: SourceFile, access: S3Access
) -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile]]:
    """Yield the name and the content of the raster, and then of its sidecars."""
    with _open(file, access) as stream:
        if not is_zip(file.name):
            yield file.name[: -len(".gz")], gzip.GzipFile(fileobj=stream)
            return
        with zipfile.ZipFile(stream) as archive:
            rasters = _rasters_in(archive.namelist())
            if len(rasters) != 1 or rasters[0].lower().endswith(".vrt"):
                raise UnusableScene(
                    f"holds {len(rasters)} raster(s) ({', '.join(rasters[:5])}), and a zip is read "
                    "only if it holds one that is not a VRT.\nUnzip it, or exclude it."
                )
            wanted = {rasters[0].lower(): rasters[0], **dict.fromkeys(sidecar_names(rasters[0]))}
            members = {member.filename.lower(): member for member in archive.infolist()}
            for member in (members[name] for name in wanted if name in members):
                if member.flag_bits & 1:
                    raise UnusableScene("has a password.\nZip it without one.")
                with archive.open(member) as content:
                    yield member.filename, content


def _copy(stream: IO[bytes] | gzip.GzipFile, target: IO[bytes]) -> int:
    while piece := stream.read(1 << 20):
        if target.tell() + len(piece) > MAX_UNPACKED_BYTES:
            raise UnusableScene(
                f"unpacks to over {MAX_UNPACKED_BYTES // 10**9} GB, which is the limit.\n"
                "Unpack it, or exclude it."
            )
        try:
            while piece:
                piece = piece[target.write(piece) :]
        except OSError as error:
            raise unwritable(tempfile.gettempdir(), error, movable=True) from None
    return target.tell()


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise UnusableScene(
            f"cannot be unpacked: {error}.\nDeliver it again, or exclude it."
        ) from None
    except NotImplementedError as error:
        raise UnusableScene(f"cannot be unpacked: {error}.\nZip it again with Deflate.") from None
