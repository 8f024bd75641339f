"""Compositing rules, which decide a pixel's value where several scenes overlap.

A rule is a class that fits `Compositor`. It has its own module and one line in `COMPOSITORS`.
"""

from collections.abc import Callable, Iterable
from typing import Protocol

from geo_assets.core.keys import Recipe
from geo_assets.raster.render.compositing.extreme import Extreme
from geo_assets.raster.render.compositing.mean import Mean
from geo_assets.raster.render.compositing.median import Median
from geo_assets.raster.render.compositing.top import Top
from geo_assets.raster.render.mosaic import Mosaic
from geo_assets.raster.render.patch import Patch


class Compositor(Protocol):
    """Combines the scenes that touch a top-zoom tile into one image.

    The result may depend only on the patches and the recipe, because the tile's work key covers
    nothing else. A compositor is sent to worker processes, so it must be picklable.
    """

    @property
    def margin(self) -> int:
        """How many pixels beyond each side of the tile the rule needs to see.

        Patches are larger by this margin, and the mosaic is cropped afterwards. The planner adds
        the scenes within the margin to the tile's work key.
        """

    @property
    def reads_every_scene(self) -> bool:
        """Whether the rule needs all the scenes, so that they must share the memory for windows."""

    def combine(self, patches: Iterable[tuple[int, Patch]]) -> Mosaic | None:
        """Return a mosaic of the same size as the patches, or None if it would be empty.

        Each patch comes with its scene's number, and the top scene comes first. A scene that meets
        itself at the antimeridian can have more than one patch. Patches are created on demand, so
        a rule that stops early does not read the remaining scenes.
        """


COMPOSITORS: dict[str, Callable[[Recipe, float], Compositor]] = {
    "top": Top,
    "median": Median,
    "mean": Mean,
    "max": Extreme,
    "min": Extreme,
}
"""The class of each rule. It takes the recipe and the size of a top-zoom pixel in grid units."""


def compositor_for(recipe: Recipe, pixel_size: float) -> Compositor:
    """Create the compositor that a recipe's `composite` names."""
    return COMPOSITORS[recipe.composite or "top"](recipe, pixel_size)
