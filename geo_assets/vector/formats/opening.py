"""Read the rows of a vector file from a temporary copy.

The copy holds only the files that the scene's digest covers, so GDAL cannot be affected by others.
"""

import shutil
import warnings
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import pyogrio
from pyogrio.errors import CRSError, DataLayerError, DataSourceError

from geo_assets.core.errors import SourceError
from geo_assets.core.feature_properties import column_names
from geo_assets.core.gdal import PYOGRIO, without_user_options
from geo_assets.core.locations import is_remote
from geo_assets.core.temporary import temporary_folder
from geo_assets.project import ResolvedLayer
from geo_assets.sources.access import as_source_errors, check_unchanged
from geo_assets.sources.file_names import is_csv
from geo_assets.sources.files import GDB_CATALOG, SceneFiles
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.vector_files import VECTOR_MEDIA_TYPES, geojson
from geo_assets.sources.vector_files.archives import plain_name, unzip
from geo_assets.sources.vector_files.counts import correct_count
from geo_assets.sources.vector_files.ogr import Batch, OgrLayer, layer_names, open_layer
from geo_assets.storage.remote.objects import RangeReader
from geo_assets.vector.formats.csv_table import read_csv
from geo_assets.vector.formats.rows import Rows, crs_or_setting

_PARQUET = (".parquet", ".geoparquet")
_SUPPORTED = (
    ".shp",
    ".gpkg",
    ".fgb",
    ".gdb",
    ".gml",
    ".kml",
    ".csv",
    ".tsv",
    *_PARQUET,
    *geojson.SUFFIXES,
)
_KML_DISPLAY = ("altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon")
"""The columns in which GDAL says how Google Earth draws a feature."""


@contextmanager
def reporting_errors(files: SceneFiles) -> Iterator[None]:
    """Turn an error while reading a scene into a SourceError that names the file.

    If the files have changed since they were listed, raise SceneChanged instead, even if reading
    succeeded.
    """
    try:
        yield
    except UnusableScene as error:
        check_unchanged(files)
        raise SourceError(f"{files.label} {error}") from None
    except OSError as error:
        check_unchanged(files)
        raise SourceError(
            f"{error.filename or files.label} cannot be read: {error.strerror}.\n"
            "Restore it, or give this user the right to read it."
        ) from None
    check_unchanged(files)


def read_rows(files: SceneFiles, layer: ResolvedLayer) -> Generator[Rows, None, None]:
    """Copy a scene's files to a temporary folder, and yield their rows in batches.

    Call this inside `reporting_errors`, which adds the file's name to an UnusableScene.
    """
    with _opened(files, layer) as tables:
        path, name = _choose(tables, layer)
        if is_csv(path.name):
            yield from read_csv(path, layer)
        elif path.suffix in _PARQUET:
            from geo_assets.vector.formats.parquet import read_parquet  # It is slow to import.

            yield from read_parquet(path, layer)
        else:
            # A KML file's folders are layers to GDAL, but are usually one set of features.
            names = layer_names(path) if path.suffix == ".kml" and not name else [name]
            if not names:
                raise UnusableScene("holds no features.\nDeliver it again, or exclude it.")
            for each in names:
                yield from _read(path, each, layer)


def table_names(files: SceneFiles, layer: ResolvedLayer) -> list[str]:
    """Return the values of `source_layer` that choose among a scene's tables."""
    with _opened(files, layer) as tables:
        return list(tables)


@contextmanager
def _opened(
    files: SceneFiles, layer: ResolvedLayer
) -> Iterator[dict[str, tuple[Path, str | None]]]:
    """Yield the tables in a copy of a scene, and explain any error from reading them."""
    section = f"[layers.{layer.name}]"
    with (
        temporary_folder() as folder,
        without_user_options(PYOGRIO),
        warnings.catch_warnings(action="ignore"),
    ):
        pyogrio.set_gdal_config_options({"GML_DOWNLOAD_SCHEMA": False})
        try:
            yield _tables(_copy(files, layer, folder), layer)
        except UnicodeError:
            raise UnusableScene(
                f"has text that is not {layer.settings.encoding or 'UTF-8'}.\nSave it as UTF-8 or, "
                f"for a shapefile or a CSV file, set its true encoding under {section}, such as "
                '"CP1252".'
            ) from None
        except CRSError:
            raise UnusableScene("has a damaged coordinate system.\nDeliver it again.") from None
        except (DataSourceError, DataLayerError, zipfile.BadZipFile, zlib.error) as error:
            cause = str(error).replace(f"{folder}/", "").partition("; It might")[0].rstrip(".")
            raise UnusableScene(
                f"cannot be read as vectors: {cause}.\n"
                f"Deliver it again, or add it to exclude under {section}."
            ) from None


def _copy(files: SceneFiles, layer: ResolvedLayer, folder: Path) -> dict[str, Path]:
    """Copy a scene into `folder`, unzip it if necessary, and return its vector files by stem."""
    if not files.rasters[0].size:
        raise UnusableScene("is empty.\nDeliver it again, or exclude it.")
    if is_geodatabase := files.rasters[0].name == GDB_CATALOG:
        if not files.members:
            raise UnusableScene("is a File Geodatabase on a server.\nZip it, or copy it to a disk.")
        (folder := folder / "file.gdb").mkdir()
    for file in files.all:
        copy = folder / (file.name if is_geodatabase else plain_name("file", file.name))
        if not is_remote(file.location):
            shutil.copyfile(file.location, copy)
            continue
        with as_source_errors(files), copy.open("wb") as target:
            reader = RangeReader(file.location, file.version, file.size, layer.s3)
            shutil.copyfileobj(reader, target, 1 << 20)
    if is_geodatabase:
        return {"": folder}
    main = folder / plain_name("file", name := files.rasters[0].name)
    return unzip(main) if main.suffix in (".zip", ".kmz") else {PurePosixPath(name).stem: main}


def _tables(paths: dict[str, Path], layer: ResolvedLayer) -> dict[str, tuple[Path, str | None]]:
    """Return the file of each table and, if the file may hold several, its name in that file.

    `source_layer` selects such a table by its name, and any other file by its stem.
    """
    candidates: dict[str, tuple[Path, str | None]] = {}
    if not (layer.settings.xy or layer.settings.wkt):  # A zip may hold a table of metadata.
        paths = {stem: path for stem, path in paths.items() if not is_csv(path.name)} or paths
    for stem, path in paths.items():
        if path.suffix not in _SUPPORTED:
            raise UnusableScene(
                f"is or holds {path.suffix}, which is not supported.\n"
                "Convert it to GeoPackage with `ogr2ogr`, or exclude it."
            )
        for suffix in (".shx", ".dbf") if path.suffix == ".shp" else ():
            if not path.with_suffix(suffix).exists():
                raise UnusableScene(
                    f"lacks {stem}{suffix}.\nDeliver the shapefile with all its parts."
                )
        is_chosen_folder = path.suffix == ".kml" and layer.settings.source_layer not in (None, stem)
        if path.suffix in (".gpkg", ".gdb", ".gml") or is_chosen_folder:
            correct_count(path)
            candidates |= {name: (path, name) for name in layer_names(path)}
        else:
            candidates[stem] = path, None
    return candidates


def _choose(
    candidates: dict[str, tuple[Path, str | None]], layer: ResolvedLayer
) -> tuple[Path, str | None]:
    wanted = layer.settings.source_layer
    if wanted in candidates or (len(candidates) == 1 and not wanted):
        return candidates[wanted or next(iter(candidates))]
    if not candidates:
        raise UnusableScene("holds no layer of features.\nDeliver it again, or exclude it.")
    raise UnusableScene(
        f"has {f'no layer {wanted}' if wanted else f'{len(candidates)} layers'}.\n"
        f"Set source_layer under [layers.{layer.name}] to one of these: {', '.join(candidates)}."
    )


def _read(path: Path, name: str | None, layer: ResolvedLayer) -> Iterator[Rows]:
    """Read one layer of a copied file. This may change or delete the copy."""
    settings, collection = layer.settings, None
    if path.suffix in geojson.SUFFIXES:
        collection = geojson.parse_geojson(path)
        path.unlink()
        collection.write_shapes(path := path.with_suffix(".geojson"))
    if path.suffix != ".gpkg":  # `_tables` has already checked a GeoPackage.
        correct_count(path)
    source = open_layer(path, name, settings.encoding)
    if source.driver not in VECTOR_MEDIA_TYPES:
        raise UnusableScene(
            f"is in the {source.driver} format, which is not supported.\nSave it as GeoPackage."
        )
    for batch in source.batches():
        yield _as_rows(source, batch, collection, layer)


def _as_rows(source: OgrLayer, batch: Batch, collection: Any, layer: ResolvedLayer) -> Rows:
    """Name the columns of a batch. Those of GeoJSON come from its parsed `collection`."""
    metadata, ids, shapes, values = batch
    if shapes is None:
        raise UnusableScene("has no shapes.\nDeliver it again, or exclude it.")
    names, types, id_name, id_type = (
        metadata["fields"],
        metadata["dtypes"],
        source.fid_column,
        "int64",
    )
    if collection:
        names, values, ids = collection.columns, [*collection.columns.values()], collection.ids
        types, id_name = map(geojson.declared_type, values), "id"
        id_type = geojson.declared_type(ids)
        if len(ids) != len(shapes):
            raise UnusableScene(
                "has a feature that cannot be read.\nDeliver it again, or exclude it."
            )
    names = column_names(names)
    columns, dtypes = dict(zip(names, values, strict=True)), dict(zip(names, types, strict=True))
    if id_column := None if id_name in columns else id_name:
        columns[id_column], dtypes[id_column] = ids, id_type
    # A GeoPackage's name for a missing CRS begins with "Undefined".
    crs = crs_or_setting(
        None if "Undefined" in (metadata["crs"] or "")[:40] else metadata["crs"], layer
    )
    technical = {"LIBKML": _KML_DISPLAY, "GML": ("gml_id",)}.get(source.driver, ())
    return Rows(
        VECTOR_MEDIA_TYPES[source.driver], crs, shapes, columns, dtypes, id_column, technical
    )
