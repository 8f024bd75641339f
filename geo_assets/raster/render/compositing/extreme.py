"""The `max` and `min` compositing rules."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from geo_assets.core.keys import Recipe
from geo_assets.core.styles import Rgb
from geo_assets.raster.render.compositing.stack import Stack
from geo_assets.raster.render.mosaic import Mosaic
from geo_assets.raster.render.patch import Patch
from geo_assets.raster.render.pixels import Image, Pixels, as_bytes


@dataclass(frozen=True, slots=True)
class Extreme:
    """Gives each band its highest or its lowest value. See `Compositor`."""

    recipe: Recipe
    pixel_size: float
    margin = 0
    reads_every_scene = True

    def combine(self, patches: Iterable[tuple[int, Patch]]) -> Mosaic | None:
        """Choose the values. With an expression, every band follows the expression's result."""
        is_better = np.greater if self.recipe.composite == "max" else np.less
        stack, best = Stack(patches), None
        winners: Image = np.empty(0, np.int32)
        compared = np.s_[..., -1:] if self.recipe.expression else np.s_[...]
        for scene, values, valid in stack:
            if best is None:
                best, winners = values.copy(), np.full(values[compared].shape, -1, np.int32)
            # The comparison is strict, so the upper scene wins a tie.
            wins = valid[..., None] & ((winners < 0) | is_better(values[compared], best[compared]))
            best, winners = np.where(wins, values, best), np.where(wins, scene, winners)
        if best is None:
            return None
        mosaic = stack.mosaic(
            best, {scene: (winners == scene).any(axis=2) for scene in stack.valid}
        )
        return mosaic and (self._without_rank(mosaic) if self.recipe.expression_ranks else mosaic)

    def _without_rank(self, mosaic: Mosaic) -> Mosaic:
        """Drop the last channel, which held the expression's result."""
        colours, style = mosaic.pixels.values[..., :-1].copy(), self.recipe.style
        is_8_bit = isinstance(style, Rgb) and not style.stretch
        pixels = Pixels(as_bytes(colours) if is_8_bit else colours, mosaic.pixels.alpha)
        return Mosaic(pixels, mosaic.contributions)
