"""Measuring the zooms and the block size that suit a layer's scenes."""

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
MAX_BLOCKS = 100_000
"""Dagster's advised limit on an asset's partitions."""
MAX_TILES = 500_000_000
MAX_METATILE_PIXELS = 100_000_000_000
"""Of scenes. One worker reads them all, at some hundred million a second."""
MAX_BLOCK_LEVELS = 9
"""A block is planned in memory, so it is at most 2⁹ × 2⁹ tiles."""


def choose_layout(layer: ResolvedLayer, scenes: Sequence[SceneInfo]) -> Layout:
    """The project file's choices, and measurements of the scenes for what it leaves open."""
    settings, grid = layer.settings, layer.recipe.load_grid()
    first = grid.matrices.min_zoom
    footprints = shapely.from_wkb([scene.footprint for scene in scenes])
    scenes = list(compress(scenes, ~shapely.is_empty(footprints)))
    size = load_kind(layer.recipe.kind).measure(layer, scenes)
    ground = cache(lambda: shapely.union_all(footprints).area)

    def tiles_at(zoom: int) -> float:
        span = grid.span(zoom)
        return min(ground() / span**2, size.most_tiles(span))

    def exceeds(zoom: int, most: int) -> bool:
        """The union of many scenes is slow, and their sum nearly always decides."""
        return (
            shapely.area(footprints).sum() > most * grid.span(zoom) ** 2 and tiles_at(zoom) > most
        )

    if settings.zoom:
        lowest, top = settings.zoom
    else:
        top = max(size.top_zoom(), first)
        west, south, east, north = shapely.total_bounds(footprints)
        whole_view = math.floor(math.log2(grid.span(0) / max(east - west, north - south)))
        lowest = min(max(whole_view, first), top)
    if lowest < first:
        raise ProjectError(
            f"{grid.name} has no zoom {lowest}.\nStart zoom under [layers.{layer.name}] at {first}."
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
    # Not an error when out of range: zoom is often edited alone, and blocks change no tile.
    block_zoom = min(max(block_zoom, top - MAX_BLOCK_LEVELS), metatile_zoom(top))
    if exceeds(block_zoom, MAX_BLOCKS):
        raise ProjectError(
            f"Layer {layer.name} would have {tiles_at(block_zoom):,.0f} blocks; the limit is "
            f"{MAX_BLOCKS:,}.\nLower block_zoom under [layers.{layer.name}], or remove it."
        )
    return Layout(lowest, top, block_zoom, settings.order)
