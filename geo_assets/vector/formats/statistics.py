"""Compute the extent, counts and level of detail of a vector file.

No result depends on the order of the features.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.lonlat import WORLD, polygons_of
from geo_assets.vector.formats.columns import type_name

Numbers = NDArray[Any]

_IS_LOW = np.array([True, True, False, False] * 2)
_STEPS_PER_EDGE = 64
"""For lines and polygons, the top zoom should resolve a typical edge into this many steps."""
_STEPS_BETWEEN_POINTS = 1024
"""For points, the top zoom should resolve their average spacing into this many steps."""


class FileStatistics:
    """Collects the measurements of one file's geometries, a chunk at a time."""

    def __init__(self) -> None:
        # A row holds the bounds of many geometries in degrees, and then on the grid.
        self._bounds = [np.empty((0, 8))]
        self._sizes = [np.empty((0, 3))]

    def add(self, degrees: Numbers, bounds: Numbers, sizes: Sequence[Numbers]) -> None:
        """Take the bounds of some geometries, and their areas, lengths and numbers of vertices."""
        self._sizes.append(np.column_stack(sizes))
        both = np.column_stack([degrees, bounds])
        for side in (both[degrees[:, 0] >= 0], both[degrees[:, 0] < 0]):
            if len(side):
                self._bounds.append(np.where(_IS_LOW, side.min(axis=0), side.max(axis=0))[None])

    def summarise(self, crs: str, dtypes: Mapping[str, str]) -> dict[str, Any]:
        """Return what `measured` does, given the columns that go into the tiles."""
        bounds, (areas, lengths, vertices) = np.vstack(self._bounds), np.vstack(self._sizes).T
        return measured(
            crs, dtypes, _extent(bounds[:, :4]), bounds[:, 4:], areas, lengths, vertices
        )


def measured(
    crs: str,
    dtypes: Mapping[str, str],
    extent: BaseGeometry,
    bounds: Numbers,
    areas: Numbers,
    lengths: Numbers,
    vertices: Numbers,
) -> dict[str, Any]:
    """Return the fields of a `VectorInfo` that follow from a source's columns and geometries."""
    footprint = box_around(bounds, 1e-6)
    if (edges := (lengths / vertices)[lengths > 0]).size:
        detail = float(np.median(edges)) / _STEPS_PER_EDGE
    else:
        detail = math.sqrt(footprint.area / max(vertices.sum(), 1)) / _STEPS_BETWEEN_POINTS
    return {
        "srid": CRS(crs).to_epsg(),
        "crs": crs,
        "extent": polygons_of(extent & WORLD).wkb_hex,
        "footprint": polygons_of(footprint).wkb_hex,
        "columns": tuple((name, type_name(dtypes[name])) for name in sorted(dtypes)),
        "features": len(areas),
        "area": math.fsum(areas),
        "length": math.fsum(lengths),
        "detail": detail,
    }


def _extent(bounds: NDArray[np.float64]) -> BaseGeometry:
    """Return the bounding box in degrees, or two boxes if the features are over 180° apart.

    The two boxes hold the eastern and the western features, which may meet at the antimeridian.
    """
    eastern = bounds[:, 0] >= 0
    if eastern.any() and not eastern.all() and np.ptp(bounds[:, ::2]) > 180:
        return shapely.union(box_around(bounds[eastern], 1e-7), box_around(bounds[~eastern], 1e-7))
    return box_around(bounds, 1e-7)


def box_around(bounds: NDArray[np.float64], margin: float) -> BaseGeometry:
    """Return the box around all the bounds. The margin gives even a single point an area."""
    if not len(bounds):
        return shapely.Polygon()
    (west, south), (east, north) = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)
    box: BaseGeometry = shapely.box(west - margin, south - margin, east + margin, north + margin)
    return box
