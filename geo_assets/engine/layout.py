"""Measuring the zooms and the block size that suit a layer's scenes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import compress

import shapely

from geo_assets.core.errors import ProjectError, SourceError
from geo_assets.core.grid import MAX_ZOOM, VECTOR_UNITS, Grid, Layout, metatile_zoom
from geo_assets.core.locations import shown
from geo_assets.project import Layer
from geo_assets.raster.render.warp import MAX_PLAIN_REDUCTION
from geo_assets.sources.scene_info import RasterInfo, SceneInfo, VectorInfo

USUAL_BLOCKS = 2_000
MAX_BLOCKS = 100_000
"""Dagster's advised limit on an asset's partitions."""
MAX_TILES = 500_000_000
MAX_METATILE_PIXELS = 100_000_000_000
"""Of scenes. One worker reads them all, at some hundred million a second."""
_USUAL_VECTOR_TOP = 15
"""Where a unit is 30 cm or less. Clients enlarge the top zoom at no loss."""
MAX_BLOCK_LEVELS = 9
"""A block is planned in memory, so it is at most 2⁹ × 2⁹ tiles."""


def choose_layout(layer: Layer, scenes: Sequence[SceneInfo]) -> Layout:
    """The project file's choices, and measurements of the scenes for what it leaves open."""
    settings, grid = layer.settings, layer.recipe.load_grid()
    first = grid.matrices.min_zoom
    footprints = shapely.from_wkb([scene.footprint for scene in scenes])
    scenes = list(compress(scenes, ~shapely.is_empty(footprints)))
    rasters = [scene for scene in scenes if isinstance(scene, RasterInfo)]
    tables = [scene for scene in scenes if isinstance(scene, VectorInfo)]
    if not scenes and layer.recipe.is_vector:
        raise SourceError(
            f"{shown(layer.source)} holds no feature that has a shape on {grid.name}. Nothing was "
            f"changed.\nDeliver it again, or correct source under [layers.{layer.name}]."
        )
    if not scenes:
        raise ProjectError(
            f"No scene of {layer.name} lies inside its cutline.\n"
            f"Correct cutline under [layers.{layer.name}], or the coordinate system of its file."
        )

    ground = cache(lambda: shapely.union_all(footprints).area)

    def tiles_at(zoom: int) -> float:
        span = grid.span(zoom)
        sparse = sum(one.area / span**2 + one.length / span + one.features for one in tables)
        return min(ground() / span**2, sparse or math.inf)

    def exceeds(zoom: int, most: int) -> bool:
        """The union of many scenes is slow, and their sum nearly always decides."""
        return (
            shapely.area(footprints).sum() > most * grid.span(zoom) ** 2 and tiles_at(zoom) > most
        )

    if settings.zoom:
        lowest, top = settings.zoom
    else:
        top = max(_vector_top(tables, grid) if tables else _raster_top(rasters, grid), first)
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

    if (pixels := _most_pixels(rasters, grid.span(metatile_zoom(top)))) > MAX_METATILE_PIXELS:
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


def _raster_top(rasters: Sequence[RasterInfo], grid: Grid) -> int:
    finest = min(raster.pixel_size for raster in rasters) * MAX_PLAIN_REDUCTION
    return min(math.ceil(math.log2(grid.pixel_size(0) / finest)), MAX_ZOOM)


def _vector_top(tables: Sequence[VectorInfo], grid: Grid) -> int:
    finest = min(table.detail for table in tables)
    return min(math.ceil(math.log2(grid.span(0) / VECTOR_UNITS / finest)), _USUAL_VECTOR_TOP)


def _most_pixels(rasters: Sequence[RasterInfo], span: float) -> float:
    """In any square of that side, counting each scene in the one that holds its centre."""
    if not rasters:
        return 0
    centres = shapely.centroid(shapely.from_wkb([raster.footprint for raster in rasters]))
    squares = defaultdict[tuple[float, float], float](float)
    for raster, (x, y) in zip(
        rasters, (shapely.get_coordinates(centres) // span).tolist(), strict=True
    ):
        squares[x, y] += min(raster.width * raster.height, (span / raster.pixel_size) ** 2)
    return max(squares.values())
