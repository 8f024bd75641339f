"""Measure how long a grid's unit is on the ground."""

import numpy as np
from pyproj import Geod

from geo_assets.core.geometry.lonlat import (
    LONLAT,
    Coordinates,
    is_geographic,
    metres_per_unit,
    transformer,
)

_EARTH = Geod(ellps="WGS84")
_METRES_PER_DEGREE = 111_700
_MOST_STRETCH = 50
"""Near a pole a unit shrinks to nothing. It is never taken to be more than this much shorter."""


def nominal_scale(crs: str) -> float:
    """Return about how many metres a unit of the CRS has where it is not stretched."""
    return _METRES_PER_DEGREE if is_geographic(crs) else metres_per_unit(crs)


def ground_scales(crs: str, x: Coordinates, y: Coordinates) -> Coordinates:
    """Return the metres in one unit along x and along y at each point, with the shape (2, n)."""
    nominal, to_lonlat = nominal_scale(crs), transformer(crs, LONLAT).transform
    step = 1 / nominal
    here = to_lonlat(x, y)
    # The step along y is towards the equator, because there is no ground beyond a pole.
    beside = to_lonlat(x + step, y), to_lonlat(x, y - np.copysign(step, y))
    scales = np.array([_EARTH.inv(*here, *point)[2] for point in beside]) / step
    return np.asarray(np.fmax(scales, nominal / _MOST_STRETCH))
