"""Compute the areas that tiles cover, in longitude and latitude."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np
import shapely
from affine import Affine
from shapely import MultiPolygon

from geo_assets.core.geometry.georeference import Georeference
from geo_assets.core.geometry.lonlat import (
    LONLAT,
    Coordinates,
    is_geographic,
    metres_per_unit,
    polygons_of,
    to_lonlat,
    transformer,
)
from geo_assets.core.grid import Grid, Tile


@cache
def _has_square_tiles(grid: Grid) -> bool:
    """Return whether every tile of the grid is also a rectangle in longitude and latitude."""
    west, south, east, north = grid.matrices.bounds
    x, y = np.meshgrid(np.linspace(west, east, 5), np.linspace(south, north, 5))
    longitudes, latitudes = transformer(grid.crs, LONLAT).transform(x, y)
    return bool(
        np.isfinite(longitudes).all()
        and np.ptp(longitudes, axis=0).max() + np.ptp(latitudes, axis=1).max() < 1e-9
        and (np.diff(longitudes) > 0).all()
        and np.abs(longitudes).max() < 180 + 1e-6
    )


def _lonlat_bounds(tiles: Sequence[Tile], grid: Grid) -> Coordinates:
    """Return the west, south, east and north of each tile, if `_has_square_tiles` holds."""
    west, south, east, north = np.reshape([grid.bounds(tile) for tile in tiles], (-1, 4)).T
    project = transformer(grid.crs, LONLAT).transform
    return np.column_stack([*project(west, south), *project(east, north)])


def lonlat_outline(tile: Tile, grid: Grid) -> MultiPolygon:
    """Return a tile's area, accurate to a fraction of a pixel and split at the antimeridian."""
    left, _, _, top = grid.bounds(tile)
    pixel, size = grid.pixel_size(tile.z), grid.tile_size
    place = Georeference(grid.crs, Affine(pixel, 0, left, 0, -pixel, top), size, size)
    return polygons_of(place.extent().simplify(_degrees(pixel, grid) / 2))


def lonlat_outlines(tiles: Sequence[Tile], grid: Grid) -> list[MultiPolygon]:
    """Return each tile's area."""
    if not _has_square_tiles(grid):
        return [lonlat_outline(tile, grid) for tile in tiles]
    return [MultiPolygon([shapely.box(*box)]) for box in _lonlat_bounds(tiles, grid)]


def extent_of(tiles: Collection[Tile], grid: Grid) -> MultiPolygon | None:
    """Return the area of those of the tiles that are at the highest zoom among them."""
    if not tiles:
        return None
    zoom = max(tiles).z
    deepest = [tile for tile in tiles if tile.z == zoom]
    if _has_square_tiles(grid):
        boxes = shapely.box(*_lonlat_bounds(deepest, grid).T)
        return polygons_of(shapely.make_valid(shapely.coverage_union_all(boxes)).simplify(0))
    boxes = shapely.box(*np.transpose([grid.bounds(tile) for tile in deepest]))
    ground = polygons_of(shapely.make_valid(shapely.coverage_union_all(boxes)))
    try:
        whole = shapely.union_all([to_lonlat(part, grid.crs) for part in ground.geoms])
    except ValueError:  # A tile reaches off the Earth.
        whole = shapely.union_all([lonlat_outline(tile, grid) for tile in deepest])
    return polygons_of(whole.simplify(_degrees(grid.pixel_size(zoom), grid) / 2))


def _degrees(length: float, grid: Grid) -> float:
    """Return a number of degrees that is certain to be shorter than a length on the grid."""
    return length if is_geographic(grid.crs) else length * metres_per_unit(grid.crs) / 500_000
