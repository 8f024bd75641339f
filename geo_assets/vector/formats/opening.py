"""Read the rows of a vector file from a temporary copy.

The copy holds only the files that the scene's digest covers, so GDAL cannot be affected by others.
"""

import shutil
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyogrio.errors import CRSError, DataLayerError, DataSourceError

from geo_assets.core.errors import SourceError
from geo_assets.core.feature_properties import column_names
from geo_assets.core.gdal import PYOGRIO, without_user_options
from geo_assets.core.locations import is_remote
from geo_assets.core.temporary import temporary_folder
from geo_assets.project import ResolvedLayer
from geo_assets.sources.access import as_source_errors, check_unchanged
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.vector_files import VECTOR_MEDIA_TYPES, geojson
from geo_assets.sources.vector_files.archives import plain_name, unzip
from geo_assets.sources.vector_files.counts import correct_count
from geo_assets.sources.vector_files.ogr import layer_names, open_layer
from geo_assets.storage.remote.objects import RangeReader

_SUPPORTED = (".shp", ".gpkg", ".fgb", *geojson.SUFFIXES)


@dataclass(frozen=True, slots=True)
class Rows:
    """The geometries and columns of one layer of a vector file, as they were read."""

    media_type: str
    crs: str
    shapes: NDArray[np.object_]
    """The geometry of each row as WKB, or None for a row without one."""
    columns: dict[str, NDArray[Any]]
    dtypes: dict[str, str]
    """The type of each column, as the file declares it.

    An integer column that holds a null has an array of floats, or of objects if its values are
    large.
    """
    id_column: str | None
    """The name of the column that holds the file's own feature ids, if there is one.

    These ids often change with each export, so the column is used only if the settings name it.
    """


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


def read_rows(files: SceneFiles, layer: ResolvedLayer) -> Rows:
    """Copy a scene's files to a temporary folder, and read all their rows.

    Call this inside `reporting_errors`, which adds the file's name to an UnusableScene.
    """
    section = f"[layers.{layer.name}]"
    with (
        temporary_folder() as folder,
        without_user_options(PYOGRIO),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            return _read(*_choose(_copy(files, layer, folder), layer), layer)
        except UnicodeDecodeError:
            raise UnusableScene(
                f"has text that is not {layer.settings.encoding or 'UTF-8'}.\nSave it as UTF-8 or, "
                f'for a shapefile, set its true encoding under {section}, such as "CP1252".'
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
    for file in files.all:
        copy = folder / plain_name("file", file.name)
        if not is_remote(file.location):
            shutil.copyfile(file.location, copy)
            continue
        with as_source_errors(files), copy.open("wb") as target:
            reader = RangeReader(file.location, file.version, file.size, layer.s3)
            shutil.copyfileobj(reader, target, 1 << 20)
    main = folder / plain_name("file", name := files.rasters[0].name)
    return unzip(main) if main.suffix == ".zip" else {PurePosixPath(name).stem: main}


def _choose(paths: dict[str, Path], layer: ResolvedLayer) -> tuple[Path, str | None]:
    """Choose the layer to read. Return its file and, for a GeoPackage, its name in that file.

    `source_layer` selects a GeoPackage's layer by its name, and any other file by its stem.
    """
    candidates: dict[str, tuple[Path, str | None]] = {}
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
        if path.suffix == ".gpkg":
            correct_count(path)
            candidates |= {name: (path, name) for name in layer_names(path)}
        else:
            candidates[stem] = path, None
    wanted = layer.settings.source_layer
    if wanted in candidates or (len(candidates) == 1 and not wanted):
        return candidates[wanted or next(iter(candidates))]
    if not candidates:
        raise UnusableScene("holds no layer of features.\nDeliver it again, or exclude it.")
    raise UnusableScene(
        f"has {f'no layer {wanted}' if wanted else f'{len(candidates)} layers'}.\n"
        f"Set source_layer under [layers.{layer.name}] to one of these: {', '.join(candidates)}."
    )


def _read(path: Path, name: str | None, layer: ResolvedLayer) -> Rows:
    """Read one layer of a copied file. This may change or delete the copy."""
    settings, collection = layer.settings, None
    if path.suffix in geojson.SUFFIXES:
        collection = geojson.parse_geojson(path)
        path.unlink()
        collection.write_shapes(path := path.with_suffix(".geojson"))
    if path.suffix != ".gpkg":  # `_choose` has already checked a GeoPackage.
        correct_count(path)
    source = open_layer(path, name, settings.encoding)
    if source.driver not in VECTOR_MEDIA_TYPES:
        raise UnusableScene(
            f"is in the {source.driver} format, which is not supported.\nSave it as GeoPackage."
        )
    metadata, ids, shapes, values = source.read()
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
    crs = metadata["crs"]
    if not crs or "Undefined" in crs[:40]:  # This is a GeoPackage's name for a missing CRS.
        crs = settings.crs
    if not crs:
        raise UnusableScene(
            "has no coordinate system.\n"
            f'Deliver it with one (for a shapefile, its .prj), or set crs = "EPSG:…" under '
            f"[layers.{layer.name}]."
        )
    return Rows(VECTOR_MEDIA_TYPES[source.driver], crs, shapes, columns, dtypes, id_column)
