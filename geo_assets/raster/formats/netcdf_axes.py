"""Open a NetCDF variable so that it lies where its coordinates say.

GDAL's raster API takes the last two dimensions for rows and columns, even if they are (lon, lat) or
(lat, time). It also misreads coordinates in kilometres and longitudes that wrap round, and it
ignores a `valid_min` that has no `valid_max`. Such a variable is read through a VRT instead.
"""

import ctypes
import json
import math
import os
import re
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.io import DatasetReader

from geo_assets.core.gdal import RASTERIO, gdal_library
from geo_assets.raster.formats.netcdf_conventions import (
    UNIT_TAG,
    unwrap_longitudes,
    valid_limits,
    with_false_origin,
    wraps_round,
)
from geo_assets.raster.formats.scaling import metres_per
from geo_assets.sources.scene_errors import UnusableScene

_USUAL_NAMES = {
    "HORIZONTAL_X": re.compile(r"x|r?lon|long(itude)?|easting", re.IGNORECASE),
    "HORIZONTAL_Y": re.compile(r"y|r?lat|latitude|northing", re.IGNORECASE),
}
_MULTIDIMENSIONAL = 0x10
"""GDAL_OF_MULTIDIM_RASTER."""
_UNEVENNESS = 0.05
"""How far a coordinate may lie from a regular grid, in cells."""

Dimension = dict[str, Any]


def open_by_coordinates(path: str, variable: str, bands: tuple[int, ...] | None) -> DatasetReader:
    """Open a variable. Its other dimensions are its bands, of which only `bands` may be read."""
    plain = _open(path, variable)
    array = _describe(path, variable)
    dimensions = array.get("dimensions", [])
    x, y = (_position(dimensions, kind) for kind in _USUAL_NAMES)
    if x is None or y is None or _is_read_correctly(path, array, x, y):
        return plain
    with plain:
        return rasterio.open(_as_vrt(plain, path, array, x, y, bands), driver="VRT")


def _is_read_correctly(path: str, array: dict[str, Any], x: int, y: int) -> bool:
    """Return whether GDAL's raster API places and masks the variable as the CF conventions say."""
    dimensions = array["dimensions"]
    if (y, x) != (len(dimensions) - 2, len(dimensions) - 1):
        return False
    if any("indexing_variable" not in dimensions[position] for position in (x, y)):
        return True
    unit = _unit(dimensions[x])
    return not (
        metres_per(unit) not in (None, 1)
        or wraps_round(_coordinates(path, dimensions[x]), unit)
        or len(valid_limits(array)) == 1
    )


def _open(path: str, variable: str) -> DatasetReader:
    return rasterio.open(f'NETCDF:"{path}":{variable}', driver="netCDF")


def _describe(path: str, variable: str) -> dict[str, Any]:
    """Return what `gdalmdiminfo` says of the variable, with each of its dimensions in full."""
    gdal = gdal_library(RASTERIO)
    if not (dataset := gdal.GDALOpenEx(os.fsencode(path), _MULTIDIMENSIONAL, None, None, None)):
        return {}
    text = gdal.GDALMultiDimInfo(dataset, None)
    gdal.GDALClose(dataset)
    groups = [json.loads(ctypes.string_at(text).decode(errors="replace")) if text else {}]
    gdal.VSIFree(text)
    *folders, name = variable.strip("/").split("/")
    for folder in folders:
        groups.append(groups[-1].get("groups", {}).get(folder, {}))
    known = {found["full_name"]: found for group in groups for found in group.get("dimensions", ())}
    array = groups[-1].get("arrays", {}).get(name, {})
    dimensions = [known[d] if isinstance(d, str) else d for d in array.get("dimensions", ())]
    return {**array, "dimensions": dimensions, "full_name": f"/{variable.strip('/')}"}


def _position(dimensions: list[Dimension], kind: str) -> int | None:
    """Find a horizontal dimension by its CF attributes, or else by its name."""
    typed = (position for position, found in enumerate(dimensions) if found.get("type") == kind)
    named = (
        position for position, d in enumerate(dimensions) if _USUAL_NAMES[kind].fullmatch(d["name"])
    )
    return next(typed, next(named, None))


def _unit(dimension: Dimension) -> str:
    """Return the unit of a dimension's coordinates, or an empty string if it has none."""
    variable = dimension.get("indexing_variable")
    details = next(iter(variable.values())) if isinstance(variable, dict) else {}
    return str(details.get("unit", ""))


def _coordinates(path: str, dimension: Dimension) -> NDArray[np.float64]:
    if "indexing_variable" not in dimension:
        return np.empty(0)
    with _open(path, dimension["full_name"]) as axis:
        stored = axis.read(1, out_dtype="float64").ravel()
        return np.asarray(stored * axis.scales[0] + axis.offsets[0])


def _axis(path: str, dimension: Dimension) -> tuple[float, float]:
    """Return the coordinate of the first cell's outer edge, and the step to the next cell."""
    values = _coordinates(path, dimension)
    if wraps_round(values, _unit(dimension)):
        values = unwrap_longitudes(values)
    if len(values) > 1:
        regular, step = np.linspace(values[0], values[-1], len(values), retstep=True)
        if np.abs(values - regular).max() < _UNEVENNESS * abs(step):
            return float(values[0] - step / 2), float(step)
    raise UnusableScene(
        f"has no evenly spaced coordinates for {dimension['name']}.\n"
        "Put it on a regular grid, as `cdo remapbil` does, or exclude it."
    )


def _as_vrt(
    plain: DatasetReader,
    path: str,
    array: dict[str, Any],
    x: int,
    y: int,
    bands: tuple[int, ...] | None,
) -> str:
    """Write a north-up VRT of the variable, with the metadata of its plain dataset."""
    dimensions, sizes = array["dimensions"], [found["size"] for found in array["dimensions"]]
    (west, across), (north, down) = (_axis(path, dimensions[position]) for position in (x, y))
    slices = {x: ":" if across > 0 else "::-1", y: ":" if down < 0 else "::-1"}
    if across < 0:
        west, across = west + across * sizes[x], -across
    if down > 0:
        north, down = north + down * sizes[y], -down
    root = Element("VRTDataset", rasterXSize=str(sizes[x]), rasterYSize=str(sizes[y]))
    SubElement(root, "GeoTransform").text = f"{west!r}, {across!r}, 0, {north!r}, 0, {down!r}"
    metres = metres_per(_unit(dimensions[x])) or 1
    if plain.crs:
        SubElement(root, "SRS").text = with_false_origin(plain.crs.to_wkt(), plain.tags(), metres)
    _add_tags(root, plain.tags() | ({UNIT_TAG: repr(metres)} if metres != 1 else {}))

    others = [1 if position in slices else size for position, size in enumerate(sizes)]
    data_type = typename_fwd[dtype_rev[plain.dtypes[0]]]
    facts = {"Scale": plain.scales[0], "Offset": plain.offsets[0], "NoDataValue": plain.nodata}
    facts["UnitType"] = array.get("unit")
    for number in range(1, math.prod(others) + 1):
        band = SubElement(root, "VRTRasterBand", dataType=data_type, band=str(number))
        for tag, value in facts.items():
            if value is not None:
                SubElement(band, tag).text = str(value)
        if number == 1:
            _add_tags(band, plain.tags(1))
        if bands is None or number in bands:  # Each source costs GDAL an opening of the file.
            index = np.unravel_index(number - 1, others)
            view = ",".join(
                slices.get(position, str(place)) for position, place in enumerate(index)
            )
            source = path, array["full_name"], f"[{view}]"
            _add_source(band, *source, transpose=x < y)
            if valid_limits(array):
                mask = SubElement(SubElement(band, "MaskBand"), "VRTRasterBand", dataType="Byte")
                steps = _add_source(mask, *source, transpose=x < y)
                SubElement(SubElement(steps, "Step"), "GetMask")
    return tostring(root, encoding="unicode")


def _add_tags(parent: Element, tags: dict[str, str]) -> None:
    metadata = SubElement(parent, "Metadata")
    for key, value in tags.items():
        SubElement(metadata, "MDI", key=key).text = value


def _add_source(band: Element, path: str, name: str, view: str, *, transpose: bool) -> Element:
    """Add one slice of the variable to a band. Return the element that holds the source's steps."""
    derived = SubElement(SubElement(band, "ArraySource"), "DerivedArray")
    source = SubElement(derived, "SingleSourceArray")
    SubElement(source, "SourceFilename").text = path
    SubElement(source, "SourceArray").text = name
    SubElement(SubElement(derived, "Step"), "View", expr=view)
    if transpose:
        SubElement(SubElement(derived, "Step"), "Transpose", newOrder="1,0")
    return derived
