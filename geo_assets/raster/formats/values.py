"""Turn the numbers that a file stores into the values that are resampled, and mark invalid ones."""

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
"""A float beyond this magnitude is nodata, even if it was rounded or not declared."""


class Raw(NamedTuple):
    """A window of a scene, as it is stored."""

    values: Array
    """The stored numbers, of the shape (row, column, channel)."""
    limits: list[Bytes]
    """The alpha band and the mask band, where they exist. The lowest of them applies."""
    palette: Mapping[Any, Colour] | None


def interpret(
    raw: Raw, bands: Bands, style: AnyStyle, legend: Legend | None = None
) -> tuple[Array, Bytes | None]:
    """Return the values and the alpha of a window. Alpha is None if every pixel is opaque.

    The values are RGBA for classes, bytes for colours that are not stretched, and otherwise floats.
    An invalid pixel has an alpha of 0. Raises UnusableScene for a class that has no colour.
    """
    values, limits = raw.values, [*raw.limits, *_validity(raw.values, bands, style)]
    if isinstance(style, Classes) and values.shape[2] == 3:  # The scene has no palette.
        values = np.dstack([values, np.full(values.shape[:2], 255, np.uint8)])
    elif isinstance(style, Classes) or raw.palette:
        if raw.palette:  # As in GDAL, a value beyond the palette's end is transparent.
            legend = Legend(raw.palette, legend.other if legend else (0, 0, 0, 0))
        assert legend is not None
        values = _coloured(values[..., 0], legend, limits)
        limits.append(values[..., 3])
    alpha = np.minimum.reduce(limits) if limits else None
    if alpha is not None and alpha.min() == 255:
        alpha = None
    if isinstance(style, Classes):  # Validity is binary, though a colour may be translucent.
        return values, None if alpha is None else (alpha > 0) * np.uint8(255)
    values = np.ascontiguousarray(values[..., :3]) if raw.palette else values
    if isinstance(style, Rgb) and not style.stretch:
        return values, alpha
    if alpha is not None and values.dtype.kind == "f":
        values[alpha == 0] = 0  # A NaN would survive multiplication by a weight of 0.
    values = values.astype(np.float32, copy=False)
    if not raw.palette and (set(bands.scales), set(bands.offsets)) != ({1}, {0}):
        values = values * np.array(bands.scales, np.float32) + np.array(bands.offsets, np.float32)
    return values, alpha


def _validity(values: Array, bands: Bands, style: AnyStyle) -> list[Bytes]:
    """Return masks of the pixels that are not nodata.

    A colour is nodata only if all its bands are. For a `python` style, one such band is enough.
    """
    channels, valid = [values[..., index] for index in range(values.shape[2])], []
    if bands.nodata:
        with np.errstate(over="ignore"):
            differs = [
                channel != value for channel, value in zip(channels, bands.nodata, strict=True)
            ]
        valid.append(
            (np.logical_and if isinstance(style, Python) else np.logical_or).reduce(differs)
        )
    if values.dtype.kind == "f" and not -_HUGE < values.min() <= values.max() < _HUGE:
        valid.append(np.logical_and.reduce([np.abs(channel) < _HUGE for channel in channels]))
    return [mask * np.uint8(255) for mask in valid]


def _coloured(values: Array, legend: Legend, limits: list[Bytes]) -> Bytes:
    """Look up each value's RGBA colour in the legend."""
    listed = np.array(sorted(legend.colours))
    table = np.array([*map(legend.colours.get, listed), legend.other or (0, 0, 0, 0)], np.uint8)

    def rows_of(wanted: Array) -> Array:
        rows = np.searchsorted(listed, wanted).clip(max=len(listed) - 1)
        return np.where(listed[rows] == wanted, rows, len(listed)).astype(np.int32)

    is_small_type = values.dtype in (np.uint8, np.uint16)
    rows = (
        rows_of(np.arange(np.iinfo(values.dtype).max + 1))[values]
        if is_small_type
        else rows_of(values)
    )
    unlisted = np.logical_and.reduce([rows == len(listed), *limits])
    if legend.other is None and unlisted.any():
        raise UnusableScene(
            f"holds the value {values[unlisted][0]}, for which there is no colour.\n"
            'Add it to the style\'s table, or give the style other = "transparent" or a colour.'
        )
    return np.asarray(table.take(rows, axis=0))
