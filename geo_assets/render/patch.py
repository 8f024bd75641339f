"""One scene's part of one tile, resampled."""

import math
from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np

from geo_assets.keys import Resampling
from geo_assets.render.pixels import Bytes, Floats, Mask, Pixels
from geo_assets.render.placement import Placement, Window
from geo_assets.render.warp import Shift

Read = Callable[[Window], Pixels]

_STRIP_PIXELS = 2_000_000
_TINY = np.float32(1e-6)


class Patch:
    """Reads nothing until asked, so a hidden scene costs nothing."""

    def __init__(self, placement: Placement, scene: Window, read: Read) -> None:
        self._placement, self._read = placement, read
        self._inside = placement.window & scene

    def solid(self, resampling: Resampling) -> Bytes | None:
        """The tile's values, if this scene alone gives all of them."""
        placement = self._placement
        if self._inside != placement.window or placement.factors != (1, 1):
            return None
        if not placement.whole or self._pixels.alpha is not None:
            return None
        return placement.warp(self._pixels.values, resampling)

    def coverage(self, shift: Shift) -> Floats:
        """The source's alpha, 0 to 1, with a hard edge where the scene or its data ends."""
        return self._placement.warp(self._planes[1], "nearest", shift)[..., 0]

    def sample(self, resampling: Resampling, shift: Shift) -> tuple[Floats, Floats, Floats]:
        """Colour, interpolated alpha, and the share of each kernel that fell on valid pixels."""
        warp = self._placement.warp
        weighted, alpha, valid = self._planes
        # Cubic's negative lobes would make nonsense of weights, so it is applied afterwards.
        kernel: Resampling = "bilinear" if resampling == "cubic" else resampling
        weight = warp(valid, kernel, shift)[..., 0]
        opacity = weight if alpha is valid else warp(alpha, kernel, shift)[..., 0]
        colour = warp(weighted, kernel, shift) / np.maximum(opacity, _TINY)[..., None]
        if resampling == "cubic":
            colour = np.where(self._interior()[..., None], warp(weighted, "cubic", shift), colour)
        share = opacity / np.maximum(weight, _TINY)
        return np.asarray(colour, np.float32), np.asarray(share, np.float32), weight

    def _interior(self) -> Mask:
        """Where a cubic kernel meets only opaque pixels."""
        reach = 2 * math.ceil(max(self._placement.reduction, 1)) + 1
        opaque = (self._planes[1] > 0.9999).astype(np.float32)
        core = np.atleast_3d(cv2.erode(opaque, np.ones((reach, reach), np.uint8)))
        return self._placement.warp(core, "bilinear")[..., 0] > 0.9999

    @cached_property
    def _pixels(self) -> Pixels:
        return self._read(self._inside)

    @cached_property
    def _planes(self) -> tuple[Floats, Floats, Floats]:
        """Over the whole window: colour times alpha, alpha, and validity."""
        window, (columns, rows) = self._placement.window, self._placement.factors
        if (columns, rows) == (1, 1):
            return _planes(self._pixels, self._inside, window)
        height = rows * max(_STRIP_PIXELS // (window.shape[1] * rows), 1)
        strips = [
            self._reduced(window & window._replace(top=top, bottom=top + height))
            for top in range(window.top, window.bottom, height)
        ]
        weighted, alpha, valid = (np.vstack(parts) for parts in zip(*strips, strict=True))
        return weighted, alpha, valid

    def _reduced(self, strip: Window) -> list[Floats]:
        columns, rows = self._placement.factors
        size = (strip.shape[1] // columns, strip.shape[0] // rows)
        inside = strip & self._inside
        if not inside:  # Wholly in the padding: take one pixel, only to learn the channels.
            left, top = self._inside[:2]
            channels = self._read(Window(left, top, left + 1, top + 1)).values.shape[2]
            return [np.zeros((size[1], size[0], depth), np.float32) for depth in (channels, 1, 1)]
        return [
            np.atleast_3d(cv2.resize(plane, size, interpolation=cv2.INTER_AREA)).astype(np.float32)
            for plane in _planes(self._read(inside), inside, strip)
        ]


def _planes(pixels: Pixels, inside: Window, window: Window) -> tuple[Floats, Floats, Floats]:
    place = inside.within(window)
    weighted = np.zeros((*window.shape, pixels.values.shape[2]), np.float32)
    valid = np.zeros((*window.shape, 1), np.float32)
    if pixels.alpha is None:
        weighted[place], valid[place] = pixels.values, 1
        return weighted, valid, valid
    alpha = np.zeros_like(valid)
    alpha[place] = pixels.alpha[..., None] / np.float32(255)
    weighted[place], valid[place] = pixels.values * alpha[place], alpha[place] > 0
    return weighted, valid if np.array_equal(alpha, valid) else alpha, valid
