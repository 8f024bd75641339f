"""Blend the top scene into those under it, over a distance on the ground.

A lower scene's share of a pixel is 1 where the scenes above it end, and falls to 0 at the feather
distance from there. It also falls to 0 where the lower scene itself ends. So a blend runs only
towards ground on which the lower scene shows: the mosaic's outer edge is not blended, and an older
flight does not shine through the joints between the sheets of a newer one.

The shares come from the scenes' outlines, so they do not depend on the tile.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from geo_assets.core.grid import Grid, Tile
from geo_assets.raster.render.distances import Distances
from geo_assets.raster.render.mosaic import Mosaic
from geo_assets.raster.render.pixels import Floats, Pixels, as_type_of, repeat_channels
from geo_assets.sources.scene_info import RasterInfo

_JOINT_PIXELS = 2.5
"""Sheets that overlap by fewer pixels than this, as DEMs often do by one, are taken to abut."""
_NEGLIGIBLE = np.float32(1 / 4096)


class Feather:
    """Blends the tiles of one metatile. Scenes are given by their numbers, which grow upwards."""

    def __init__(
        self, scenes: Mapping[int, RasterInfo], grid: Grid, border: int, distance: float
    ) -> None:
        self.scenes, self.grid, self.border, self.distance = scenes, grid, border, distance
        self.outline, self._overlap = cache(self._outline_of), cache(self._overlap_of)

    def blend(
        self,
        tile: Tile,
        mosaic: Mosaic,
        hidden: Mapping[int, BaseGeometry | None],
        draw: Callable[[Sequence[int]], Mosaic | None],
    ) -> Mosaic:
        """Return the mosaic with its seams blended.

        Args:
            mosaic: The result of the rule `top`.
            hidden: For each scene that touches the tile, where its cutline hides it.
            draw: Applies the rule `top` to some of the scenes, of which the top one comes first.
        """
        pairs = [
            (lower, upper)
            for lower in sorted(hidden, reverse=True)
            for upper in mosaic.contributions
            if upper > lower and self._overlap(lower, upper)
        ]
        if not pairs:
            return mosaic
        seams, blend = _Seams(self, tile, hidden), _Blend(mosaic)
        for lower, upper in pairs:
            # The sheets of one lower flight count as one, so that their joints leave no trace.
            sheets = tuple(
                other
                for other, above in pairs
                if above == upper and (other == lower or not self._overlap(other, lower))
            )
            share = seams.share(lower, sheets)
            if share is not None and (under := draw(sheets)) and lower in under.contributions:
                blend.add(lower, upper, sheets, share, under)
        return blend.result()

    def _outline_of(self, scene: int) -> BaseGeometry:
        """Return the area in which a scene has data, whatever its cutline."""
        facts = self.scenes[scene]
        assert facts.treatment is not None
        tracing = facts.treatment.tracing
        traced = tracing and (tracing.data_on_grid or tracing.picture_on_grid)
        return shapely.from_wkb(traced or facts.treatment.whole)

    def _overlap_of(self, first: int, second: int) -> bool:
        """Return whether two scenes overlap by more than the hairline along which sheets meet."""
        shared = self.outline(first) & self.outline(second)
        hairline = min(self.scenes[scene].pixel_size for scene in (first, second)) * _JOINT_PIXELS
        return bool(shared.area > hairline * shared.length / 2)


class _Seams:
    """The scenes' outlines near one tile, and the shares that follow from them."""

    def __init__(
        self, feather: Feather, tile: Tile, hidden: Mapping[int, BaseGeometry | None]
    ) -> None:
        grid, border = feather.grid, feather.border
        self._feather, self._tile, self._pixel = feather, tile, grid.pixel_size(tile.z)
        treatments = (feather.scenes[scene].treatment for scene in hidden)
        self._reach = max(treatment.reach for treatment in treatments if treatment)
        self._box = shapely.box(*grid.bounds(tile)).buffer(border * self._pixel, join_style="mitre")
        near = self._box.buffer(self._reach + 4 * self._pixel, join_style="mitre")
        self._areas = {scene: feather.outline(scene) & near for scene in hidden}
        for scene, area in hidden.items():
            if area:
                self._areas[scene] -= area
        self.share = cache(self._share)

    def _share(self, lower: int, sheets: tuple[int, ...]) -> Floats | None:
        """Return a lower scene's share of each pixel, or None if it has none of any."""
        shown = self._solid([self._areas[sheet] - self._above(sheet) for sheet in sheets])
        if not shapely.dwithin(shown, self._box, self._reach):
            return None
        progress = self._distances.to(shown)
        ends = self._solid(
            [self._above(lower) - shapely.union_all([*map(self._areas.get, sheets)])]
        )
        if not ends.is_empty:  # An overlap narrower than the distance is blended across its width.
            width = np.minimum(progress + self._distances.to(ends), 1)
            progress = progress / np.maximum(width, np.float32(1e-12))
        return 1 - _smooth(progress)

    def _above(self, scene: int) -> BaseGeometry:
        return shapely.union_all([area for other, area in self._areas.items() if other > scene])

    def _solid(self, areas: list[BaseGeometry]) -> BaseGeometry:
        """Return the union without the slivers that arise where two outlines nearly coincide."""
        if (union := shapely.union_all(areas)).is_empty:
            return union
        return union.buffer(-self._pixel, join_style="mitre").buffer(
            self._pixel, join_style="mitre"
        )

    @cached_property
    def _distances(self) -> Distances:
        feather = self._feather
        return Distances(feather.grid, self._tile, feather.border, feather.distance)


class _Blend:
    """Mixes lower scenes into a mosaic from the top down, and keeps each scene's weight."""

    def __init__(self, mosaic: Mosaic) -> None:
        self._mosaic, self._values = mosaic, mosaic.pixels.values
        self._weights: dict[int, Floats] = {}
        self._taken: dict[int, np.ndarray] = {}

    def add(
        self, lower: int, upper: int, sheets: tuple[int, ...], share: Floats, under: Mosaic
    ) -> None:
        """Mix a lower scene into the pixels at which `upper` is the top scene."""
        wanted = share > _NEGLIGIBLE
        for mask in (self._mosaic.contributions[upper], under.contributions[lower]):
            wanted = wanted if mask is None else wanted & mask
        for sheet in self._taken.keys() & sheets:  # On a joint, two scenes give one pixel.
            wanted &= ~self._taken[sheet]
        if not wanted.any():
            return
        self._taken[lower] = wanted | self._taken.get(lower, False)
        share = share * wanted
        if under.pixels.alpha is not None:
            share *= under.pixels.alpha / np.float32(255)
        values, other = np.broadcast_arrays(self._values, under.pixels.values)
        values = values.astype(np.float32, copy=False)
        self._values = values + (other - values) * repeat_channels(share, values)
        self._weights = {scene: weight * (1 - share) for scene, weight in self._all_weights()}
        self._weights[lower] = share + self._weights.get(lower, 0)

    def result(self) -> Mosaic:
        if not self._weights:
            return self._mosaic
        pixels = self._mosaic.pixels
        masks = {scene: weight > 0 for scene, weight in self._weights.items()}
        masks = {scene: mask for scene, mask in masks.items() if mask.any()}
        return Mosaic(
            Pixels(as_type_of(pixels.values, self._values), pixels.alpha), masks, self._weights
        )

    def _all_weights(self) -> Iterator[tuple[int, Floats]]:
        """Yield the weights so far. At first the scenes that gave a pixel share it equally."""
        if self._weights:
            yield from self._weights.items()
            return
        whole = np.ones(self._values.shape[:2], np.float32)
        masks = self._mosaic.contributions
        planes = {scene: whole if mask is None else whole * mask for scene, mask in masks.items()}
        total = np.maximum(sum(planes.values()), np.float32(1))
        yield from (
            (scene, np.asarray(plane / total, np.float32)) for scene, plane in planes.items()
        )


def _smooth(ramp: Floats) -> Floats:
    """Ease a ramp from 0 to 1 at both ends, because a hillshade would show the kinks."""
    return ramp * ramp * (3 - 2 * ramp)
