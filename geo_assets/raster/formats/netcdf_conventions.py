"""The rules of the CF conventions that GDAL applies only in part."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from pyproj import CRS

UNIT_TAG = "METRES_PER_COORDINATE_UNIT"
"""The tag that gives the unit of a variable's projected coordinates, if that is not the metre."""

_LARGEST_FALSE_ORIGIN = 1e8
"""No projection has a false easting or northing of more than this many metres."""


def wraps_round(coordinates: NDArray[np.float64], unit: str) -> bool:
    """Return whether these are longitudes that jump, such as from 359 to 0 or from 179 to -180."""
    is_longitude = unit.lower().startswith("degree") and len(coordinates) > 2
    return is_longitude and bool((np.abs(np.diff(coordinates)) > 180).any())


def unwrap_longitudes(longitudes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Remove the jump from longitudes, so that the westernmost lies between -180 and 180."""
    unwrapped = np.unwrap(longitudes, period=360)
    return np.asarray(unwrapped - 360 * ((unwrapped.min() + 180) // 360))


def valid_limits(array: Mapping[str, Any]) -> list[float]:
    """Return the limits of a variable's valid values, given what `gdalmdiminfo` says about it.

    There may be none, one or two. Limits that cannot refer to the stored numbers are ignored, as
    GDAL ignores them: a reversed pair, or fractions for a variable of integers.
    """
    attributes = array.get("attributes", {})
    limits = attributes.get("valid_range") or [
        attributes[name] for name in ("valid_min", "valid_max") if name in attributes
    ]
    numbers = (int, float) if array["datatype"].startswith("Float") else int
    if not isinstance(limits, list) or not all(isinstance(limit, numbers) for limit in limits):
        return []
    return limits if limits == sorted(limits) else []


def with_false_origin(crs: str, tags: Mapping[str, str], metres_per_unit: float) -> str:
    """Return the CRS with its false easting and northing converted from the coordinates' unit.

    GDAL takes them for metres. Many files do give them in metres, against the conventions, so
    they are left alone if the converted values would be impossibly large.
    """
    attributes = {key.rpartition("#")[2]: value for key, value in tags.items()}
    definition = CRS(crs).to_json_dict()
    if metres_per_unit == 1 or attributes.keys() & {"crs_wkt", "spatial_ref"}:
        return crs
    origin = [
        parameter
        for parameter in definition.get("conversion", {}).get("parameters", ())
        if parameter["unit"] == "metre" and "false" in parameter["name"].lower()
    ]
    if any(abs(part["value"]) * metres_per_unit > _LARGEST_FALSE_ORIGIN for part in origin):
        return crs
    for parameter in origin:
        parameter["value"] *= metres_per_unit
    return CRS.from_json_dict(definition).to_wkt()


def in_crs_units(transform: Affine, tags: Mapping[str, str], crs: str) -> Affine:
    """Convert a transform from the unit in `UNIT_TAG`, if there is one, to the unit of the CRS."""
    if UNIT_TAG not in tags or not CRS(crs).is_projected:
        return transform
    factor = float(tags[UNIT_TAG]) / CRS(crs).axis_info[0].unit_conversion_factor
    # Files write "ft" for both the international foot and the US survey foot.
    if math.isclose(factor, 1, rel_tol=1e-5):
        return transform
    return Affine(*(factor * coefficient for coefficient in transform[:6]))
