"""The result of compositing: a tile's pixels, and the scenes that contributed to each of them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from geo_assets.raster.render.pixels import Floats, Mask, Pixels, repeat_channels


@dataclass(frozen=True, slots=True)
class Mosaic:
    """A composited image with at least one visible pixel."""

    pixels: Pixels
    """The values have the data type that was read from the scenes, and are 0 where alpha is 0."""
    contributions: Mapping[int, Mask | None]
    """For each scene that contributed, by its number, a mask of the pixels that it contributed to.

    The mask may be None if that scene is the only one and fills the image.
    """
    weights: Mapping[int, Floats] | None = None
    """If scenes were feathered, the share that each has in each pixel."""

    def masked(self, keep: Mask) -> "Mosaic | None":
        """Make the pixels outside `keep` transparent, and drop the scenes that no longer show.

        Returns None if no visible pixel is left.
        """
        opacity = 255 if self.pixels.alpha is None else self.pixels.alpha
        alpha = (keep * opacity).astype(np.uint8)
        if not (visible := alpha > 0).any():
            return None
        masks = {
            scene: visible if mask is None else mask & visible
            for scene, mask in self.contributions.items()
        }
        values = self.pixels.values
        if not visible.all():
            values = values * repeat_channels(visible.view(np.uint8), values)
        shown = {scene: mask for scene, mask in masks.items() if mask.any()}
        return Mosaic(Pixels.of(values, alpha), shown, self.weights)

    def cropped(self, margin: int) -> "Mosaic | None":
        """Remove `margin` pixels from each side, and drop the scenes that showed only there.

        Returns None if no visible pixel is left.
        """
        if not margin:
            return self
        inner = np.s_[margin:-margin, margin:-margin]
        pixels = self.pixels.crop(*inner)
        masks = {
            scene: None if mask is None else mask[inner]
            for scene, mask in self.contributions.items()
        }
        weights = self.weights and {scene: plane[inner] for scene, plane in self.weights.items()}
        return Mosaic(pixels, masks, weights).masked(np.ones(pixels.values.shape[:2], np.bool_))
