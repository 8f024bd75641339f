"""Read a raster layer's cutline, which is the area outside which the layer is transparent."""

import json
import warnings
import zipfile
import zlib
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError
from shapely import MultiPolygon

from geo_assets.core.errors import SourceError
from geo_assets.core.gdal import PYOGRIO, without_user_options
from geo_assets.core.geometry.datums import transformation_digest
from geo_assets.core.geometry.footprint import on_grid
from geo_assets.core.geometry.lonlat import polygons_of, to_lonlat
from geo_assets.core.grid import Grid
from geo_assets.core.temporary import temporary_folder
from geo_assets.project.references import Reference
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.vector_files import VECTOR_MEDIA_TYPES
from geo_assets.sources.vector_files.archives import unzip
from geo_assets.sources.vector_files.counts import correct_count
from geo_assets.sources.vector_files.geojson import SUFFIXES, parse_geojson

MEDIA_TYPES = {
    **VECTOR_MEDIA_TYPES,
    "KML": "application/vnd.google-earth.kml+xml",
    "LIBKML": "application/vnd.google-earth.kml+xml",
}
"""The media type of each GDAL driver that may read a cutline.

These formats keep their geometries in the file itself, so the file's digest covers them.
"""
_SIGNATURES = {b"PK": ".zip", b"SQLite format 3": ".gpkg", b"fgb": ".fgb"}


@dataclass(frozen=True, slots=True)
class Cutline:
    """The union of the polygons in a cutline file."""

    media_type: str
    extent: MultiPolygon
    """The area in longitude and latitude."""
    area: MultiPolygon
    """The area in the grid's CRS."""
    transformation: str | None
    """A digest of the datum transformations from the file's CRS, or None if none is needed."""

    def trim(self, footprint: MultiPolygon, pixel_size: float) -> MultiPolygon:
        """Clip a scene's footprint to a simplified outline that is slightly larger than the
        cutline.

        The result is used for planning, where few vertices matter more than precision. Rendering
        applies the exact cutline.
        """
        tolerance = 16 * pixel_size
        simplified = polygons_of(self.area & footprint.envelope).simplify(tolerance)
        return polygons_of(footprint & simplified.buffer(1.1 * tolerance, join_style="mitre"))


@lru_cache(8)
def load_cutline(file: Reference, grid: Grid) -> Cutline:
    """Return the union of the polygons in a cutline file, placed on the grid.

    The result is cached for the life of the process. That is safe because this function never reads
    the user's file: it parses `file.data`, and the cache's key includes the digest of that content.

    Raises:
        SourceError: If the file is not one layer of polygons with a coordinate system.
    """
    try:
        driver, crs, area = _read(file.data)
        extent = polygons_of(shapely.union_all([to_lonlat(part, crs) for part in area.geoms]))
    except (ValueError, ProjError) as error:
        raise SourceError(
            f"{file.path} cannot be a cutline: {error}.\nSave one layer of polygons, with its "
            "coordinate system, as GeoJSON, GeoPackage or a shapefile."
        ) from None
    is_in_grid_crs = CRS(crs).equals(grid.crs) and not CRS(crs).is_geographic
    area = area if is_in_grid_crs else on_grid(extent, grid)
    return Cutline(MEDIA_TYPES[driver], extent, area, transformation_digest(crs, grid.crs))


def _read(data: bytes) -> tuple[str, str, MultiPolygon]:
    """Return the file's GDAL driver, its CRS and the union of its polygons.

    Raises:
        ValueError: If the file cannot be a cutline. The message is a clause that gives the cause.
    """
    # pyogrio is imported late because it loads its own copy of GDAL, which few layers need.
    from pyogrio.errors import DataLayerError, DataSourceError

    from geo_assets.sources.vector_files.ogr import layer_names, open_layer

    try:
        with (
            temporary_folder() as folder,
            without_user_options(PYOGRIO),
            warnings.catch_warnings(action="ignore"),
        ):
            path = _readable_copy(data, folder)
            if len(names := layer_names(path)) != 1:
                raise ValueError(f"it has {len(names)} layers")
            ogr_layer = open_layer(path, names[0])
            if (driver := ogr_layer.driver) not in MEDIA_TYPES:
                raise ValueError(f"it is in the {driver} format")
            metadata, _, shapes, _ = replace(ogr_layer, encoding=None).read(columns=[])
    except UnusableScene as error:
        raise ValueError(f"it {str(error).splitlines()[0].removesuffix('.')}") from None
    except (DataSourceError, DataLayerError, zipfile.BadZipFile, zlib.error):
        raise ValueError("it is damaged, or not a vector file in UTF-8") from None
    with np.errstate(invalid="ignore"):
        geometries = shapely.from_wkb([] if shapes is None else shapes, on_invalid="fix")
    if not np.isfinite(shapely.get_coordinates(geometries)).all():
        raise ValueError("it has a coordinate that is not a finite number")
    repaired = shapely.make_valid(geometries, method="structure")
    area = shapely.union_all([polygons_of(geometry) for geometry in repaired if geometry])
    if area.is_empty:
        raise ValueError("it holds no polygons")
    if not metadata["crs"]:
        raise ValueError("it has no coordinate system")
    return driver, metadata["crs"], polygons_of(area)


def _readable_copy(data: bytes, folder: Path) -> Path:
    """Write the cutline to `folder` in a form that GDAL reads completely, and return its path."""
    path = folder / f"cutline{_suffix_of(data)}"
    path.write_bytes(data)
    if path.suffix == ".zip":
        members = list(unzip(path).values())
        members = [member for member in members if member.suffix == ".shp"] or members
        if len(members) != 1:
            raise ValueError(f"it has {len(members)} layers")
        (path,) = members
    if path.suffix in SUFFIXES:
        # The properties are not used, so their text may be in any encoding.
        collection = parse_geojson(path, errors="replace")
        collection.write_shapes(path := path.with_suffix(".geojson"))
    correct_count(path)
    return path


def _suffix_of(data: bytes) -> str:
    """Choose a suffix from the file's content, because its name is not part of the recipe."""
    start = data[:1024].decode(json.detect_encoding(data), "replace")
    if start.lstrip().startswith("{"):
        return ".geojson"
    return next((suffix for magic, suffix in _SIGNATURES.items() if data.startswith(magic)), "")
