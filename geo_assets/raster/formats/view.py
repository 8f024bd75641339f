"""A virtual file system through which GDAL sees only the files that a scene's digest covers."""

import errno
import io
from collections.abc import Mapping
from typing import Any

from rasterio.abc import FileContainer

from geo_assets.core.locations import S3Access, is_remote, shown
from geo_assets.sources.files import SceneFiles, SourceFile
from geo_assets.sources.packed import UnpackedReader
from geo_assets.storage.remote.failures import RemoteError
from geo_assets.storage.remote.objects import RangeReader


class View(FileContainer):  # type: ignore[misc]
    """Gives each of a scene's rasters a virtual folder that holds it and its listed sidecars.

    In the real folder, GDAL might use another file as a sidecar, and we would miss changes to it.
    """

    def __init__(self, files: SceneFiles, access: S3Access, unpacked: Mapping[str, int]) -> None:
        self.failures: list[RemoteError | OSError] = []
        self.texts: dict[str, bytes] = {}
        """Contents that GDAL reads in place of the real files, by the files' locations."""
        self._access, self._unpacked = access, unpacked
        folders = dict.fromkeys(shown(file.location).rpartition("/")[0] for file in files.members)
        self._prefixes = {folder: f"member{number}_" for number, folder in enumerate(folders)}
        self._files = {
            f"{index}/{file.name}": file
            for index, raster in enumerate(files.rasters)
            for file in (raster, *files.sidecars)
        } | {
            f"{index}/{self.alias(file.location)}": file
            for index in range(len(files.rasters))
            for file in files.members
        }

    def alias(self, member: str) -> str:
        """Return the name of a VRT's member, or of its sidecar, in the virtual folder."""
        folder, _, name = shown(member).rpartition("/")
        return self._prefixes[folder] + name

    def open(self, path: str, mode: str = "r", **_: Any) -> io.RawIOBase | io.BytesIO:
        file = self._file(path)
        if file.location in self.texts:
            return io.BytesIO(self.texts[file.location])
        try:
            return _QuietReader(self.reader(file), self.failures)
        except OSError as error:  # GDAL would go on without a sidecar that it cannot open.
            self.failures.append(error)
            raise

    def reader(self, file: SourceFile) -> io.RawIOBase:
        """Open one of the scene's files for reading."""
        if file.location in self._unpacked:
            return UnpackedReader(self._unpacked[file.location])
        if is_remote(file.location):
            return RangeReader(file.location, file.version, file.size, self._access)
        return io.FileIO(file.location)

    def isfile(self, path: str) -> bool:
        return path in self._files

    def isdir(self, path: str) -> bool:
        return bool(self.ls(path))

    def ls(self, path: str) -> list[str]:
        folder = f"{path.rstrip('/')}/"
        return [name.removeprefix(folder) for name in self._files if name.startswith(folder)]

    def mtime(self, path: str) -> int:
        return 0

    def size(self, path: str) -> int:
        if path not in self._files and self.isdir(path):
            return 0
        file = self._file(path)
        return len(self.texts[file.location]) if file.location in self.texts else file.size

    def rm(self, path: str) -> None:
        raise PermissionError(errno.EROFS, "A source is only read", path)

    def _file(self, path: str) -> SourceFile:
        if path not in self._files:
            raise FileNotFoundError(errno.ENOENT, "Not a part of the scene", path)
        return self._files[path]


class _QuietReader(io.RawIOBase):
    """Records a failed read for later, because an exception cannot pass through GDAL."""

    def __init__(self, file: io.RawIOBase, failures: list[RemoteError | OSError]) -> None:
        self._file, self._failures = file, failures

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        return self._file.seek(offset, whence)

    def read(self, size: int = -1, /) -> bytes:
        try:
            return b"" if self._failures else self._file.read(size) or b""
        except (RemoteError, OSError) as error:
            self._failures.append(error)
            return b""

    def close(self) -> None:
        self._file.close()
