"""The `mean` compositing rule."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from geo_assets.core.keys import Recipe
from geo_assets.raster.render.compositing.stack import Stack
from geo_assets.raster.render.mosaic import Mosaic
from geo_assets.raster.render.patch import Patch
from geo_assets.raster.render.pixels import repeat_channels


@dataclass(frozen=True, slots=True)
class Mean:
    """Gives each band the mean of the scenes that have data. See `Compositor`."""

    recipe: Recipe
    pixel_size: float
    margin = 0
    reads_every_scene = True

    def combine(self, patches: Iterable[tuple[int, Patch]]) -> Mosaic | None:
        stack, total, count = Stack(patches), np.zeros((1, 1, 1)), np.zeros((1, 1), np.int32)
        for _, values, valid in stack:
            total = total + values * repeat_channels(valid.view(np.uint8), values)
            count = count + valid
        means = total / np.maximum(count, 1)[..., None]
        return stack.mosaic(means.astype(np.float32), stack.valid)
