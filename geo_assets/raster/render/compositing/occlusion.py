"""Telling a scene's neighbour from a scene that it hides.

Along a scene's edge, part of each resampling kernel falls outside it. A lower scene may fill that
part only if it shows there. One that ends where the upper scene ends must lend nothing.
"""

import numpy as np
from numpy.typing import NDArray

from geo_assets.core.keys import Resampling
from geo_assets.raster.render.patch import Patch
from geo_assets.raster.render.pixels import Mask
from geo_assets.raster.render.placement import KERNEL_RADIUS
from geo_assets.raster.render.warp import Warp

_DIRECTIONS = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y], np.float32)
_RINGS = (0.75, 1.5)
"""The distances at which to look for the lower scene, in kernel radii."""
_BESIDE = np.array([0.17, 0.11], np.float32)
"""Each look is repeated this many pixels away, because two warps may differ by a hairline."""
_PIXELS_AT_ONCE = 8192


class Occlusion:
    """The opaque parts of the scenes that lie over the next one."""

    def __init__(self, resampling: Resampling) -> None:
        self._radius = KERNEL_RADIUS[resampling]
        self._opaque: list[tuple[Warp, Mask]] = []
        self._coarsest = 1.0
        """The largest pixel among those scenes, in the tile's pixels."""

    def add(self, patch: Patch) -> None:
        self._opaque.append((patch.warp, patch.opacity[..., 0] >= 1))
        self._coarsest = max(self._coarsest, patch.warp.magnification)

    def hidden_pixels(self, patch: Patch, doubtful: Mask) -> Mask:
        """Return those of the doubtful pixels near which no part of the patch shows."""
        hidden = np.zeros(doubtful.shape, np.bool_)
        reach = self._radius * max(self._coarsest, patch.warp.magnification)
        shifts = np.vstack([_DIRECTIONS * np.float32(ring * reach) for ring in _RINGS])
        present, pixels = patch.planes.alpha[..., 0], np.flatnonzero(doubtful)
        for start in range(0, len(pixels), _PIXELS_AT_ONCE):
            some = pixels[start : start + _PIXELS_AT_ONCE]
            for shift in (shifts[: len(_DIRECTIONS)], shifts[len(_DIRECTIONS) :]):
                if len(some):
                    shows = self._shows(patch.warp, present, some, shift)
                    shows &= self._shows(patch.warp, present, some, shift + _BESIDE)
                    some = some[~shows.any(axis=0)]
            hidden.flat[some] = True
        return hidden

    def _shows(
        self,
        warp: Warp,
        alpha: NDArray[np.float32],
        pixels: NDArray[np.intp],
        shifts: NDArray[np.float32],
    ) -> Mask:
        shows = warp.look_up(alpha, pixels, shifts) > 0
        for upper, opaque in self._opaque:
            if shows.any():
                shows &= ~upper.look_up(opaque, pixels, shifts)
        return shows
