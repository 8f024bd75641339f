"""What a vector file's shapes add up to. None of it depends on their order."""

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
from geo_assets.vector.formats.shapes import Placed

_STEPS_PER_EDGE = 64
_STEPS_BETWEEN_POINTS = 1024


class Tally:
    def __init__(self) -> None:
        self._measures = [np.empty((0, 11))]
        self._repaired = self._without_geometry = 0

    def add(self, placed: Placed) -> list[int]:
        """Returns the positions of those that have a shape on the grid."""
        (drawn,) = np.nonzero(np.isfinite(placed.degrees[:, 0]))
        shapes = placed.shapes[drawn]
        sizes = shapely.area(shapes), shapely.length(shapes), shapely.get_num_coordinates(shapes)
        self._measures.append(
            np.column_stack([placed.degrees[drawn], shapely.bounds(shapes), *sizes])
        )
        self._repaired += placed.repaired
        self._without_geometry += placed.without_geometry
        return [*drawn.tolist()]

    def table(self, rows: Rows, names: Sequence[str]) -> VectorInfo:
        measures = np.vstack(self._measures)
        areas, lengths, corners = measures[:, 8:].T
        extent = _extent(measures[:, :4])
        footprint = _box(measures[:, 4:8], 1e-6)
        if (edges := (lengths / corners)[lengths > 0]).size:
            detail = float(np.median(edges)) / _STEPS_PER_EDGE
        else:
            detail = math.sqrt(footprint.area / max(corners.sum(), 1)) / _STEPS_BETWEEN_POINTS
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
    """A box, or one on each side of 180°."""
    eastern = bounds[:, 0] >= 0
    if eastern.any() and not eastern.all() and np.ptp(bounds[:, ::2]) > 180:
        return shapely.union(_box(bounds[eastern], 1e-7), _box(bounds[~eastern], 1e-7))
    return _box(bounds, 1e-7)


def _box(bounds: NDArray[np.float64], margin: float) -> BaseGeometry:
    """The margin gives an area even to one point."""
    if not len(bounds):
        return shapely.Polygon()
    (west, south), (east, north) = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)
    box: BaseGeometry = shapely.box(west - margin, south - margin, east + margin, north + margin)
    return box
