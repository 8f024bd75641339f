"""Save the values that an asset may return to the dataset IO manager as files."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from rasterio.errors import RasterioError

from geo_assets.core.errors import LineageError
from geo_assets.core.geometry.lonlat import LONLAT
from geo_assets.core.locations import S3Access
from geo_assets.core.temporary import check_space
from geo_assets.lineage.files import files_at, reading
from geo_assets.lineage.models import Known, Source
from geo_assets.orchestration.io_managers.datasets.stored import StoredDataset

_GEOTIFF = {"driver": "GTiff", "tiled": True, "compress": "deflate", "bigtiff": "if_safer"}


@dataclass(frozen=True, eq=False)
class Raster:
    """A georeferenced array, which the dataset IO manager stores as a GeoTIFF.

    If the array cannot be written as a GeoTIFF, the run fails with a `GeoAssetsError`.

    Args:
        values: An array of shape (bands, rows, columns) or (rows, columns). It may be masked.
        transform: The affine transform from pixel coordinates to coordinates in the CRS.
        crs: The coordinate reference system, in any form that rasterio accepts.
        nodata: The value that marks missing pixels. Without it, a mask is stored in the file.
    """

    values: np.ndarray[Any, Any]
    transform: Affine
    crs: Any
    nodata: float | None = None


Value = Raster | os.PathLike[str] | bytes


@dataclass(frozen=True, eq=False)
class Derivation:
    """An asset's value, together with the parameters and extra inputs that produced it.

    The dataset IO manager hashes these arguments into the work key, along with the asset's
    `code_version`, its run config and its upstream assets. If an argument is invalid, the run fails
    with a `GeoAssetsError`.

    Args:
        value: A `Raster`, a path or bytes, or a function that returns one of them. The function is
            not called if a result is already stored under the work key. It may return None to
            withdraw the partition.
        parameters: A JSON object that is recorded with the step.
        inputs: The files or records that the value is made from, besides the upstream assets.
        references: The files or records that are only consulted, such as a colour table. Name an
            upstream `StoredDataset` here to record it as a reference.
        acquired_at: The time at which the data was acquired.
        extent: The area that the data covers, as bounds, a shapely geometry or GeoJSON. A raster
            does not need it.
        crs: The coordinate reference system of `extent`. The default is longitude and latitude.
        suffix: The file name's suffix if the value is bytes, such as ".csv".
    """

    value: Value | Callable[[], Value | None]
    _: KW_ONLY
    parameters: Mapping[str, object] = field(default_factory=dict)
    inputs: Sequence[Source | StoredDataset | Known] = ()
    references: Sequence[Source | StoredDataset | Known] = ()
    acquired_at: datetime | date | None = None
    extent: Any = None
    crs: Any = LONLAT
    suffix: str = ""


def as_file(value: object, suffix: str, folder: Path) -> Path:
    """Return the path of a file that holds the value. A raster or bytes are written to the folder.

    Raises:
        LineageError: If the value cannot be stored as a single file.
    """
    match value:
        case Raster():
            _write_raster(value, path := folder / "raster.tif")
            check_space(folder)  # GDAL raises nothing if the disk fills as it closes the file.
        case bytes():
            (path := folder / f"data{_safe_suffix(suffix)}").write_bytes(value)
        case os.PathLike():
            _require_single_file(path := Path(value).absolute())
        case _:
            raise LineageError(
                f"A value of type {type(value).__name__} cannot be stored as a dataset.\n"
                "Return a Raster, a pathlib.Path or bytes, or a Derivation of one of those. "
                "Return a Source directly, without a Derivation around it."
            )
    return path


def suffix_of(path: Path) -> str:
    """Return the suffix that the file gets in the store."""
    return _safe_suffix(path.suffix.lower())


def _safe_suffix(suffix: str) -> str:
    """Reduce a suffix to a dot and at most 16 letters and digits, or to an empty string."""
    word = re.sub(r"[^A-Za-z0-9]", "", suffix)[:16]
    return word and f".{word}"


def _require_single_file(path: Path) -> None:
    """Raise LineageError for a folder, a shapefile, or a raster that has sidecars."""
    if path.is_dir() or path.suffix.lower() == ".shp":
        raise LineageError(
            f"{path} consists of several files, but a dataset must be a single file.\n"
            "Return one file, such as a GeoPackage or a zip archive."
        )
    with reading(str(path)):
        sidecars = files_at(str(path), S3Access()).sidecars
    if sidecars:
        raise LineageError(
            f"{path} is read with {sidecars[0].location}, which would not be stored.\n"
            "Return a Raster, or write a GeoTIFF that holds everything."
        )


def _write_raster(raster: Raster, path: Path) -> None:
    """Write a GeoTIFF whose bytes do not depend on the values that the mask hides."""
    try:
        values: Any = np.ma.asarray(raster.values)
        values = values[np.newaxis] if values.ndim == 2 else values
        values = values.astype(np.uint8) if values.dtype == bool else values
        # An array with many bands and very few columns almost certainly has its bands last.
        if values.ndim != 3 or values.shape[2] <= 4 < values.shape[0]:
            raise ValueError(f"its shape is {values.shape}")
        if not raster.crs:
            raise ValueError("it has no crs")
        count, height, width = values.shape
        profile = {"crs": raster.crs, "transform": raster.transform, "nodata": raster.nodata}
        with (
            rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, GDAL_PAM_ENABLED=False),
            rasterio.open(
                path,
                "w",
                width=width,
                height=height,
                count=count,
                dtype=values.dtype,
                **profile,
                **_GEOTIFF,
            ) as file,
        ):
            file.write(values.filled(0 if raster.nodata is None else raster.nodata))
            if raster.nodata is None and np.ma.is_masked(values):
                file.write_mask(~np.ma.getmaskarray(values).any(axis=0))
    except (ValueError, TypeError, OverflowError, RasterioError) as error:
        raise LineageError(
            f"The Raster cannot be stored: {error}.\nGive a numeric array of shape (bands, rows, "
            "columns), an affine transform, a CRS, and a nodata value that fits the array's type."
        ) from error
