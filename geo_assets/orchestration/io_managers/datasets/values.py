"""What an asset may return to the dataset IO manager."""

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
    """An array with its place. It is stored as a GeoTIFF."""

    values: np.ndarray[Any, Any]
    """(band, row, column) as rasterio reads them, or (row, column). It may be masked."""
    transform: Affine
    crs: Any
    nodata: float | None = None


Value = Raster | os.PathLike[str] | bytes


@dataclass(frozen=True, eq=False)
class Derivation:
    """A value with what decides it, beside the asset's code_version and its upstream assets."""

    value: Value | Callable[[], Value | None]
    """A function is called only if nothing is stored under the work key."""
    _: KW_ONLY
    parameters: Mapping[str, object] = field(default_factory=dict)
    inputs: Sequence[Source | StoredDataset | Known] = ()
    """What else it is made from."""
    references: Sequence[Source | StoredDataset | Known] = ()
    """What it only consults, such as a colour table. An upstream asset may be among them."""
    acquired_at: datetime | date | None = None
    extent: Any = None
    """For a file that is no raster."""
    crs: Any = LONLAT
    suffix: str = ""
    """For bytes, such as ".csv"."""


def as_file(value: object, suffix: str, folder: Path) -> Path:
    """The value's own file, or a new one in the folder. Raises LineageError."""
    match value:
        case Raster():
            _write_raster(value, path := folder / "raster.tif")
            check_space(folder)  # GDAL raises nothing if the disk fills as it closes the file.
        case bytes():
            (path := folder / f"data{_plain(suffix)}").write_bytes(value)
        case os.PathLike():
            _refuse_several(path := Path(value).absolute())
        case _:
            raise LineageError(
                f"A value of type {type(value).__name__} cannot be stored as a dataset.\n"
                "Return a Raster, a pathlib.Path or bytes, or a Derivation of one of those. "
                "A Source is returned by itself."
            )
    return path


def suffix_of(path: Path) -> str:
    return _plain(path.suffix.lower())


def _plain(suffix: str) -> str:
    word = re.sub(r"[^A-Za-z0-9]", "", suffix)[:16]
    return word and f".{word}"


def _refuse_several(path: Path) -> None:
    if path.is_dir() or path.suffix.lower() == ".shp":
        raise LineageError(f"{path} is several files.\nReturn one, such as a GeoPackage or a zip.")
    with reading(str(path)):
        sidecars = files_at(str(path), S3Access()).sidecars
    if sidecars:
        raise LineageError(
            f"{path} is read with {sidecars[0].location}, which would not be stored.\n"
            "Return a Raster, or write a GeoTIFF that holds everything."
        )


def _write_raster(raster: Raster, path: Path) -> None:
    """The same bytes for the same raster, whatever lies under its mask."""
    try:
        values: Any = np.ma.asarray(raster.values)
        values = values[np.newaxis] if values.ndim == 2 else values
        values = values.astype(np.uint8) if values.dtype == bool else values
        if values.ndim != 3 or values.shape[2] <= 4 < values.shape[0]:  # Bands last, surely.
            raise ValueError(f"its shape is {values.shape}")
        if not raster.crs:
            raise ValueError("it has no crs")
        count, height, width = values.shape
        place = {"crs": raster.crs, "transform": raster.transform, "nodata": raster.nodata}
        with (
            rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, GDAL_PAM_ENABLED=False),
            rasterio.open(
                path,
                "w",
                width=width,
                height=height,
                count=count,
                dtype=values.dtype,
                **place,
                **_GEOTIFF,
            ) as file,
        ):
            file.write(values.filled(0 if raster.nodata is None else raster.nodata))
            if raster.nodata is None and np.ma.is_masked(values):
                file.write_mask(~np.ma.getmaskarray(values).any(axis=0))
    except (ValueError, TypeError, OverflowError, RasterioError) as error:
        raise LineageError(
            f"The Raster cannot be stored: {error}.\nGive numbers as (band, row, column), an "
            "affine transform, a CRS, and a nodata value that fits their type."
        ) from error
