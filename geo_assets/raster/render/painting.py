"""Apply a style, which turns each pixel's values into a colour."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from geo_assets.core.colours import parse_colour
from geo_assets.core.errors import BuildError
from geo_assets.core.styles import (
    AnyStyle,
    Classes,
    Coloured,
    Hillshade,
    Python,
    Ramp,
    RampName,
    Rgb,
    Terrain,
)
from geo_assets.project.references import Reference, References, colour_entries
from geo_assets.raster.render.functions import apply_function
from geo_assets.raster.render.pixels import Bytes, Floats, Image, Pixels, as_bytes, repeat_channels
from geo_assets.raster.render.ramps import ColourRamp, Stops, named_stops
from geo_assets.raster.render.relief import shade

_TERRAIN = {"mapbox": (10_000, 10), "terrarium": (32_768, 256)}
"""For each encoding, the metres that are added to a height and the number of steps in a metre."""


@dataclass(frozen=True)
class Painter:
    """Applies one style, with the colour file or the function that it names."""

    style: AnyStyle
    colours: Reference | None = None
    function: Reference | None = None

    @classmethod
    def of(cls, style: AnyStyle, references: References) -> "Painter":
        return cls(style, references.get("colours"), references.get("function"))

    def paint(self, pixels: Pixels) -> Pixels:
        """Return the pixels as grey or RGB bytes, with alpha."""
        values, alpha = pixels.values, pixels.alpha
        match style := self.style:
            case Rgb():
                return Pixels(_stretched(values, style), alpha)
            case Classes():
                return _with_alpha(values, None)
            case Terrain():  # A client cannot use a translucent height.
                return Pixels(_encoded(values[..., 0], style), _hardened(alpha))
            case Ramp():
                return _with_alpha(self._ramp(values[..., 0]), alpha)
            case Hillshade():
                return self._shaded(pixels, style)
            case Python():
                return self._computed(pixels, style)

    def _shaded(self, pixels: Pixels, style: Hillshade) -> Pixels:
        light = shade(pixels.values, style)[..., None]
        if not style.has_values:
            return Pixels(as_bytes(1 + 254 * light), pixels.alpha)
        colours = self._ramp(pixels.values[..., 2])
        level = math.sin(math.radians(style.altitude))  # Flat ground keeps the ramp's colour.
        colours[..., :3] = as_bytes(
            colours[..., :3] * repeat_channels(1 + light - level, colours[..., :3])
        )
        return _with_alpha(colours, pixels.alpha)

    def _computed(self, pixels: Pixels, style: Python) -> Pixels:
        assert self.function is not None
        result, valid = apply_function(self.function, style.function, pixels)
        alpha = (valid * (255 if pixels.alpha is None else pixels.alpha)).astype(np.uint8)
        if result.shape[2] == 3:
            return Pixels.of(as_bytes(result), alpha)
        if result.shape[2] == 1 and not style.has_values:
            raise BuildError(
                f"{style.function} returned values, and the style has no colours for them.\n"
                "Give it a range, stops or a file."
            )
        colours = as_bytes(result) if result.shape[2] == 4 else self._ramp(result[..., 0])
        return _with_alpha(colours, alpha)

    @cached_property
    def _ramp(self) -> ColourRamp:
        return ColourRamp(self.stops)

    @property
    def stops(self) -> Stops:
        """The values and colours of the style's ramp, which it must have."""
        style = self.style
        assert isinstance(style, Coloured)
        if self.colours:
            return colour_entries(self.colours, style.range)
        if style.stops:
            return [(value, parse_colour(colour)) for value, colour in style.stops]
        usual: RampName = "elevation" if isinstance(style, Hillshade) else "viridis"
        return named_stops(style.ramp or usual, *style.range or ())


def _stretched(values: Image, style: Rgb) -> Bytes:
    if not style.stretch and style.gamma == 1:
        return values
    low, high = np.array(style.stretch or [[0, 255]], np.float32).T
    if len(low) == 1:  # NumPy is several times faster with scalars.
        low, high = low[0], high[0]
    levels = ((values - low) * (1 / (high - low))).clip(0, 1)
    if style.gamma != 1:
        levels = np.atleast_3d(cv2.pow(levels, 1 / style.gamma))
    return np.atleast_3d(cv2.convertScaleAbs(levels, alpha=255))


def _encoded(heights: Floats, style: Terrain) -> Bytes:
    """Encode heights as RGB. An invalid pixel has height 0, so it reads as sea level."""
    base, steps = _TERRAIN[style.encoding]
    counts = np.rint((heights.astype(np.float64) + base) * steps).clip(0, 2**24 - 1)
    return np.ascontiguousarray(counts.astype(">u4")[..., None].view(np.uint8)[..., 1:])


def decoded_height(colour: Sequence[int], style: Terrain) -> float:
    """Return the height that a terrain tile's pixel encodes."""
    base, steps = _TERRAIN[style.encoding]
    return int.from_bytes(bytes(colour[:3])) / steps - base


def _hardened(alpha: Bytes | None) -> Bytes | None:
    """Make every valid pixel fully opaque."""
    return None if alpha is None or alpha.all() else (alpha > 0) * np.uint8(255)


def _with_alpha(rgba: Bytes, alpha: Bytes | None) -> Pixels:
    own = rgba[..., 3]
    combined = own.copy() if alpha is None else as_bytes(own * (alpha / np.float32(255)))
    return Pixels.of(np.asarray(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)), combined)
