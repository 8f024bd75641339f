"""NetCDF files, which hold named variables."""

import math
import re
import warnings

import numpy as np
import rasterio
from rasterio.io import DatasetReader

from geo_assets.raster.formats.netcdf_axes import open_by_coordinates
from geo_assets.sources.scene_errors import MissingSetting, UnusableScene

_NOT_DATA = re.compile(r"(.*_)?(bnds|bounds|vertices)|lat|lon|latitude|longitude", re.IGNORECASE)
_SHAPE_AND_BITS = re.compile(r"\[([\dx]+)\].*\((\d+)-bit")


def is_netcdf(name: str) -> bool:
    return name.lower().endswith((".nc", ".nc4"))


def variables_in(path: str) -> list[str]:
    """Those that may be drawn, in the file's order."""
    with _open_whole(path) as file:
        return _variables(file)


def open_variable(
    path: str, variable: str | None, bands: tuple[int, ...] | None, plain_size: int | None
) -> DatasetReader:
    """Raises Unusable, or Undecided if there are several and none is named.

    `plain_size` is the file's, if it is of the classic kind, which is not compressed.
    """
    with _open_whole(path) as file:
        variables = _variables(file)
        if plain_size and plain_size < _least_size(file):  # It would read the rest as zeros.
            raise UnusableScene("is cut short.\nDeliver it again, or exclude it.")
    if variable not in variables and (variable or len(variables) != 1):
        fault = f"has no variable {variable}" if variable else f"has {len(variables)} variables"
        raise (UnusableScene if variable else MissingSetting)(
            f"{fault}.\nSet variable to one of these, or exclude it: {', '.join(variables)}."
        )
    return open_by_coordinates(path, variable or variables[0], bands)


def is_in_degrees(dataset: DatasetReader) -> bool:
    """CF files often name no CRS, only axes of longitude and latitude."""
    units = {value.lower() for key, value in dataset.tags().items() if key.endswith("#units")}
    on_the_globe = max(map(abs, dataset.bounds)) < 400 and not dataset.tags(ns="GEOLOCATION")
    return on_the_globe and any(re.fullmatch(r"degrees?_?e(ast)?", unit) for unit in units)


def _open_whole(path: str) -> DatasetReader:
    with warnings.catch_warnings(action="ignore"):  # That only its variables have a place.
        return rasterio.open(path, driver="netCDF")


def _variables(file: DatasetReader) -> list[str]:
    if file.count:
        return [file.tags(1)["NETCDF_VARNAME"]]
    names = (name.rpartition(":")[2] for name in file.subdatasets)
    return [name for name in names if not _NOT_DATA.fullmatch(name)]


def _least_size(file: DatasetReader) -> int:
    if file.count:
        return int(file.count * file.width * file.height * np.dtype(file.dtypes[0]).itemsize)
    return sum(
        math.prod(map(int, found[1].split("x"))) * int(found[2]) // 8
        for found in map(_SHAPE_AND_BITS.match, file.tags(ns="SUBDATASETS").values())
        if found
    )
