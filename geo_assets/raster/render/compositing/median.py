"""The `median` compositing rule."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from geo_assets.core.keys import Recipe
from geo_assets.raster.render.compositing.stack import Stack
from geo_assets.raster.render.mosaic import Mosaic
from geo_assets.raster.render.patch import Patch
from geo_assets.raster.render.pixels import Floats, Mask

_STACK_BYTES = 192 << 20
"""The memory for the values of all scenes. A deeper stack is resampled once for each strip."""
_ROWS_AT_ONCE = 32
"""So few rows stay in the processor's cache while they are sorted."""


@dataclass(frozen=True, slots=True)
class Median:
    """Gives each band the median of the scenes that have data. See `Compositor`."""

    recipe: Recipe
    pixel_size: float
    margin = 0
    reads_every_scene = True

    def combine(self, patches: Iterable[tuple[int, Patch]]) -> Mosaic | None:
        stack, strips, top = Stack(patches), list[Floats](), 0
        while not strips or top < strips[0].shape[1]:
            planes, count = list[Floats](), np.zeros((1, 1), np.int32)
            for _, values, valid in stack:
                rows = np.s_[top : top + max(_STACK_BYTES // (len(stack) * values[0].nbytes), 1)]
                # An infinity sorts after every valid value.
                planes.append(_where(valid[rows], values[rows], np.inf))
                count = count + valid[rows]
            if not planes:
                return None
            strips += [
                _median([plane[rows] for plane in planes], count[rows])
                for rows in (
                    np.s_[row : row + _ROWS_AT_ONCE] for row in range(0, len(count), _ROWS_AT_ONCE)
                )
            ]
            top += len(count)
        return stack.mosaic(np.vstack(strips), stack.valid)


def _where(chosen: Mask, values: Floats, otherwise: float) -> Floats:
    result = np.full(values.shape, otherwise, np.float32)
    cv2.copyTo(values, chosen.view(np.uint8), result)
    return result


def _median(planes: list[Floats], count: NDArray[np.int32]) -> Floats:
    """Return the median of each pixel's `count` lowest values. The planes are overwritten.

    A sorting network works on whole planes, and is several times as fast as sorting each pixel.
    """
    spare = np.empty_like(planes[0])
    for low, high in _sorting_network(len(planes)):
        np.minimum(planes[low], planes[high], out=spare)
        np.maximum(planes[low], planes[high], out=planes[high])
        planes[low], spare = spare, planes[low]
    result = np.zeros_like(spare)
    for number in range(max(int(count.min()), 1), int(count.max()) + 1):
        middle = (planes[(number - 1) // 2] + planes[number // 2]) / 2
        cv2.copyTo(middle, (count == number).view(np.uint8), result)
    return result


@cache
def _sorting_network(size: int) -> list[tuple[int, int]]:
    """Return the pairs that Batcher's odd-even merge sort compares, in order."""
    pairs = []
    for run in (1 << level for level in range((size - 1).bit_length())):
        for step in (run >> level for level in range(run.bit_length())):
            for start in range(step % run, size - step, 2 * step):
                lows = range(start, min(start + step, size - step))
                pairs += [
                    (low, low + step)
                    for low in lows
                    if low // (2 * run) == (low + step) // (2 * run)
                ]
    return pairs
