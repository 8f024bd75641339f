"""Choose the style, its range, the nodata value and the resampling."""

import colorsys
import math
import re
from collections.abc import Callable
from pathlib import PurePath

import numpy as np

from geo_assets.core.colours import colour_text
from geo_assets.core.styles import AnyStyle, Classes, Hillshade, Python, Ramp, Rgb, lacks_range
from geo_assets.project import ResolvedLayer
from geo_assets.project.model import Choice
from geo_assets.raster.formats.scaling import USUAL_NODATA
from geo_assets.raster.formats.values import Array
from geo_assets.raster.proposal.samples import Sample

Trial = Callable[[ResolvedLayer, Array], Array]
"""Applies a layer's `python` style to (pixel, channel) values, and returns the valid results."""

_HEIGHTS = re.compile(
    r"(?<![a-z])(dems?|d[ts]m|d[gho]m|mn[ts]|lidar|elev[a-z]*|heights?|altitude|srtm[a-z]*|terrain"
    r"|bathy[a-z]*|gebco|etopo)(?![a-z])",
    re.IGNORECASE,
)
_LENGTHS = re.compile(r"m|met(re|er)s?|ft|feet|(us survey )?foot", re.IGNORECASE)
_MOST_CLASSES = 48
_TAIL = 2
"""The percentage of pixels that a stretch clips at each end, so that the rest have contrast."""


def propose_nodata(layer: ResolvedLayer, samples: list[Sample]) -> list[Choice]:
    """Choose a nodata value if the scenes hold a customary one without declaring it."""
    lows = {float(sample.values.min(initial=0)) for sample in samples}
    declared = {value for sample in samples for value in sample.bands.nodata or ()}
    found = [value for value in USUAL_NODATA if value in lows and declared <= {value}]
    if layer.settings.nodata is not None or not found:
        return []
    return [Choice("nodata", found[0], "the scenes hold it, and do not declare it")]


def propose_style(layer: ResolvedLayer, samples: list[Sample], trial: Trial) -> list[Choice]:
    """Choose a style and its resampling, or complete the style that the layer has."""
    channels, given = max(sample.values.shape[1] for sample in samples), layer.settings.style
    values = np.vstack([np.broadcast_to(s.values, (len(s.values), channels)) for s in samples])
    if given is not None:
        values = (
            trial(layer, values) if isinstance(given, Python) and lacks_range(given) else values
        )
        return _completed(given, samples, values)
    style, reason = _suited(layer, samples, values)
    choices = [Choice("style", style, reason)]
    if not layer.settings.resampling:
        usual = {
            Classes: ("nearest", "classes cannot be blended"),
            Hillshade: ("cubic", "slopes stay smooth when enlarged"),
        }.get(type(style), ("bilinear", "or nearest, or cubic"))
        choices.append(Choice("resampling", *usual))
    return choices


def _suited(layer: ResolvedLayer, samples: list[Sample], values: Array) -> tuple[AnyStyle, str]:
    """Return the style that suits the samples, and the reason."""
    first, resampling = samples[0], layer.settings.resampling
    eight_bit, may_be_classes = first.bands.depth == "8-bit", resampling in (None, "nearest")
    if not values.size and values.shape[1] == 1 and not eight_bit:
        return Ramp(range=_span(values, 0)), "a guess, for no valid pixel was found"
    if any(sample.has_palette for sample in samples):
        return _for_palettes(samples, may_be_classes)
    if values.shape[1] == 1:
        words = f"{PurePath(layer.source).name} {first.words}"
        heights = _HEIGHTS.search(words) or _LENGTHS.fullmatch(first.unit)
        if first.bands.expression:
            return Ramp(ramp="viridis", range=_span(values, _TAIL)), _percentiles()
        if heights and not eight_bit and resampling != "nearest":
            shaded = Hillshade(ramp="elevation", range=_span(values, 0))
            return shaded, 'taken for heights; kind = "terrain" would encode them'
        if may_be_classes and not heights and _look_like_classes(samples, values):
            return _classes(values), "taken for classes, for it has few values"
        if np.dtype(first.bands.dtype).kind != "u" or first.bands.depth == "real":
            return Ramp(ramp="viridis", range=_span(values, _TAIL)), _percentiles()
    if eight_bit:
        return Rgb(), "8-bit, and shown as it is"
    collar = "; nodata = 0 would hide the black" * bool(
        (~values.any(axis=1)).sum() > len(values) / 20
    )
    return Rgb(stretch=[_stretch(values)]), f"for all scenes, {_percentiles()}{collar}"


def _for_palettes(samples: list[Sample], may_be_classes: bool) -> tuple[AnyStyle, str]:
    is_short = any(sample.has_short_palette for sample in samples)
    strays = "; a value past its end is transparent" if is_short else ""
    if not all(sample.has_palette for sample in samples):
        return Rgb(), f"some scenes have a palette, which is expanded{strays}"
    classes = Classes(other="transparent" if is_short else None)
    return classes if may_be_classes else Rgb(), f"the colours of the scenes' own palette{strays}"


def _completed(style: AnyStyle, samples: list[Sample], values: Array) -> list[Choice]:
    """Add the stretch, range or table that the user's style lacks."""
    first, reason = samples[0], _percentiles()
    if isinstance(style, Rgb) and not style.stretch and first.bands.depth != "8-bit":
        if first.has_palette:
            return []
        update: dict[str, object] = {"stretch": [_stretch(values)]}
    elif isinstance(style, Hillshade) and lacks_range(style):
        update, reason = {"range": _span(values, 0)}, "the lowest and the highest of a sample"
    elif lacks_range(style) and values.shape[1] == 1:
        update = {"range": _span(values, _TAIL)}
    elif isinstance(style, Classes) and not (style.table or style.file):
        if (
            values.shape[1] > 1
            or any(s.has_palette for s in samples)
            or not _are_few_and_whole(values)
        ):
            return []
        found = _classes(values)
        update, reason = {"table": found.table, "other": style.other or found.other}, "as sampled"
    else:
        return []
    return [Choice("style", style.model_copy(update=update), reason)]


def _percentiles() -> str:
    return f"from {_TAIL}% to {100 - _TAIL}% of the values"


def _stretch(values: Array) -> list[float]:
    """Return one stretch for all bands, which keeps their balance. A black collar is ignored."""
    brightness = np.abs(values).max(axis=1)
    lit = brightness[brightness > 0]
    black = np.percentile(lit, 100 - _TAIL) / 100 if lit.size else 0
    return _span(values[brightness > black], _TAIL)


def _span(values: Array, tail: float) -> list[float]:
    """Return the range between two percentiles, rounded outwards to about 1% of its width."""
    if not values.size:
        return [0.0, 1.0]
    low, high = np.percentile(values, [tail, 100 - tail]).tolist()
    if low == high:
        low, high = float(values.min()), float(values.max())
    if low == high:
        low, high = sorted([0.0, 2 * low or 1.0])
    digits = 2 - math.floor(math.log10(high - low) + 0.5)
    step = 10.0**-digits
    return [
        round(math.floor(low / step) * step, digits),
        round(math.ceil(high / step) * step, digits),
    ]


def _are_few_and_whole(values: Array) -> bool:
    found = np.unique(values)
    return 0 < len(found) <= _MOST_CLASSES and bool((found % 1 == 0).all())


def _look_like_classes(samples: list[Sample], values: Array) -> bool:
    """Return whether the values form patches. The few values of a dark image are noisy."""
    bands = samples[0].bands
    if bands.depth == "real" or not _are_few_and_whole(values):
        return False
    varied = max(len(np.unique(sample.values)) for sample in samples) >= 3
    varied |= np.unique(values).tolist() in ([0, 1], [1, 2], [1])  # These are masks.
    patchy = np.count_nonzero(np.diff(values[:, 0])) < len(values) / 2
    return bool(varied and patchy and values.max() <= (100 if bands.depth == "8-bit" else 999))


def _classes(values: Array) -> Classes:
    """Give each class a colour. Hues advance by the golden angle, so adjacent classes differ."""
    table = {}
    for number, value in enumerate(np.unique(values).tolist()):
        shade = colorsys.hsv_to_rgb((0.58 + number * 0.382) % 1, 0.6, (0.85, 0.65)[number // 5 % 2])
        red, green, blue = (round(255 * channel) for channel in shade)
        table[str(int(value))] = colour_text((red, green, blue, 255))
    return Classes(table=table, other="#808080")
