"""Open a scene's files with GDAL, from a folder or a remote source, exactly as they were listed."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import rasterio
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader, MemoryFile

from geo_assets.core.gdal import gdal_settings
from geo_assets.core.locations import S3Access, is_remote, shown
from geo_assets.raster.formats import netcdf
from geo_assets.raster.formats.view import View
from geo_assets.sources import vrt
from geo_assets.sources.access import as_source_errors, check_unchanged
from geo_assets.sources.files import SceneFiles, SourceFile
from geo_assets.sources.packed import unpack
from geo_assets.sources.scene_errors import UnusableScene

# We read world files ourselves, and refuse a scene that has no georeferencing by name.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

_TIFF = (".tif", ".tiff")
_GDAL = {
    "GDAL_CACHEMAX": 64 << 20,
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,  # Otherwise a truncated JPEG reads as grey.
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,  # Otherwise a truncated PNG reads as noise.
    # The view is served by Python, and only to the thread that opened it. The JPEG 2000 driver's
    # own threads fail to open it, and then leave the buffer unfilled without raising an error.
    "GDAL_NUM_THREADS": 1,
    "VRT_NUM_THREADS": 1,
    "CPL_ENABLE_USERFAULTFD": False,
}


def reading_settings() -> AbstractContextManager[None]:
    """Return the GDAL configuration under which scenes are read."""
    return gdal_settings(**_GDAL)


class OpenScene:
    """Holds one dataset for each of a scene's rasters, and opens it on first use.

    Call its methods inside `checked` and `reading_settings`. They raise UnusableScene.
    """

    def __init__(
        self,
        files: SceneFiles,
        access: S3Access,
        variable: str | None = None,
        bands: tuple[int, ...] | None = None,
        *,
        pixels_only: bool = False,
    ) -> None:
        """`variable` and `bands` choose what is read from a NetCDF file.

        With `pixels_only`, a lone GeoTIFF is opened without its georeferencing, which takes longer
        to look up than a small scene takes to read.
        """
        is_lone_tiff = len(files.rasters) == 1 and files.rasters[0].name.lower().endswith(_TIFF)
        # With "NONE", GDAL would also ignore an .aux.xml file (PAM), which may hold a palette.
        self._options = {"GEOREF_SOURCES": "PAM"} if pixels_only and is_lone_tiff else {}
        self.listed, self._access, self._variable, self._bands = files, access, variable, bands
        self._contents: tuple[SceneFiles, View] | None = None
        self._datasets: dict[int, DatasetReader] = {}
        self._open = ExitStack()

    @property
    def files(self) -> SceneFiles:
        """The scene's files, with the contents of a zip or gzip file in its place."""
        return self._unpacked()[0]

    def dataset(self, index: int = 0) -> DatasetReader:
        """Return the open dataset of one of the scene's rasters."""
        if index not in self._datasets:
            file = self.files.rasters[index]
            if netcdf.is_netcdf(file.name):
                with self._view.reader(file) as start:
                    size = file.size if start.read(3) == b"CDF" else None
                path = self.netcdf_path(file)
                dataset = netcdf.open_variable(path, self._variable, self._bands, size)
            else:
                self._show_vrt(file, ())
                dataset = rasterio.open(f"{index}/{file.name}", opener=self._view, **self._options)
            self._datasets[index] = dataset
            self._open.callback(dataset.close)
        return self._datasets[index]

    def finest(self) -> DatasetReader:
        """Return the raster with the smallest pixels. The others are resampled to its pixels."""
        datasets = map(self.dataset, range(len(self.files.rasters)))
        return min(datasets, key=lambda dataset: abs(dataset.transform.determinant))

    def read(self, file: SourceFile) -> bytes:
        """Read the whole of one of `files`."""
        with as_source_errors(self.listed), self._view.reader(file) as reader:
            return reader.read()

    def member(self, file: SourceFile) -> DatasetReader:
        """Open a file that a VRT refers to. The caller must close it."""
        return rasterio.open(f"0/{self._view.alias(file.location)}", opener=self._view)

    def netcdf_path(self, file: SourceFile) -> str:
        """Return a path that the NetCDF library can open, which cannot read through the view.

        A remote or packed file is copied into memory.
        """
        if file in self.listed.rasters and not is_remote(file.location):
            return file.location
        copy = MemoryFile(self.read(file), ext=".nc")
        return str(self._open.enter_context(copy).name)

    def release_locks(self) -> None:
        """Close a local NetCDF file between reads, because its lock would keep out a correction."""
        rasters = self.listed.rasters
        if any(netcdf.is_netcdf(file.name) and not is_remote(file.location) for file in rasters):
            self.close()

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Afterwards, raise SceneChanged if a file changed, or the error of any failed request."""
        try:
            yield
        except Exception:
            self._check()  # A changed file or a failed request explains GDAL's error.
            raise
        self._check()

    def close(self) -> None:
        self._datasets.clear()
        self._open.close()
        self._contents = None

    @property
    def _view(self) -> View:
        return self._unpacked()[1]

    def _unpacked(self) -> tuple[SceneFiles, View]:
        if self._contents is None:
            with as_source_errors(self.listed):
                files, descriptors = unpack(self.listed, self._access, self._open)
            self._contents = files, View(files, self._access, descriptors)
        return self._contents

    def _show_vrt(self, file: SourceFile, inside: tuple[str, ...]) -> None:
        """If the file is a VRT, add it to the view with its members' names replaced by aliases."""
        location = shown(file.location)
        if location in inside or len(inside) > vrt.MAX_DEPTH:
            raise UnusableScene(
                f"includes {file.name} within itself, or over {vrt.MAX_DEPTH} VRTs deep.\n"
                "Correct it, or exclude it."
            )
        if not vrt.is_vrt(location) or file.location in self._view.texts:
            return
        text = self.read(file)
        listed = {shown(member.location): member for member in self.files.members}
        for member in vrt.members_named(location, text):
            if member not in listed:
                raise UnusableScene(
                    f"names {member}, which is missing.\nRestore it, or exclude the VRT."
                )
            if vrt.is_vrt(member):
                self._show_vrt(listed[member], (*inside, location))
        self._view.texts[file.location] = vrt.renamed(location, text, self._view.alias)

    def _check(self) -> None:
        failures = self._view.failures if self._contents else []
        if failures:
            self.close()  # GDAL may have cached incomplete data.
        check_unchanged(self.listed)
        with as_source_errors(self.listed):
            if failures:
                raise failures[0]
