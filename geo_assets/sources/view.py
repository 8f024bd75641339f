"""What GDAL is shown in the place of a scene's folder."""

import errno
import io
from typing import Any

from rasterio.abc import FileContainer

from geo_assets.locations import S3Access, is_remote, shown
from geo_assets.remote.failures import RemoteError
from geo_assets.remote.objects import RangeReader
from geo_assets.sources.files import SceneFiles, SourceFile


class View(FileContainer):  # type: ignore[misc]
    """What GDAL is shown: for each raster, a folder with nothing that the digest does not cover.

    Shown the real folder, it might take some other file for a sidecar, whose change we would miss.
    """

    def __init__(self, files: SceneFiles, access: S3Access) -> None:
        self.failures: list[RemoteError] = []
        self.texts: dict[str, bytes] = {}
        """What it is given to read in the place of some files, by their locations."""
        self._access = access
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
        """Its name beside the VRT. Its sidecars' names change alike."""
        folder, _, name = shown(member).rpartition("/")
        return self._prefixes[folder] + name

    def open(self, path: str, mode: str = "r", **_: Any) -> io.RawIOBase | io.BytesIO:
        file = self._file(path)
        if file.location in self.texts:
            return io.BytesIO(self.texts[file.location])
        if is_remote(file.location):
            return _QuietReader(file, self._access, self.failures)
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


class _QuietReader(RangeReader):
    """An exception cannot pass through GDAL, so it is kept, and the file seems to end."""

    def __init__(self, file: SourceFile, access: S3Access, failures: list[RemoteError]) -> None:
        super().__init__(file.location, file.version, file.size, access)
        self._failures = failures

    def read(self, size: int = -1, /) -> bytes:
        try:
            return b"" if self._failures else super().read(size)
        except RemoteError as error:
            self._failures.append(error)
            return b""
