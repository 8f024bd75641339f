"""Turn a map of cells into polygons that lie within its set cells."""

import cv2
import numpy as np
import shapely
from shapely import MultiPolygon, Polygon

from geo_assets.core.geometry.lonlat import polygons_of
from geo_assets.raster.render.pixels import Bytes

MAX_VERTICES = 4_000
"""An outline is simplified to at most this many vertices, because the journal keeps it."""
_SPECK = 64
"""A hole or an island of fewer cells than this is ignored."""
_PAD = 64
"""The map's edge is repeated for this many cells, so that shrinking leaves it where it is."""


def outline_of(cells: Bytes) -> MultiPolygon:
    """Return the area of the cells that are not 0, in which a cell's side is 1.

    An outline that runs only along rows and columns is exact. Any other lies a little inside.
    """
    padded = np.pad(cells, _PAD, mode="edge")
    contours, hierarchy = cv2.findContours(padded, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(contour) for contour in contours]
    tolerance = 1.0
    while True:
        large = [index for index, area in enumerate(areas) if area >= _SPECK * tolerance**2]
        rings = {i: cv2.approxPolyDP(contours[i], tolerance, closed=True) for i in large}
        if sum(map(len, rings.values())) <= MAX_VERTICES:
            break
        tolerance *= 2
    holes: dict[int, list[np.ndarray]] = {i: [] for i in rings if hierarchy[0, i, 3] < 0}
    for index, ring in rings.items():
        if (parent := hierarchy[0, index, 3]) in holes and len(ring) > 2:
            holes[parent].append(ring[:, 0])
    polygons = [Polygon(rings[i][:, 0], holes[i]) for i in holes if len(rings[i]) > 2]
    area = shapely.union_all(shapely.make_valid(polygons, method="structure"))
    # A contour runs through the centres of the outermost cells, half a cell inside their edges.
    is_exact = all(len(ring) == len(contours[index]) for index, ring in rings.items())
    area = area.buffer(0.5 if is_exact else 0.5 - tolerance, join_style="mitre", mitre_limit=2)
    height, width = cells.shape
    moved = shapely.transform(area, lambda points: points + 0.5 - _PAD)
    return polygons_of(moved & shapely.box(0, 0, width, height))
