"""Decide the scale, the offset and the unit that turn a band's stored numbers into values."""

import math
import re
from collections.abc import Callable

import numpy as np
from pyproj import CRS

from geo_assets.core.keys import Recipe
from geo_assets.core.styles import AnyStyle, Coloured, Hillshade, Ramp, Rgb, Terrain
from geo_assets.project.references import References, colour_entries
from geo_assets.sources.files import DeclaredBand
from geo_assets.sources.scene_errors import UnusableScene

USUAL_NODATA = (-9999, -32768, -32767, -99999, -999999)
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
    own: DeclaredBand,
    declared: DeclaredBand,
    dtype: str,
    recipe: Recipe,
    references: References,
    crs: Callable[[], str],
) -> tuple[float, float]:
    """Return the scale and the offset of a band. Heights come out in metres.

    The layer's settings come first, then the catalog's declaration, then the file's own. Only one
    of them applies, so a scale that both the file and its catalog state is applied once.

    Args:
        own: What the file says of the band.
        declared: What its catalog says.
        crs: Returns the scene's coordinate system, which may give the unit of its heights.

    Raises:
        UnusableScene: If the scale is 0, or either is not a number.
    """
    scale, offset = own.scale, own.offset
    if declared.scale not in (None, 1) or declared.offset not in (None, 0):
        listed = (
            scale if declared.scale is None else declared.scale,
            offset if declared.offset is None else declared.offset,
        )
        # The style of an expression is for its result, and says nothing about the bands' units.
        is_drawn = not recipe.expression or recipe.expression_ranks
        if not is_drawn or not _expects_stored_numbers(recipe.style, references, dtype, *listed):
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


def style_spans(style: AnyStyle, references: References) -> list[list[float]]:
    """Return each [low, high] range of values that the style spreads its colours over."""
    if isinstance(style, Rgb):
        return style.stretch or []
    if not isinstance(style, Coloured):
        return []
    if "colours" in references:
        stops = [value for value, _ in colour_entries(references["colours"], style.range)]
    else:
        stops = style.range or [value for value, _ in style.stops or ()]
    stops = [value for value in stops if value not in USUAL_NODATA]
    return [[min(stops), max(stops)]] if len(set(stops)) > 1 else []


def _expects_stored_numbers(
    style: AnyStyle, references: References, dtype: str, scale: float | None, offset: float | None
) -> bool:
    """Return whether the style reaches far beyond any value that the scaled band could hold.

    A stretch of [0, 3000] over reflectances would draw the layer black, so it is taken to be in
    the numbers that the file stores.
    """
    if np.dtype(dtype).kind == "f" or not scale or not isinstance(style, Rgb | Ramp):
        return False
    if isinstance(style, Rgb) and not style.stretch:
        return dtype == "uint8"  # With no stretch, bytes are shown as they are.
    limits = [abs(limit) for span in style_spans(style, references) for limit in span]
    stored = np.iinfo(dtype)
    reach = max(abs(end * scale + (offset or 0)) for end in (stored.min, stored.max))
    return max(limits, default=0) > _FAR_BEYOND * reach
