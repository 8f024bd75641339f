"""A layer's cutline: the polygons outside which it shows nothing."""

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
"""Each of these holds its shapes in the bytes that were hashed."""
_SIGNATURES = {b"PK": ".zip", b"SQLite format 3": ".gpkg", b"fgb": ".fgb"}


@dataclass(frozen=True, slots=True)
class Cutline:
    media_type: str
    extent: MultiPolygon
    """In longitude and latitude."""
    area: MultiPolygon
    """In the grid's CRS."""
    transformation: str | None
    """A digest of the datum transformations that placed it, if it needs any."""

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
    area = area if same else on_grid(extent, grid)
    return Cutline(MEDIA_TYPES[driver], extent, area, transformation_digest(crs, grid.crs))


def _read(data: bytes) -> tuple[str, str, MultiPolygon]:
    # pyogrio loads a GDAL of its own, which few layers need.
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
            layer = open_layer(path, names[0])
            if (driver := layer.driver) not in MEDIA_TYPES:
                raise ValueError(f"it is in the {driver} format")
            facts, _, shapes, _ = replace(layer, encoding=None).read(columns=[])
    except UnusableScene as error:
        raise ValueError(f"it {str(error).splitlines()[0].removesuffix('.')}") from None
    except (DataSourceError, DataLayerError, zipfile.BadZipFile, zlib.error):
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


def _readable_copy(data: bytes, folder: Path) -> Path:
    """Write the cutline as a file from which GDAL reads all the shapes."""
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
    """Choose by content, because the file's name is not part of the recipe."""
    start = data[:1024].decode(json.detect_encoding(data), "replace")
    if start.lstrip().startswith("{"):
        return ".geojson"
    return next((suffix for magic, suffix in _SIGNATURES.items() if data.startswith(magic)), "")
