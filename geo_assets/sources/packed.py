"""Unpack a raster scene's zip and gzip files into temporary files that GDAL can read."""

import io
import os
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from gzip import GzipFile
from typing import IO
from zipfile import ZipFile

from geo_assets.core.locations import S3Access, shown
from geo_assets.core.temporary import unwritable
from geo_assets.sources.file_names import (
    find_sidecars,
    is_gzip,
    is_packed,
    is_sidecar,
    is_zip,
    unpacked_sidecar_name,
    without_gz,
)
from geo_assets.sources.files import SceneFiles, SourceFile
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.vrt import is_vrt
from geo_assets.sources.zips import (
    members_of,
    open_file,
    open_member,
    path_of,
    rasters_in,
    refusing_damage,
)

MAX_UNPACKED_BYTES = 20 * 10**9
"""The size limit for one unpacked file. Every worker that reads a scene unpacks its own copy."""


def unpack(
    files: SceneFiles, access: S3Access, cleanup: ExitStack
) -> tuple[SceneFiles, dict[str, int]]:
    """Unpack a scene's zip and gzip files into temporary files, which `cleanup` closes.

    The temporary files have no names, so a process that is killed leaves nothing behind.

    Returns:
        The scene as if it had been delivered unpacked, and the file descriptor of each unpacked
        file by its location.

    Raises:
        UnusableScene: If an archive is damaged or too large, or does not hold exactly one raster.
    """
    unpacker = _Unpacker(access, cleanup)
    rasters, sidecars = [], [unpacker.sidecar(file) for file in files.sidecars]
    for file in files.rasters:
        raster, *zipped_sidecars = unpacker.raster(file)
        rasters.append(raster)
        sidecars += zipped_sidecars
    members = [unpacker.sidecar(file) if is_sidecar(file.name) else file for file in files.members]
    unpacked = replace(
        files, rasters=tuple(rasters), sidecars=tuple(sidecars), members=tuple(members)
    )
    return unpacked, unpacker.descriptors


class UnpackedReader(io.RawIOBase):
    """Reads a temporary file from its own position, which a duplicated descriptor would share."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._position = descriptor, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, os.fstat(self._descriptor).st_size)[whence]
        return self._position

    def readinto(self, buffer: memoryview, /) -> int:  # type: ignore[override]
        count = os.preadv(self._descriptor, [buffer], self._position)
        self._position += count
        return count


class _Unpacker:
    """Unpacks the files of one scene. A file that needs no unpacking is returned unchanged."""

    def __init__(self, access: S3Access, cleanup: ExitStack) -> None:
        self._access, self._cleanup = access, cleanup
        self.descriptors: dict[str, int] = {}

    def raster(self, file: SourceFile) -> list[SourceFile]:
        """Return the unpacked raster, followed by any sidecars that were in the same zip."""
        if not is_packed(file.name):
            return [file]
        with refusing_damage(), open_file(file, self._access) as stream:
            if is_zip(file.name):
                return self._unzip(file, stream)
            location = f"{shown(file.location)}/{without_gz(file.name)}"
            return [self._save(file, location, GzipFile(fileobj=stream))]

    def sidecar(self, file: SourceFile) -> SourceFile:
        """Return the sidecar uncompressed, and under the name by which GDAL looks for it."""
        if (name := unpacked_sidecar_name(file.name)) == file.name:
            return file
        location = shown(file.location).removesuffix(file.name) + name
        try:
            with refusing_damage(), open_file(file, self._access) as stream:
                content = GzipFile(fileobj=stream) if is_gzip(file.name) else stream
                return self._save(file, location, content)
        except UnusableScene as error:
            raise UnusableScene(f"has a sidecar, {file.name}, that {error}") from None

    def _unzip(self, file: SourceFile, stream: IO[bytes]) -> list[SourceFile]:
        with ZipFile(stream) as archive:
            rasters, members = rasters_in(archive).names, members_of(archive)
            if len(rasters) != 1 or is_vrt(rasters[0]):
                raise UnusableScene(
                    f"holds {len(rasters)} raster(s) ({', '.join(rasters[:5])}). "
                    "A zip is read only "
                    "if it holds exactly one raster, and that is not a VRT.\n"
                    "Unzip it, or exclude it."
                )
            unpacked = []
            for name in (rasters[0].lower(), *find_sidecars(rasters[0], members)):
                location = f"{shown(file.location)}/{without_gz(path_of(members[name]))}"
                with open_member(archive, members[name]) as member:
                    content = GzipFile(fileobj=member) if is_gzip(name) else member
                    unpacked.append(self._save(file, location, content))
            return unpacked

    def _save(self, file: SourceFile, location: str, content: IO[bytes] | GzipFile) -> SourceFile:
        """Copy content that came from `file` to a temporary file, and give it a new location."""
        copy = self._cleanup.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        self.descriptors[location] = copy.fileno()
        return replace(file, location=location, size=_copy(content, copy))


def _copy(stream: IO[bytes] | GzipFile, target: IO[bytes]) -> int:
    """Copy a stream to an unbuffered file, and return the number of bytes."""
    while chunk := stream.read(1 << 20):
        if target.tell() + len(chunk) > MAX_UNPACKED_BYTES:
            raise UnusableScene(
                f"unpacks to over {MAX_UNPACKED_BYTES // 10**9} GB, which is the limit.\n"
                "Unpack it, or exclude it."
            )
        try:
            while chunk:
                chunk = chunk[target.write(chunk) :]
        except OSError as error:
            raise unwritable(tempfile.gettempdir(), error, movable=True) from None
    return target.tell()
