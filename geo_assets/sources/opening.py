"""Opening a scene's files with GDAL, wherever they are, and only as they were listed."""

import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rasterio
from rasterio.abc import FileContainer
from rasterio.io import DatasetReader

from geo_assets.errors import SceneChanged, SourceError
from geo_assets.gdal import gdal_settings
from geo_assets.locations import S3Access, is_remote
from geo_assets.remote.failures import Missing, RemoteError, Replaced
from geo_assets.remote.objects import RangeReader
from geo_assets.sources.scene import SceneFiles, SourceFile, version_of


class OpenScene:
    """One dataset for each of a scene's rasters, opened when it is first wanted."""

    def __init__(self, files: SceneFiles, access: S3Access) -> None:
        self._files, self._view = files, _View(files, access)
        self._datasets: dict[int, DatasetReader] = {}

    def dataset(self, index: int = 0) -> DatasetReader:
        """Use it inside `checked`."""
        if index not in self._datasets:
            path = f"{index}/{self._files.rasters[index].name}"
            # With it, the NetCDF driver reads on a thread of its own, which waits for the GIL.
            with gdal_settings(CPL_ENABLE_USERFAULTFD=False):
                self._datasets[index] = rasterio.open(path, opener=self._view)
        return self._datasets[index]

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Raises SceneChanged, or the failure of a request, unless what was read is sound."""
        try:
            yield
        except Exception:
            self._check()  # That cause comes before whatever GDAL made of it.
            raise
        self._check()

    def close(self) -> None:
        while self._datasets:
            self._datasets.popitem()[1].close()

    def _check(self) -> None:
        if self._view.failures:
            self.close()  # GDAL may have kept what it got.
            failure, self._view.failures[:] = self._view.failures[0], []
            with restating(self._files):
                raise failure
        check_unchanged(self._files)


def check_unchanged(files: SceneFiles) -> None:
    """For local files. Every request for a remote one names its version."""
    try:
        local = (file for file in files.all if not is_remote(file.location))
        unchanged = all(file.version == version_of(Path(file.location).stat()) for file in local)
    except FileNotFoundError:
        unchanged = False
    if not unchanged:
        raise _changed(files)


@contextmanager
def restating(files: SceneFiles) -> Iterator[None]:
    """Makes a failed request a fault of the scene."""
    try:
        yield
    except (Replaced, Missing):
        raise _changed(files) from None
    except RemoteError as error:
        raise SourceError(str(error)) from None


def read_sidecar(files: SceneFiles, file: SourceFile, access: S3Access) -> bytes:
    if not is_remote(file.location):
        return Path(file.location).read_bytes()
    with restating(files):
        return RangeReader(file.location, file.version, file.size, access).read()


def _changed(files: SceneFiles) -> SceneChanged:
    return SceneChanged(
        f"{files.label} changed while it was being read.\n"
        "Build again when the delivery is complete."
    )


class _View(FileContainer):  # type: ignore[misc]
    """What GDAL is shown: for each raster, a folder with nothing that the digest does not cover.

    Shown the real folder, it might take some other file for a sidecar, whose change we would miss.
    """

    def __init__(self, files: SceneFiles, access: S3Access) -> None:
        self.failures: list[RemoteError] = []
        self._access = access
        self._files = {
            f"{index}/{file.name}": file
            for index, raster in enumerate(files.rasters)
            for file in (raster, *files.sidecars)
        }

    def open(self, path: str, mode: str = "r", **_: Any) -> io.RawIOBase:
        file = self._file(path)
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
        return 0 if self.isdir(path) else self._file(path).size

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
