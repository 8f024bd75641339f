"""Choose a layer's zoom range and block size, and check them against the limits."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import compress

import shapely

from geo_assets.core.errors import ProjectError
from geo_assets.core.grid import Layout, metatile_zoom
from geo_assets.engine.kinds import load_kind
from geo_assets.project import ResolvedLayer
from geo_assets.sources.scene_info import SceneInfo

USUAL_BLOCKS = 2_000
"""Unless `block_zoom` is set, blocks are made larger until a layer has at most this many."""
MAX_BLOCKS = 100_000
"""Dagster's advised limit on an asset's partitions."""
MAX_TILES = 500_000_000
MAX_METATILE_PIXELS = 100_000_000_000
"""The most source pixels for one metatile. A worker reads about 100 million a second."""
MAX_BLOCK_LEVELS = 9
"""A block is planned in memory, so it is at most 2⁹ × 2⁹ tiles."""


def choose_layout(layer: ResolvedLayer, scenes: Sequence[SceneInfo]) -> Layout:
    """Return the layout that the settings give, measuring the scenes for any that are not set.

    Raises:
        ProjectError: If the grid lacks the lowest zoom, or the layer would exceed a limit.
    """
    settings, grid = layer.settings, layer.recipe.load_grid()
    grid_min_zoom = grid.matrices.min_zoom
    footprints = shapely.from_wkb([scene.footprint for scene in scenes])
    scenes = list(compress(scenes, ~shapely.is_empty(footprints)))
    size = load_kind(layer.recipe.kind).measure(layer, scenes)
    covered_area = cache(lambda: shapely.union_all(footprints).area)

    def tiles_at(zoom: int) -> float:
        span = grid.span(zoom)
        return min(covered_area() / span**2, size.most_tiles(span))

    def exceeds(zoom: int, limit: int) -> bool:
        # The sum of the areas is tested first, because the union of many scenes is slow.
        return (
            shapely.area(footprints).sum() > limit * grid.span(zoom) ** 2 and tiles_at(zoom) > limit
        )

    if settings.zoom:
        lowest, top = settings.zoom
    else:
        top = max(size.top_zoom(), grid_min_zoom)
        west, south, east, north = shapely.total_bounds(footprints)
        whole_view = math.floor(math.log2(grid.span(0) / max(east - west, north - south)))
        lowest = min(max(whole_view, grid_min_zoom), top)
    if lowest < grid_min_zoom:
        raise ProjectError(
            f"{grid.name} has no zoom {lowest}.\n"
            f"Start zoom under [layers.{layer.name}] at {grid_min_zoom}."
        )
    if exceeds(top, MAX_TILES):
        raise ProjectError(
            f"Layer {layer.name} would have {tiles_at(top):,.0f} tiles at zoom {top}; the limit "
            f"is {MAX_TILES:,}.\nLower zoom under [layers.{layer.name}], or split the layer."
        )

    if (pixels := size.most_pixels(grid.span(metatile_zoom(top)))) > MAX_METATILE_PIXELS:
        raise ProjectError(
            f"At zoom {top}, one metatile of {layer.name} would read {pixels:,.0f} pixels; the "
            f"limit is {MAX_METATILE_PIXELS:,}.\nRaise the top zoom under [layers.{layer.name}]."
        )

    block_zoom = settings.block_zoom
    if block_zoom is None:
        block_zoom = max(metatile_zoom(top) - 2, 0)
        while block_zoom and exceeds(block_zoom, USUAL_BLOCKS):
            block_zoom -= 1
    # A block zoom that is out of range is clamped rather than refused, because users often edit
    # only `zoom`, and the block size does not affect any tile.
    block_zoom = min(max(block_zoom, top - MAX_BLOCK_LEVELS), metatile_zoom(top))
    if exceeds(block_zoom, MAX_BLOCKS):
        raise ProjectError(
            f"Layer {layer.name} would have {tiles_at(block_zoom):,.0f} blocks; the limit is "
            f"{MAX_BLOCKS:,}.\nLower block_zoom under [layers.{layer.name}], or remove it."
        )
    return Layout(lowest, top, block_zoom, settings.order)
