"""How a band's stored numbers become values: its scale, its offset and its unit."""

import math
import re
from collections.abc import Callable

import numpy as np
from pyproj import CRS

from geo_assets.core.keys import Recipe
from geo_assets.core.styles import AnyStyle, Hillshade, Ramp, Rgb, Terrain
from geo_assets.sources.files import DeclaredBand
from geo_assets.sources.scene_errors import UnusableScene

_METRES_PER_UNIT = {
    r"(us|survey).*\b(ft|foot|feet)\b.*|(ft|foot|feet)\W?(us|survey)\b.*": 1200 / 3937,
    r".*\b(ft|foot|feet)\b.*": 0.3048,
    r"m|met(re|er)s?": 1,
    r"dm|decimet(re|er)s?": 0.1,
    r"cm|centimet(re|er)s?": 0.01,
    r"mm|millimet(re|er)s?": 0.001,
    r"km|kilomet(re|er)s?": 1000,
}
_FAR_BEYOND = 4
"""A style's limit is in stored numbers if it is this many times the largest possible value."""


def scale_and_offset(
    own: DeclaredBand, declared: DeclaredBand, dtype: str, recipe: Recipe, crs: Callable[[], str]
) -> tuple[float, float]:
    """Return the scale and the offset of a band. Heights come out in metres.

    The layer's settings come first, then the catalog's declaration, then the file's own. Only one
    of them applies, so a scale that both the file and its catalog state is applied once.

    Args:
        own: What the file says of the band.
        declared: What its catalog says.
        crs: Returns the scene's coordinate system, which may give the unit of its heights.

    Raises:
        Unusable: If the scale is 0, or either is not a number.
    """
    scale, offset = own.scale, own.offset
    if declared.scale not in (None, 1) or declared.offset not in (None, 0):
        listed = scale if declared.scale is None else declared.scale, declared.offset or 0
        if not _expects_stored_numbers(recipe.style, dtype, *listed):
            scale, offset = listed
    scale = scale if recipe.scale is None else recipe.scale
    offset = offset if recipe.offset is None else recipe.offset
    if not scale or offset is None or not math.isfinite(scale + offset):
        raise UnusableScene(
            "has a scale of 0, or one that is no number.\n"
            "Correct it with `gdal_edit`, or set scale and offset for the layer."
        )
    metres = 1.0
    if isinstance(recipe.style, Terrain | Hillshade):
        metres = metres_per(declared.unit) or metres_per(own.unit) or _vertical_unit(crs())
    return metres * scale, metres * offset


def metres_per(unit: str | None) -> float | None:
    """Return the length of a unit, or None if it is not a known unit of length."""
    text = (unit or "").replace("_", " ").strip().lower()
    return next((size for name, size in _METRES_PER_UNIT.items() if re.fullmatch(name, text)), None)


def _vertical_unit(crs: str) -> float:
    """Return the metres of height in one unit of the CRS's third axis. A depth is negative."""
    for axis in CRS(crs).axis_info[2:]:
        return axis.unit_conversion_factor * (-1 if axis.direction == "down" else 1)
    return 1.0


def _expects_stored_numbers(
    style: AnyStyle, dtype: str, scale: float | None, offset: float
) -> bool:
    """Return whether the style reaches far beyond any value that the scaled band could hold.

    A stretch of [0, 3000] over reflectances would draw the layer black, so it is taken to be in
    the numbers that the file stores.
    """
    if np.dtype(dtype).kind == "f" or not scale:
        return False
    if isinstance(style, Rgb):
        limits = [limit for span in style.stretch or () for limit in span]
        if not limits:
            return dtype == "uint8"  # With no stretch, bytes are shown as they are.
    elif isinstance(style, Ramp):
        limits = style.range or [value for value, _ in style.stops or ()]
    else:
        return False
    stored = np.iinfo(dtype)
    reach = max(abs(end * scale + offset) for end in (stored.min, stored.max))
    return max(map(abs, limits), default=0) > _FAR_BEYOND * reach
