"""Measure a raster layer's scenes, so that its zooms can be chosen and checked."""

import math
from collections import defaultdict
from collections.abc import Sequence

import shapely

from geo_assets.core.errors import ProjectError
from geo_assets.core.grid import MAX_ZOOM, Grid
from geo_assets.project import ResolvedLayer
from geo_assets.raster.render.warp import MAX_PLAIN_REDUCTION
from geo_assets.sources.scene_info import RasterInfo, SourceSize


def measure_rasters(layer: ResolvedLayer, rasters: Sequence[RasterInfo]) -> SourceSize:
    """Measure the scenes that lie on the grid. Raises ProjectError if there are none."""
    if not rasters:
        raise ProjectError(
            f"No scene of {layer.name} lies inside its cutline.\n"
            f"Correct cutline under [layers.{layer.name}], or the coordinate system of its file."
            if layer.settings.cutline
            else f"The scenes of {layer.name} hold nothing but collar.\n"
            f"Lower the tolerance of collar under [layers.{layer.name}], or remove collar."
        )
    return SourceSize(
        top_zoom=lambda: _top_zoom(rasters, layer.recipe.load_grid()),
        most_tiles=lambda span: math.inf,
        most_pixels=lambda span: _most_pixels(rasters, span),
    )


def _top_zoom(rasters: Sequence[RasterInfo], grid: Grid) -> int:
    finest = min(raster.pixel_size for raster in rasters) * MAX_PLAIN_REDUCTION
    return min(math.ceil(math.log2(grid.pixel_size(0) / finest)), MAX_ZOOM)


def _most_pixels(rasters: Sequence[RasterInfo], span: float) -> float:
    """Return the most scene pixels in a square of side `span`, going by scene centres."""
    centres = shapely.centroid(shapely.from_wkb([raster.footprint for raster in rasters]))
    squares = defaultdict[tuple[float, float], float](float)
    for raster, (x, y) in zip(
        rasters, (shapely.get_coordinates(centres) // span).tolist(), strict=True
    ):
        squares[x, y] += min(raster.width * raster.height, (span / raster.pixel_size) ** 2)
    return max(squares.values())
