"""Compute the extent, counts and level of detail of a vector file.

No result depends on the order of the features.
"""

import math
from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.lonlat import WORLD, polygons_of
from geo_assets.sources.scene_info import VectorInfo
from geo_assets.vector.formats.columns import type_name
from geo_assets.vector.formats.opening import Rows
from geo_assets.vector.formats.shapes import ProjectedShapes

_STEPS_PER_EDGE = 64
"""For lines and polygons, the top zoom should resolve a typical edge into this many steps."""
_STEPS_BETWEEN_POINTS = 1024
"""For points, the top zoom should resolve their average spacing into this many steps."""


class FileStatistics:
    """Collects the measurements of one file's geometries, a chunk at a time."""

    def __init__(self) -> None:
        # A row holds the bounds in degrees, the bounds on the grid, area, length and vertex count.
        self._measures = [np.empty((0, 11))]
        self._repaired = self._without_geometry = 0

    def add(self, projected: ProjectedShapes) -> list[int]:
        """Measure a chunk, and return the positions of its geometries that lie on the grid."""
        (drawn,) = np.nonzero(np.isfinite(projected.degrees[:, 0]))
        shapes = projected.shapes[drawn]
        sizes = shapely.area(shapes), shapely.length(shapes), shapely.get_num_coordinates(shapes)
        self._measures.append(
            np.column_stack([projected.degrees[drawn], shapely.bounds(shapes), *sizes])
        )
        self._repaired += projected.repaired
        self._without_geometry += projected.without_geometry
        return [*drawn.tolist()]

    def summarise(self, rows: Rows, names: Sequence[str]) -> VectorInfo:
        """Return the description of the file. `names` are the columns that go into the tiles."""
        measures = np.vstack(self._measures)
        areas, lengths, vertices = measures[:, 8:].T
        extent = _extent(measures[:, :4])
        footprint = _box(measures[:, 4:8], 1e-6)
        if (edges := (lengths / vertices)[lengths > 0]).size:
            detail = float(np.median(edges)) / _STEPS_PER_EDGE
        else:
            detail = math.sqrt(footprint.area / max(vertices.sum(), 1)) / _STEPS_BETWEEN_POINTS
        return VectorInfo(
            media_type=rows.media_type,
            srid=CRS(rows.crs).to_epsg(),
            crs=rows.crs,
            extent=polygons_of(extent & WORLD).wkb_hex,
            footprint=polygons_of(footprint).wkb_hex,
            columns=tuple((name, type_name(rows.dtypes[name])) for name in names),
            features=len(measures),
            repaired=self._repaired,
            without_geometry=self._without_geometry,
            outside_grid=len(rows.shapes) - len(measures) - self._without_geometry,
            area=math.fsum(areas),
            length=math.fsum(lengths),
            detail=detail,
        )


def _extent(bounds: NDArray[np.float64]) -> BaseGeometry:
    """Return the bounding box in degrees, or two boxes if the features are over 180° apart.

    The two boxes hold the eastern and the western features, which may meet at the antimeridian.
    """
    eastern = bounds[:, 0] >= 0
    if eastern.any() and not eastern.all() and np.ptp(bounds[:, ::2]) > 180:
        return shapely.union(_box(bounds[eastern], 1e-7), _box(bounds[~eastern], 1e-7))
    return _box(bounds, 1e-7)


def _box(bounds: NDArray[np.float64], margin: float) -> BaseGeometry:
    """Return the box around all the bounds. The margin gives even a single point an area."""
    if not len(bounds):
        return shapely.Polygon()
    (west, south), (east, north) = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)
    box: BaseGeometry = shapely.box(west - margin, south - margin, east + margin, north + margin)
    return box
