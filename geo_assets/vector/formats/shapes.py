"""Shapes on a grid, in one form for the same ground however a file spells it."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS
from pyproj.exceptions import ProjError
from shapely import GeometryType
from shapely.errors import ShapelyError
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.lonlat import LONLAT, WORLD, is_geographic, period_of, transformer
from geo_assets.core.geometry.tile_extents import lonlat_outline
from geo_assets.core.grid import Grid, Tile
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.vector.formats.antimeridian import split

Shapes = NDArray[Any]

_DECIMALS = 7
"""Of a degree: about a centimetre, and what GeoJSON is commonly written with."""
_UNDIRECTED = [GeometryType.POLYGON, GeometryType.MULTIPOLYGON, GeometryType.MULTIPOINT]
_MULTIPLE = [GeometryType.MULTIPOINT, GeometryType.MULTILINESTRING, GeometryType.MULTIPOLYGON]


@dataclass(frozen=True, slots=True)
class Placed:
    shapes: Shapes
    """In the grid's CRS. None or empty for one that has no shape there."""
    degrees: NDArray[np.float64]
    """The bounds of each in longitude and latitude."""
    repaired: int
    without_geometry: int


def place_shapes(wkb: Shapes, crs: str, grid: Grid, first_row: int = 0) -> Placed:
    """Project and repair the shapes, which start at `first_row` of their file. Raises Unusable."""
    try:
        with np.errstate(invalid="ignore"):
            shapes = shapely.from_wkb(wkb, on_invalid="fix")
    except (ShapelyError, NotImplementedError) as error:
        raise UnusableScene(
            f"has a shape that cannot be drawn: {error}.\nSave it as polygons."
        ) from None
    shapes[shapely.is_empty(shapes)] = None
    wide = _to_degrees(shapes, crs, first_row)
    shapes = _in_one_form(shapes)
    broken = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    repaired = int((~shapely.is_valid(shapely.from_wkb(wkb[broken], on_invalid="fix"))).sum())
    shapes[wide] = [split(shape, wraps=bool(period_of(crs))) for shape in shapes[wide]]
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    without_geometry = int((shapely.is_missing(shapes) | shapely.is_empty(shapes)).sum())

    ground, degrees = _ground_of(grid), shapely.bounds(shapes)
    beyond = np.isfinite(degrees[:, 0])
    if beyond.any() and ground.covers(shapely.box(*shapely.total_bounds(shapes))):
        beyond[:] = False
    beyond[beyond] = ~shapely.covers(ground, shapes[beyond])
    shapes[beyond] = _clipped(shapes[beyond], ground)
    altered = wide | broken | beyond
    shapes[altered] = _in_one_form(shapes[altered])
    degrees[altered] = shapely.bounds(shapes[altered])
    return Placed(_on_grid(shapes, grid), degrees, repaired, without_geometry)


def _to_degrees(shapes: Shapes, crs: str, first_row: int) -> NDArray[np.bool_]:
    """In place. Returns which of them may cross or pass the antimeridian."""
    try:
        project = transformer(crs, LONLAT, unwrapped=bool(period_of(crs)))
    except ProjError:
        raise UnusableScene(
            "has a coordinate system that cannot be placed on the Earth.\n"
            "Deliver it with its true one, or exclude it."
        ) from None
    points = np.column_stack(project.transform(*shapely.get_coordinates(shapes).T))
    if not (on_earth := np.abs(points) <= (540, 90.001)).all():
        row = shapely.get_coordinates(shapes, return_index=True)[1][on_earth.all(axis=1).argmin()]
        raise UnusableScene(
            f"has coordinates that lie off the Earth in {CRS(crs).name}, first in feature "
            f"{first_row + row + 1}.\n"
            "Deliver it with its true coordinate system; GeoJSON that names none is in degrees."
        )
    shapely.set_coordinates(shapes, points.round(_DECIMALS) + 0.0)  # Which makes 0 of -0.
    west, _, east, _ = shapely.bounds(shapes).T
    return np.asarray((west < -180) | (east > 180) | (east - west > 180))


def _in_one_form(shapes: Shapes) -> Shapes:
    """A line keeps its direction, which may mean something."""
    kinds = shapely.get_type_id(shapes)
    alone = np.isin(kinds, _MULTIPLE) & (shapely.get_num_geometries(shapes) == 1)
    shapes[alone] = shapely.get_geometry(shapes[alone], 0)
    undirected = np.isin(kinds, _UNDIRECTED)
    shapes[undirected] = shapely.normalize(shapes[undirected])
    return shapes


def _clipped(shapes: Shapes, ground: BaseGeometry) -> Shapes:
    """An area that only touches the ground leaves nothing."""
    inside = shapely.intersection(shapely.make_valid(shapes), ground)
    inside[shapely.get_dimensions(inside) < shapely.get_dimensions(shapes)] = None
    return inside


@cache
def _ground_of(grid: Grid) -> BaseGeometry:
    """What it covers, in longitude and latitude."""
    if is_geographic(grid.crs):
        ground = WORLD & shapely.box(*grid.matrices.bounds)
    else:
        zoom = grid.matrices.min_zoom
        roots = (Tile(zoom, x, y) for x, y in np.ndindex(grid.shape(zoom)))
        ground = shapely.union_all([lonlat_outline(tile, grid) for tile in roots])
    return shapely.set_precision(ground, 10.0**-_DECIMALS)


def _on_grid(shapes: Shapes, grid: Grid) -> Shapes:
    if not period_of(grid.crs):  # Parallels and meridians bend on it.
        shapes = shapely.segmentize(shapes, 0.25)
    points = transformer(LONLAT, grid.crs).transform(*shapely.get_coordinates(shapes).T)
    decimals = _DECIMALS if is_geographic(grid.crs) else 3
    shapely.set_coordinates(shapes, np.column_stack(points).round(decimals) + 0.0)
    return np.asarray(shapely.set_srid(shapes, grid.srid or 0))
