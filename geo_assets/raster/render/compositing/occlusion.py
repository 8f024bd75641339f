"""Tell a scene's neighbour from a scene that is hidden under it.

Along a scene's edge, part of each resampling kernel falls outside the scene. A lower scene may fill
that part only if it is visible there. A lower scene that ends where the upper one ends must
contribute nothing.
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
"""Each sample is repeated at this offset in pixels, since two warps may differ by a hairline."""
_PIXELS_AT_ONCE = 8192


class Occlusion:
    """Collects the opaque parts of the scenes that have been composited so far."""

    def __init__(self, resampling: Resampling) -> None:
        self._radius = KERNEL_RADIUS[resampling]
        self._opaque: list[tuple[Warp, Mask]] = []
        self._coarsest = 1.0
        """The largest pixel among those scenes, in the tile's pixels."""

    def add(self, patch: Patch) -> None:
        """Record a patch that lies over all later ones."""
        self._opaque.append((patch.warp, patch.opacity[..., 0] >= 1))
        self._coarsest = max(self._coarsest, patch.warp.magnification)

    def hidden_pixels(self, patch: Patch, doubtful: Mask) -> Mask:
        """Return those of the doubtful pixels near which no part of the patch shows."""
        hidden = np.zeros(doubtful.shape, np.bool_)
        reach = self._radius * max(self._coarsest, patch.warp.magnification)
        shifts = np.vstack([_DIRECTIONS * np.float32(ring * reach) for ring in _RINGS])
        present, pixels = patch.planes.alpha[..., 0], np.flatnonzero(doubtful)
        for start in range(0, len(pixels), _PIXELS_AT_ONCE):
            candidates = pixels[start : start + _PIXELS_AT_ONCE]
            for shift in (shifts[: len(_DIRECTIONS)], shifts[len(_DIRECTIONS) :]):
                if len(candidates):
                    shows = self._shows(patch.warp, present, candidates, shift)
                    shows &= self._shows(patch.warp, present, candidates, shift + _BESIDE)
                    candidates = candidates[~shows.any(axis=0)]
            hidden.flat[candidates] = True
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
