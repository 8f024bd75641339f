"""A layer's cutline: the polygons outside which it shows nothing."""

import warnings
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError
from shapely import MultiPolygon

from geo_assets.errors import SourceError
from geo_assets.grid import Grid
from geo_assets.project.references import Reference
from geo_assets.sources.footprint import on_grid
from geo_assets.sources.globe import polygons_of, to_lonlat
from geo_assets.sources.vectors import VECTOR_MEDIA_TYPES

MEDIA_TYPES = {
    **VECTOR_MEDIA_TYPES,
    "KML": "application/vnd.google-earth.kml+xml",
    "LIBKML": "application/vnd.google-earth.kml+xml",
}
"""Each of these holds its shapes in the bytes that were hashed."""


@dataclass(frozen=True, slots=True)
class Cutline:
    media_type: str
    extent: MultiPolygon
    """In longitude and latitude."""
    area: MultiPolygon
    """In the grid's CRS."""

    def trim(self, footprint: MultiPolygon, pixel_size: float) -> MultiPolygon:
        """To a little more than lies inside, with few corners. Tiles are cut exactly, later."""
        slack = 16 * pixel_size
        near = polygons_of(self.area & footprint.envelope).simplify(slack)
        return polygons_of(footprint & near.buffer(1.1 * slack, join_style="mitre"))


@lru_cache(8)
def load_cutline(file: Reference, grid: Grid) -> Cutline:
    """The union of the file's polygons. Raises SourceError."""
    try:
        driver, crs, area = _read(file.data)
        extent = polygons_of(shapely.union_all([to_lonlat(part, crs) for part in area.geoms]))
    except (ValueError, ProjError) as error:
        raise SourceError(
            f"{file.path} cannot be a cutline: {error}.\nSave one layer of polygons, with its "
            "coordinate system, as GeoJSON, GeoPackage or a shapefile."
        ) from None
    same = CRS(crs).equals(grid.crs) and not CRS(crs).is_geographic
    return Cutline(MEDIA_TYPES[driver], extent, area if same else on_grid(extent, grid))


def _read(data: bytes) -> tuple[str, str, MultiPolygon]:
    import pyogrio  # With a GDAL of its own, which few layers need.
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with warnings.catch_warnings(action="ignore"):  # That bytes have no file name's suffix.
            if len(layers := pyogrio.list_layers(data)) != 1:
                raise ValueError(f"it has {len(layers)} layers")
            if (driver := pyogrio.read_info(data)["driver"]) not in MEDIA_TYPES:
                raise ValueError(f"it is in the {driver} format")
            facts, _, shapes, _ = pyogrio.raw.read(data, columns=[], force_2d=True)
    except (DataSourceError, DataLayerError):
        raise ValueError("it is damaged, or not a vector file in UTF-8") from None
    with np.errstate(invalid="ignore"):
        geometries = shapely.from_wkb([] if shapes is None else shapes, on_invalid="fix")
    if not np.isfinite(shapely.get_coordinates(geometries)).all():
        raise ValueError("it has a coordinate that is no number")
    mended = shapely.make_valid(geometries, method="structure")
    area = shapely.union_all([polygons_of(one) for one in mended if one])
    if area.is_empty:
        raise ValueError("it holds no polygons")
    if not facts["crs"]:
        raise ValueError("it has no coordinate system")
    return driver, facts["crs"], polygons_of(area)
