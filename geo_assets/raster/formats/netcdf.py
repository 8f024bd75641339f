"""List and open the variables of a NetCDF file."""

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
    """Return the names of the variables that can be drawn, in the file's order."""
    with _open_whole(path) as file:
        return _variables(file)


def open_variable(
    path: str, variable: str | None, bands: tuple[int, ...] | None, plain_size: int | None
) -> DatasetReader:
    """Open the named variable, or the file's only one.

    Args:
        plain_size: The file's size, if it is in the uncompressed classic format. It is used to
            detect a truncated file.

    Raises:
        MissingSetting: If the file has several variables and none is named.
        UnusableScene: If the variable is missing or the file is truncated.
    """
    with _open_whole(path) as file:
        variables = _variables(file)
        if plain_size and plain_size < _least_size(file):  # GDAL would read the rest as zeros.
            raise UnusableScene("is cut short.\nDeliver it again, or exclude it.")
    if variable not in variables and (variable or len(variables) != 1):
        fault = f"has no variable {variable}" if variable else f"has {len(variables)} variables"
        raise (UnusableScene if variable else MissingSetting)(
            f"{fault}.\nSet variable to one of these, or exclude it: {', '.join(variables)}."
        )
    return open_by_coordinates(path, variable or variables[0], bands)


def is_in_degrees(dataset: DatasetReader) -> bool:
    """Return whether the axes are longitude and latitude. Such files often name no CRS."""
    units = {value.lower() for key, value in dataset.tags().items() if key.endswith("#units")}
    on_the_globe = max(map(abs, dataset.bounds)) < 400 and not dataset.tags(ns="GEOLOCATION")
    return on_the_globe and any(re.fullmatch(r"degrees?_?e(ast)?", unit) for unit in units)


def _open_whole(path: str) -> DatasetReader:
    with warnings.catch_warnings(action="ignore"):  # rasterio warns that it has no transform.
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
