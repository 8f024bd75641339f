"""Turn the numbers that a file stores into the values that are resampled, and mark invalid ones."""

from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from geo_assets.core.colours import Colour, Legend
from geo_assets.core.expressions import parse_expression
from geo_assets.core.styles import AnyStyle, Classes, Python, Rgb
from geo_assets.raster.formats.arithmetic import evaluate
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.scene_info import Balance, Bands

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
    masked: NDArray[np.bool_] | None = None
    """The pixels that the layer's `mask` leaves out, if it has one."""

    def crop(self, rows: slice, columns: slice) -> "Raw":
        limits = [limit[rows, columns] for limit in self.limits]
        masked = None if self.masked is None else self.masked[rows, columns]
        return Raw(self.values[rows, columns], limits, self.palette, masked)


def interpret(
    raw: Raw, bands: Bands, style: AnyStyle, legend: Legend | None = None
) -> tuple[Array, Bytes | None]:
    """Return the values and the alpha of a window. Alpha is None if every pixel is opaque.

    The values are RGBA for classes, bytes for colours that are not stretched, and otherwise floats.
    An invalid pixel has an alpha of 0. Raises UnusableScene for a class that has no colour.
    """
    values, limits = raw.values, limits_of(raw, bands, style)
    if bands.expression:
        values = _computed(_scaled(values, bands), bands)
        limits.append(~np.isnan(values[..., -1]) * np.uint8(255))
    if isinstance(style, Classes) and values.shape[2] == 3:  # The scene has no palette.
        values = np.dstack([values, np.full(values.shape[:2], 255, np.uint8)])
    elif isinstance(style, Classes) or raw.palette:
        if raw.palette:  # As in GDAL, a value beyond the palette's end is transparent.
            legend = Legend(raw.palette, legend.other if legend else (0, 0, 0, 0))
        assert legend is not None
        values = _coloured(values[..., 0], legend, limits)
        limits.append(values[..., 3])
    alpha = reduce(np.minimum, limits) if limits else None
    if alpha is not None and alpha.min() == 255:
        alpha = None
    if isinstance(style, Classes):  # Validity is binary, though a colour may be translucent.
        return values, None if alpha is None else (alpha > 0) * np.uint8(255)
    values = _interleaved(values[..., :3] if raw.palette else values)
    if isinstance(style, Rgb) and not style.stretch and not bands.expression:
        return values, alpha
    if alpha is not None and values.dtype.kind == "f":
        # A NaN would survive multiplication by a weight of 0.
        values = np.where(alpha[..., None] > 0, values, 0)
    is_final = raw.palette or bands.expression
    return values.astype(np.float32, copy=False) if is_final else _scaled(values, bands), alpha


def limits_of(raw: Raw, bands: Bands, style: AnyStyle) -> list[Bytes]:
    """Return the planes that limit a window's alpha: its own, its nodata and the layer's mask."""
    masked = [] if raw.masked is None else [~raw.masked * np.uint8(255)]
    return [*raw.limits, *_validity(raw.values, bands, style), *masked]


def balanced(values: Array, balance: Balance) -> Array:
    """Apply a gain and an offset to each channel. Bytes stay bytes."""
    gain, offset = (np.array(numbers, np.float32) for numbers in (balance.gain, balance.offset))
    if values.dtype != np.uint8:
        return np.asarray(values * gain + offset)
    table = np.rint(np.arange(256)[:, None] * gain + offset).clip(0, 255).astype(np.uint8)
    return np.atleast_3d(cv2.LUT(values, table[None]))


def _interleaved(values: Array) -> Array:
    """Return the values with each pixel's channels side by side in memory, as OpenCV needs."""
    if values.strides[1] == values.itemsize * values.shape[2]:
        return values
    if values.dtype not in (np.uint8, np.uint16, np.int16, np.float32):
        return np.ascontiguousarray(values)
    return np.atleast_3d(cv2.merge([values[..., index] for index in range(values.shape[2])]))


def _scaled(stored: Array, bands: Bands) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        values = stored.astype(np.float32, copy=False)
        if (set(bands.scales), set(bands.offsets)) == ({1}, {0}):
            return values
        # NumPy is several times faster with scalars.
        scales, offsets = (
            np.array(numbers[0] if len(set(numbers)) == 1 else numbers, np.float32)
            for numbers in (bands.scales, bands.offsets)
        )
        return np.asarray(values * scales + offsets)


def _computed(values: Array, bands: Bands) -> Array:
    """Replace the expression's operands, which are the last channels, by its result."""
    expression = parse_expression(bands.expression or "")
    drawn = values.shape[2] - len(expression.names)
    operands = {name: values[..., index] for index, name in enumerate(expression.names, drawn)}
    return np.dstack([values[..., :drawn], evaluate(expression, operands)])


def _validity(values: Array, bands: Bands, style: AnyStyle) -> list[Bytes]:
    """Return masks of the pixels that are not nodata.

    A colour is nodata only if all its bands are. In arithmetic, one such band is enough.
    """
    channels, valid = [values[..., index] for index in range(values.shape[2])], []
    if bands.nodata:
        with np.errstate(over="ignore"):
            differs = [
                channel != value for channel, value in zip(channels, bands.nodata, strict=True)
            ]
        needs_all = isinstance(style, Python) or bands.expression
        valid.append(reduce(np.logical_and if needs_all else np.logical_or, differs))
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
