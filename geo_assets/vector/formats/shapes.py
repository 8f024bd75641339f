"""Project geometries onto a grid, repair them, and put them in a canonical form.

The same geometry then has the same bytes, and so the same digest, whichever format it came from.
"""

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
"""The decimals of a degree that are kept. That is about a centimetre, and is common in GeoJSON."""
_UNDIRECTED = [GeometryType.POLYGON, GeometryType.MULTIPOLYGON, GeometryType.MULTIPOINT]
_MULTIPLE = [GeometryType.MULTIPOINT, GeometryType.MULTILINESTRING, GeometryType.MULTIPOLYGON]


@dataclass(frozen=True, slots=True)
class ProjectedShapes:
    """The geometries of a chunk of rows, with masks of those that were invalid or missing."""

    shapes: Shapes
    """The geometries in the grid's CRS. An entry is None or empty if no part of it is on the grid.
    """
    degrees: NDArray[np.float64]
    """The bounds of each geometry in longitude and latitude, or NaN if it is None or empty."""
    repaired: NDArray[np.bool_]
    without_geometry: NDArray[np.bool_]

    @property
    def drawn(self) -> NDArray[np.bool_]:
        """A mask of the geometries that lie on the grid."""
        return np.isfinite(self.degrees[:, 0])


def project_shapes(wkb: Shapes, crs: str, grid: Grid, rows: NDArray[Any] | None) -> ProjectedShapes:
    """Repair WKB geometries, split them at the antimeridian, and clip and project them to the grid.

    `rows` holds the number of each geometry in its file, if it has one, for error messages.

    Raises:
        UnusableScene: If a geometry cannot be parsed, or does not lie on the Earth.
    """
    try:
        with np.errstate(invalid="ignore"):
            shapes = shapely.from_wkb(wkb, on_invalid="fix")
    except (ShapelyError, NotImplementedError) as error:
        raise UnusableScene(
            f"has a shape that cannot be drawn: {error}.\nSave it as polygons."
        ) from None
    shapes[shapely.is_empty(shapes)] = None
    if (raised := shapely.has_z(shapes) | shapely.has_m(shapes)).any():
        shapes[raised] = shapely.force_2d(shapes[raised])
    crosses = _to_degrees(shapes, crs, rows)
    shapes = _canonical(shapes)
    invalid = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    # Count only the geometries that are invalid in the file, not those that rounding made invalid.
    repaired = invalid.copy()
    repaired[invalid] = ~shapely.is_valid(shapely.from_wkb(wkb[invalid], on_invalid="fix"))
    shapes[crosses] = [split(shape, wraps=bool(period_of(crs))) for shape in shapes[crosses]]
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    without_geometry = shapely.is_missing(shapes) | shapely.is_empty(shapes)

    extent, degrees = _grid_extent(grid), shapely.bounds(shapes)
    outside = np.isfinite(degrees[:, 0])
    if outside.any() and extent.covers(shapely.box(*shapely.total_bounds(shapes))):
        outside[:] = False
    outside[outside] = ~shapely.covers(extent, shapes[outside])
    shapes[outside] = _clipped(shapes[outside], extent)
    altered = crosses | invalid | outside
    shapes[altered] = _canonical(shapes[altered])
    degrees[altered] = shapely.bounds(shapes[altered])
    return ProjectedShapes(_on_grid(shapes, grid), degrees, repaired, without_geometry)


def _to_degrees(shapes: Shapes, crs: str, rows: NDArray[Any] | None) -> NDArray[np.bool_]:
    """Transform geometries to rounded longitude and latitude, in place.

    Return a mask of the geometries that may cross the antimeridian or lie beyond it.
    """
    try:
        project = transformer(crs, LONLAT, unwrapped=bool(period_of(crs)))
    except ProjError:
        raise UnusableScene(
            "has a coordinate system that cannot be placed on the Earth.\n"
            "Deliver it with its true coordinate system, or exclude it."
        ) from None
    points = np.column_stack(project.transform(*shapely.get_coordinates(shapes).T))
    if not (on_earth := np.abs(points) <= (540, 90.001)).all():
        row = shapely.get_coordinates(shapes, return_index=True)[1][on_earth.all(axis=1).argmin()]
        first = "" if rows is None else f", first in feature {rows[row]}"
        raise UnusableScene(
            f"has coordinates that lie off the Earth in {CRS(crs).name}{first}.\n"
            "Deliver it with its true coordinate system. GeoJSON that names no coordinate system "
            "is read as degrees, and xy names the longitude or the easting first."
        )
    shapely.set_coordinates(shapes, points.round(_DECIMALS) + 0.0)  # Adding 0 turns -0 into 0.
    west, _, east, _ = shapely.bounds(shapes).T
    return np.asarray((west < -180) | (east > 180) | (east - west > 180))


def _canonical(shapes: Shapes) -> Shapes:
    """Unwrap multi-geometries of one part, and normalise the order of rings and points, in place.

    A line keeps its direction, which may have a meaning, such as the flow of a river.
    """
    kinds = shapely.get_type_id(shapes)
    single_part = np.isin(kinds, _MULTIPLE) & (shapely.get_num_geometries(shapes) == 1)
    shapes[single_part] = shapely.get_geometry(shapes[single_part], 0)
    undirected = np.isin(kinds, _UNDIRECTED)
    shapes[undirected] = shapely.normalize(shapes[undirected])
    return shapes


def _clipped(shapes: Shapes, extent: BaseGeometry) -> Shapes:
    """Clip geometries to the extent. A line or polygon that only touches its edge becomes None."""
    inside = shapely.intersection(shapely.make_valid(shapes), extent)
    inside[shapely.get_dimensions(inside) < shapely.get_dimensions(shapes)] = None
    return inside


@cache
def _grid_extent(grid: Grid) -> BaseGeometry:
    """Return the area that the grid covers, in longitude and latitude."""
    if is_geographic(grid.crs):
        extent = WORLD & shapely.box(*grid.matrices.bounds)
    else:
        zoom = grid.matrices.min_zoom
        roots = (Tile(zoom, x, y) for x, y in np.ndindex(grid.shape(zoom)))
        extent = shapely.union_all([lonlat_outline(tile, grid) for tile in roots])
    return shapely.set_precision(extent, 10.0**-_DECIMALS)


def _on_grid(shapes: Shapes, grid: Grid) -> Shapes:
    """Transform geometries from longitude and latitude to the grid's CRS, and round them."""
    if not period_of(grid.crs):
        # Parallels and meridians are curved in this CRS, so long edges need more vertices.
        shapes = shapely.segmentize(shapes, 0.25)
    points = transformer(LONLAT, grid.crs).transform(*shapely.get_coordinates(shapes).T)
    decimals = _DECIMALS if is_geographic(grid.crs) else 3
    shapely.set_coordinates(shapes, np.column_stack(points).round(decimals) + 0.0)
    return np.asarray(shapely.set_srid(shapes, grid.srid or 0))
