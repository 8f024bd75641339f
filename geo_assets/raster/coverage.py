"""Find the tiles that a scene touches, which are those within a margin of its footprint.

The margin is as wide as the resampling kernel and the feather reach.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import shapely

from geo_assets.core.grid import Bounds, Grid, Layout, Tile
from geo_assets.core.keys import Recipe
from geo_assets.raster.render.clips import SEAM_OVERLAP
from geo_assets.raster.render.placement import KERNEL_RADIUS
from geo_assets.sources.scene import Scene


class Coverage:
    """An index of scenes' footprints. A scene is identified by its position in the sequence."""

    def __init__(
        self, scenes: Sequence[Scene], recipe: Recipe, layout: Layout, border: int
    ) -> None:
        self.grid = recipe.load_grid()
        self._layout = layout
        self._footprints = shapely.from_wkb(
            np.array([scene.facts.footprint for scene in scenes], object)
        )
        shapely.prepare(self._footprints)
        pixels = np.array([scene.facts.largest_pixel for scene in scenes])
        tile_pixel = self.grid.pixel_size(layout.top_zoom)
        self._margins = KERNEL_RADIUS[recipe.resampling] * np.maximum(pixels, tile_pixel)
        self._margins += math.sqrt(2) * border * tile_pixel
        self._scenes = scenes
        for number, scene in enumerate(scenes):
            if treatment := scene.facts.treatment:
                self._margins[number] += treatment.reach
                if treatment.has_own_cutline:
                    self._margins[number] += SEAM_OVERLAP * scene.facts.largest_pixel
        bounds = shapely.bounds(self._footprints) + np.outer(self._margins, [-1, -1, 1, 1])
        self._index = shapely.STRtree(np.asarray(shapely.box(*bounds.T)))

    def margin(self, scene: int) -> float:
        """Return from how far away the scene can affect a tile, in the grid's units."""
        return float(self._margins[scene])

    def bounds(self, scene: int) -> Bounds:
        """Return the bounds of the whole scene and its margin, which no cutline changes."""
        treatment, margin = self._scenes[scene].facts.treatment, self.margin(scene)
        whole = shapely.from_wkb(treatment.whole) if treatment else self._footprints[scene]
        west, south, east, north = whole.bounds
        return west - margin, south - margin, east + margin, north + margin

    def blocks(self) -> set[Tile]:
        """Return every block that any of the scenes touches."""
        roots = [Tile(0, x, y) for x, y in np.ndindex(self.grid.shape(0))]
        return {
            block
            for root in roots
            for scene in range(len(self._footprints))
            for block in self._touched(scene, root, self._layout.block_zoom)
        }

    def top_tiles(self, block: Tile) -> dict[Tile, list[int]]:
        """Return the block's top-zoom tiles, each with the scenes that touch it, bottom first."""
        tiles: dict[Tile, list[int]] = {}
        for scene in sorted(self._index.query(shapely.box(*self.grid.bounds(block))).tolist()):
            for tile in self._touched(scene, block, self._layout.top_zoom):
                tiles.setdefault(tile, []).append(scene)
        return tiles

    def _touched(self, scene: int, under: Tile, zoom: int) -> set[Tile]:
        footprint, margin = self._footprints[scene], self._margins[scene]
        touched: set[Tile] = set()
        # Each part is taken alone, because the bounds of a scene that crosses 180° span the world.
        for bounds in shapely.bounds(shapely.get_parts(footprint)):
            reach = self.grid.ranges(tuple(bounds + margin * np.array([-1, -1, 1, 1])), zoom)
            x, y = _lattice(reach, under, zoom)
            near = shapely.dwithin(footprint, _boxes(self.grid, zoom, x, y), margin)
            touched.update(
                Tile(zoom, *place) for place in zip(x[near].tolist(), y[near].tolist(), strict=True)
            )
        return touched


def _lattice(reach: Iterable[range], under: Tile, zoom: int) -> list[np.ndarray]:
    """Return the x and y of the tiles at `zoom` that lie within `reach` and under the tile."""
    levels = zoom - under.z
    axes = [
        np.arange(max(span.start, start << levels), min(span.stop, (start + 1) << levels))
        for span, start in zip(reach, (under.x, under.y), strict=True)
    ]
    return [axis.ravel() for axis in np.meshgrid(*axes)]


def _boxes(grid: Grid, zoom: int, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    span = grid.span(zoom)
    return np.asarray(
        shapely.box(
            grid.left + x * span,
            grid.top - (y + 1) * span,
            grid.left + (x + 1) * span,
            grid.top - y * span,
        )
    )
