"""From what a file holds to the values that are resampled, and which of them are valid."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geo_assets.core.colours import Colour, Legend
from geo_assets.core.styles import AnyStyle, Classes, Python, Rgb
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.scene_info import Bands

Bytes = NDArray[np.uint8]
Array = NDArray[Any]

_HUGE = 1e30
"""A float beyond this is someone's nodata, however it was rounded or left undeclared."""


class Raw(NamedTuple):
    """A window as it is stored."""

    values: Array
    """(row, column, channel)."""
    limits: list[Bytes]
    """Alpha, from its band and from the mask."""
    palette: Mapping[Any, Colour] | None


def interpret(
    raw: Raw, bands: Bands, style: AnyStyle, legend: Legend | None = None
) -> tuple[Array, Bytes | None]:
    """Values, and alpha with 0 for invalid, or None if all are opaque. Raises Unusable.

    The values are RGBA for classes, bytes for colours that are not stretched, and otherwise floats.
    """
    values, limits = raw.values, [*raw.limits, *_validity(raw.values, bands, style)]
    if isinstance(style, Classes) and values.shape[2] == 3:  # A colour sheet among paletted ones.
        values = np.dstack([values, np.full(values.shape[:2], 255, np.uint8)])
    elif isinstance(style, Classes) or raw.palette:
        if raw.palette:  # In a picture, as in GDAL, a value past the palette's end is transparent.
            legend = Legend(raw.palette, legend.other if legend else (0, 0, 0, 0))
        assert legend is not None
        values = _coloured(values[..., 0], legend, limits)
        limits.append(values[..., 3])
    alpha = np.minimum.reduce(limits) if limits else None
    if alpha is not None and alpha.min() == 255:
        alpha = None
    if isinstance(style, Classes):  # A class is there or not; its colour may be translucent.
        return values, None if alpha is None else (alpha > 0) * np.uint8(255)
    values = np.ascontiguousarray(values[..., :3]) if raw.palette else values
    if isinstance(style, Rgb) and not style.stretch:
        return values, alpha
    if alpha is not None and values.dtype.kind == "f":
        values[alpha == 0] = 0  # A weight of 0 does not silence a NaN.
    values = values.astype(np.float32, copy=False)
    if not raw.palette and (set(bands.scales), set(bands.offsets)) != ({1}, {0}):
        values = values * np.array(bands.scales, np.float32) + np.array(bands.offsets, np.float32)
    return values, alpha


def _validity(values: Array, bands: Bands, style: AnyStyle) -> list[Bytes]:
    """A colour is nodata only if all its bands are. A formula is spoilt by any."""
    channels, valid = [values[..., at] for at in range(values.shape[2])], []
    if bands.nodata:
        with np.errstate(over="ignore"):
            differs = [one != value for one, value in zip(channels, bands.nodata, strict=True)]
        valid.append(
            (np.logical_and if isinstance(style, Python) else np.logical_or).reduce(differs)
        )
    if values.dtype.kind == "f" and not -_HUGE < values.min() <= values.max() < _HUGE:
        valid.append(np.logical_and.reduce([np.abs(one) < _HUGE for one in channels]))
    return [mask * np.uint8(255) for mask in valid]


def _coloured(values: Array, legend: Legend, limits: list[Bytes]) -> Bytes:
    listed = np.array(sorted(legend.colours))
    table = np.array([*map(legend.colours.get, listed), legend.other or (0, 0, 0, 0)], np.uint8)

    def rows_of(wanted: Array) -> Array:
        rows = np.searchsorted(listed, wanted).clip(max=len(listed) - 1)
        return np.where(listed[rows] == wanted, rows, len(listed)).astype(np.int32)

    few = values.dtype in (np.uint8, np.uint16)
    rows = rows_of(np.arange(np.iinfo(values.dtype).max + 1))[values] if few else rows_of(values)
    strays = np.logical_and.reduce([rows == len(listed), *limits])
    if legend.other is None and strays.any():
        raise UnusableScene(
            f"holds the value {values[strays][0]}, for which there is no colour.\n"
            'Add it to the style\'s table, or give the style other = "transparent" or a colour.'
        )
    return np.asarray(table.take(rows, axis=0))
