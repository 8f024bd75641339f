"""Resample one scene's part of one tile."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geo_assets.core.keys import Resampling
from geo_assets.raster.render.pixels import (
    Bytes,
    Floats,
    Image,
    Mask,
    Pixels,
    as_bytes,
    filled,
    is_one_colour,
    repeat_channels,
)
from geo_assets.raster.render.placement import Placement
from geo_assets.raster.render.planes import Planes, Source, averaged, planes_of, thinned
from geo_assets.raster.render.warp import Shift, Warp
from geo_assets.raster.render.window import Window

TINY = np.float32(1e-6)
PROBES: tuple[Shift, ...] = ((0, 0), (0.17, 0.11), (-0.17, -0.11))
"""The offsets from a pixel's centre at which coverage is sampled, in tile pixels.

The warps of two scenes may disagree by a fraction of a pixel, which leaves a hairline gap or
overlap at their seam. At most one of the three samples falls in it, so their median ignores it.
"""


class Gaps(NamedTuple):
    """The pixels of a tile to which one scene had nothing to give."""

    absent: Mask
    """Where the scene has no valid data, for any reason."""
    masked: Mask
    """Where the layer's mask leaves the scene out."""


class Patch:
    """One scene's part of one tile. It reads on demand, so a hidden scene costs nothing."""

    def __init__(self, placement: Placement, source: Source, resampling: Resampling) -> None:
        self._placement, self._source, self._resampling = placement, source, resampling
        self._inside = placement.window & source.pixels
        self.scale, self.size = placement.scale, placement.size
        self.crosses_edge = self._inside != placement.window
        """Whether the scene's edge may pass through the tile."""
        self.gaps: Gaps | None = None
        """Where the scene has no data. `free_memory` finds it, if the source records gaps."""

    def opaque_values(self) -> Image | None:
        """Return the tile's values if this scene alone fills the tile, and otherwise None."""
        placement = self._placement
        if self._inside != placement.window or placement.factors != (1, 1):
            return None
        if not placement.whole or self._pixels.alpha is not None:
            return None
        if is_one_colour(values := self._pixels.values):
            return filled(values, placement.size)
        return self.warp(values, self._resampling)

    def cropped(self) -> tuple[tuple[slice, slice], "Patch"]:
        """Return the part of the tile that the scene can reach, and a patch of only that part."""
        warp = self.warp.cropped(*self.opacity.shape[:2])
        patch = copy(self)
        patch.warp = warp
        return warp.part.within(warp.square), patch

    def alpha(self, shift: Shift = (0, 0)) -> Bytes:
        """Return the same as `coverage`, as bytes."""
        if self._placement.factors != (1, 1):
            return as_bytes(255 * self.coverage(shift))
        alpha = self._pixels.alpha
        return self._nearest(np.uint8(255) if alpha is None else alpha, shift)

    def values(self, shift: Shift = (0, 0)) -> Floats:
        """Return the resampled values, to which no invalid pixel has contributed."""
        if shift == (0, 0) and (opaque := self.opaque_values()) is not None:
            return opaque.astype(np.float32, copy=False)
        return self.sample(shift)[0]

    @property
    def like(self) -> Image:
        """An array of the data type that was read."""
        return (
            self._pixels.values[:0, :0].copy()
            if self._placement.factors == (1, 1)
            else self.planes.like
        )

    def coverage(self, shift: Shift = (0, 0)) -> Floats:
        """Return the scene's alpha from 0 to 1, with a hard edge where its data ends."""
        return self.warp(self.opacity, "nearest", shift)[..., 0]

    def sample(self, shift: Shift = (0, 0)) -> tuple[Floats, Floats, Floats]:
        """Return the values, their alpha, and each kernel's share of valid pixels."""
        _, alpha, valid, _ = self.planes
        # Cubic's negative lobes would make nonsense of weights, so it is applied afterwards.
        kernel: Resampling = "bilinear" if self._resampling == "cubic" else self._resampling
        total, opacity = self.convolved(kernel, shift)
        weight = opacity if alpha is valid else self.warp(valid, kernel, shift)[..., 0]
        values = np.asarray(total / repeat_channels(np.maximum(opacity, TINY), total), np.float32)
        if self._resampling == "cubic":
            total, reached = self.convolved("cubic", shift)
            np.divide(total, reached[..., None], out=values, where=is_complete(reached)[..., None])
        return values, np.asarray(opacity / np.maximum(weight, TINY), np.float32), weight

    def support(self, kernel: Resampling) -> Floats:
        """Return the kernel's sum of alpha, which is 1 where it met only opaque pixels."""
        return self.warp(self.planes.alpha, kernel)[..., 0]

    def convolved(self, kernel: Resampling, shift: Shift = (0, 0)) -> tuple[Floats, Floats]:
        """Return the kernel's sum of the values times alpha, and its sum of alpha."""
        weighted, alpha, _, _ = self.planes
        return self.warp(weighted, kernel, shift), self.warp(alpha, kernel, shift)[..., 0]

    def free_memory(self) -> None:
        """Drop the cached arrays. The scene is read again if they are needed later."""
        if self._source.read_masked and self.gaps is None:
            self.gaps = Gaps(self.alpha() == 0, self._masked(self._source.read_masked))
        for name in ("planes", "opacity", "_pixels", "warp"):
            vars(self).pop(name, None)

    def _masked(self, read_masked: Callable[[Window], Bytes]) -> Mask:
        if self._placement.factors == (1, 1):
            return self._nearest(read_masked(self._inside)) > 0
        source = self._source._replace(read=lambda window: Pixels(read_masked(window)[..., None]))
        plane = averaged(source, self._placement.window, self._placement.factors).weighted
        return np.asarray(self.warp(plane, "nearest")[..., 0] > 0)

    def _nearest(self, inside: Bytes | np.uint8, shift: Shift = (0, 0)) -> Bytes:
        """Resample a plane of the window's part in the scene. It is 0 beyond the scene."""
        plane = np.zeros((*self._placement.window.shape, 1), np.uint8)
        plane[*self._inside.within(self._placement.window), 0] = inside
        return self.warp(plane, "nearest", shift)[..., 0]

    @cached_property
    def planes(self) -> Planes:
        window, factors = self._placement.window, self._placement.factors
        if factors == (1, 1):
            return planes_of(self._pixels, self._inside, window)
        reduce = thinned if self._resampling == "nearest" else averaged
        return reduce(self._source, window, factors)

    @cached_property
    def opacity(self) -> Floats:
        """The alpha plane. Where the scene was reduced, a partly valid cell counts in full."""
        _, alpha, valid, _ = self.planes
        if self._placement.factors == (1, 1):
            return alpha
        return np.asarray(np.divide(alpha, valid, out=np.zeros_like(alpha), where=valid > 0))

    @cached_property
    def _pixels(self) -> Pixels:
        return self._source.read(self._inside)

    @cached_property
    def warp(self) -> Warp:
        return self._placement.warp()


def is_complete(weight: Floats) -> Mask:
    """Return a mask of the pixels whose kernel met only opaque pixels."""
    return np.asarray(np.abs(weight - 1) < 2e-4)
