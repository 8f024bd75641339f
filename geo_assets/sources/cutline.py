"""Read a raster layer's cutline, which is the area outside which its scenes are not drawn."""

import json
import math
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS
from pyproj.exceptions import ProjError
from shapely import MultiPolygon
from shapely.geometry.base import BaseGeometry

from geo_assets.core.errors import SourceError
from geo_assets.core.gdal import PYOGRIO, without_user_options
from geo_assets.core.geometry.footprint import on_grid, projected
from geo_assets.core.geometry.lonlat import is_geographic, polygons_of, to_lonlat, transformer
from geo_assets.core.geometry.scale import nominal_scale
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
_STEP = 500
"""The longest edge, in metres, that is projected as a straight line.

It is fixed, so that an edit to one part of a polygon moves no other part.
"""
_MAX_DIRECT_SPAN = 30
"""A polygon that spans more degrees than this may cross one of the grid's cuts."""


@dataclass(frozen=True, slots=True)
class Cutline:
    """The polygons in a cutline file."""

    media_type: str
    extent: MultiPolygon
    """The union of the polygons, in longitude and latitude."""
    area: MultiPolygon
    """The union of the polygons, in the grid's CRS."""
    polygons: Mapping[str, MultiPolygon]
    """The area in the grid's CRS for each value of the column that matches polygons to scenes."""
    ignored: int
    """The number of features that have no area, such as points and lines."""


class _Contents(NamedTuple):
    driver: str
    crs: str
    shapes: list[MultiPolygon]
    values: list[str]
    """Each shape's value in the chosen column."""
    ignored: int


@lru_cache(8)
def load_cutline(
    file: Reference, grid: Grid, column: str | None = None, purpose: str = "be a cutline"
) -> Cutline:
    """Return the polygons in a cutline file, placed on the grid.

    The result is cached for the life of the process. That is safe because this function never reads
    the user's file: it parses `file.data`, and the cache's key includes the digest of that content.

    Raises:
        SourceError: If the file is not one layer of polygons with a coordinate system, or if it
            lacks the column.
    """
    groups = defaultdict[str, list[MultiPolygon]](list)
    try:
        driver, crs, shapes, values, ignored = _read(file, column)
        for shape, value in zip(shapes, values, strict=True):
            groups[value].append(shape)
        placed = {value: _placed(_union(group), crs, grid) for value, group in groups.items()}
    except (ValueError, ProjError) as error:
        raise SourceError(
            f"{file.path} cannot {purpose}: {error}.\nSave one layer of polygons, with its "
            "coordinate system, as GeoJSON, GeoPackage or a shapefile."
        ) from None
    extents, areas = zip(*placed.values(), strict=True)
    polygons = dict(zip(placed, areas, strict=True))
    return Cutline(MEDIA_TYPES[driver], _union(extents), _union(areas), polygons, ignored)


def load_redacted_area(file: Reference, grid: Grid) -> MultiPolygon:
    """Return the area that a file of polygons redacts, in the grid's CRS, or raise SourceError."""
    found = load_cutline(file, grid, None, "be used to redact")
    if found.ignored:
        raise SourceError(
            f"{found.ignored:,} of the features in {file.path} have no area, and so would hide "
            "nothing.\nTurn the points and lines into polygons, or remove them."
        )
    shapely.prepare(found.area)
    return found.area


def _placed(area: MultiPolygon, crs: str, grid: Grid) -> tuple[MultiPolygon, MultiPolygon]:
    """Return an area in longitude and latitude, and in the grid's CRS."""
    extents = [to_lonlat(part, crs) for part in area.geoms]
    if _is_crs_of(grid, crs):
        return _union(extents), area
    step = _STEP / nominal_scale(crs)
    parts: list[BaseGeometry] = []
    for part, extent in zip(area.geoms, extents, strict=True):
        west, south, east, north = extent.bounds
        if max(east - west, north - south) < _MAX_DIRECT_SPAN:
            direct = projected(part.segmentize(step), transformer(crs, grid.crs))
            if shapely.box(*grid.matrices.bounds).covers(direct.envelope):
                parts.append(shapely.make_valid(direct))
                continue
        parts.append(on_grid(extent, grid))
    return _union(extents), _union(parts)


@lru_cache(8)
def _is_crs_of(grid: Grid, crs: str) -> bool:
    return CRS(crs).equals(grid.crs) and not is_geographic(crs)


def _union(areas: Sequence[BaseGeometry]) -> MultiPolygon:
    return polygons_of(shapely.union_all(areas) if areas[1:] else areas[0])


def _read(file: Reference, column: str | None) -> _Contents:
    """Read the file's polygons. Without a column, the value of each is empty.

    Raises:
        ValueError: If the file cannot be a cutline. The message is a clause that gives the cause.
        SourceError: If it lacks the column.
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
            path, columns = _readable_copy(file.data, folder)
            if len(names := layer_names(path)) != 1:
                raise ValueError(f"it has {len(names)} layers")
            ogr_layer = open_layer(path, names[0])
            if (driver := ogr_layer.driver) not in MEDIA_TYPES:
                raise ValueError(f"it is in the {driver} format")
            ogr_layer = ogr_layer if column else replace(ogr_layer, encoding=None)
            metadata, _, shapes, fields = ogr_layer.read(columns=None if column else [])
    except UnusableScene as error:
        raise ValueError(f"it {str(error).splitlines()[0].removesuffix('.')}") from None
    except (DataSourceError, DataLayerError, UnicodeDecodeError, zipfile.BadZipFile, zlib.error):
        raise ValueError("it is damaged, or not a vector file in UTF-8") from None
    with np.errstate(invalid="ignore"):
        geometries = shapely.from_wkb([] if shapes is None else shapes, on_invalid="fix")
    if not np.isfinite(shapely.get_coordinates(geometries)).all():
        raise ValueError("it has a coordinate that is not a finite number")
    repaired = shapely.make_valid(geometries, method="structure")
    areas = {row: area for row, one in enumerate(repaired) if one and (area := polygons_of(one))}
    if not areas:
        raise ValueError("it holds no polygons")
    if not metadata["crs"]:
        raise ValueError("it has no coordinate system")
    columns = columns or dict(zip(metadata["fields"], fields, strict=True))
    if column and column not in columns:
        raise SourceError(
            f"{file.path} has no column {column!r}. Nothing was changed.\n"
            f"Set cutline.match to one of its columns: {', '.join(columns) or 'it has none'}."
        )
    values = [_as_text(columns[column][row]) if column else "" for row in areas]
    return _Contents(
        driver, metadata["crs"], list(areas.values()), values, len(repaired) - len(areas)
    )


def _as_text(value: object) -> str:
    """Return a column's value as text. A sheet's number may have been stored as a float."""
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value).strip()


def _readable_copy(data: bytes, folder: Path) -> tuple[Path, dict[str, NDArray[Any]]]:
    """Write the cutline to `folder` in a form that GDAL reads completely.

    Returns:
        The path, and the columns of a GeoJSON file, which the copy leaves out.
    """
    path, columns = folder / f"cutline{_suffix_of(data)}", {}
    path.write_bytes(data)
    if path.suffix == ".zip":
        members = list(unzip(path).values())
        members = [member for member in members if member.suffix == ".shp"] or members
        if len(members) != 1:
            raise ValueError(f"it has {len(members)} layers")
        (path,) = members
    if path.suffix in SUFFIXES:
        # Most properties are not used, so their text may be in any encoding.
        collection = parse_geojson(path, errors="replace")
        collection.write_shapes(path := path.with_suffix(".geojson"))
        columns = collection.columns
    correct_count(path)
    return path, columns


def _suffix_of(data: bytes) -> str:
    """Choose a suffix from the file's content, because its name is not part of the recipe."""
    start = data[:1024].decode(json.detect_encoding(data), "replace")
    if start.lstrip().startswith("{"):
        return ".geojson"
    return next((suffix for magic, suffix in _SIGNATURES.items() if data.startswith(magic)), "")
