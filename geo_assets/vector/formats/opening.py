"""A vector file's rows, read from a copy that holds only what the scene's digest covers."""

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
    media_type: str
    crs: str
    shapes: NDArray[np.object_]
    """WKB, or None."""
    columns: dict[str, NDArray[Any]]
    dtypes: dict[str, str]
    """As the file declares them. Integers beside nulls are floats, or objects if large."""
    numbering: str | None
    """The column that is the file's own ids. They often change with each export."""


@contextmanager
def blaming(files: SceneFiles) -> Iterator[None]:
    """Makes an Unusable a SourceError, unless the files have changed meanwhile."""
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
    """Use it inside `blaming`."""
    table = f"[layers.{layer.name}]"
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
                f'for a shapefile, set its true encoding under {table}, such as "CP1252".'
            ) from None
        except CRSError:
            raise UnusableScene("has a damaged coordinate system.\nDeliver it again.") from None
        except (DataSourceError, DataLayerError, zipfile.BadZipFile, zlib.error) as error:
            cause = str(error).replace(f"{folder}/", "").partition("; It might")[0].rstrip(".")
            raise UnusableScene(
                f"cannot be read as vectors: {cause}.\n"
                f"Deliver it again, or add it to exclude under {table}."
            ) from None


def _copy(files: SceneFiles, layer: ResolvedLayer, folder: Path) -> dict[str, Path]:
    """The vector files that it is or holds, by their stems."""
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
    """The file and the layer in it. Only a GeoPackage's layers go by names of their own."""
    found: dict[str, tuple[Path, str | None]] = {}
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
            found |= {name: (path, name) for name in layer_names(path)}
        else:
            found[stem] = path, None
    wanted = layer.settings.source_layer
    if wanted in found or (len(found) == 1 and not wanted):
        return found[wanted or next(iter(found))]
    if not found:
        raise UnusableScene("holds no layer of features.\nDeliver it again, or exclude it.")
    raise UnusableScene(
        f"has {f'no layer {wanted}' if wanted else f'{len(found)} layers'}.\n"
        f"Set source_layer under [layers.{layer.name}] to one of these: {', '.join(found)}."
    )


def _read(path: Path, name: str | None, layer: ResolvedLayer) -> Rows:
    settings, collection = layer.settings, None
    if path.suffix in geojson.SUFFIXES:
        collection = geojson.parse_geojson(path)
        path.unlink()
        collection.write_shapes(path := path.with_suffix(".geojson"))
    if path.suffix != ".gpkg":  # That was checked before its layers were listed.
        correct_count(path)
    source = open_layer(path, name, settings.encoding)
    if source.driver not in VECTOR_MEDIA_TYPES:
        raise UnusableScene(
            f"is in the {source.driver} format, which is not supported.\nSave it as GeoPackage."
        )
    facts, ids, shapes, values = source.read()
    if shapes is None:
        raise UnusableScene("has no shapes.\nDeliver it again, or exclude it.")
    names, types, id_name, id_type = facts["fields"], facts["dtypes"], source.fid_column, "int64"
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
    if numbering := None if id_name in columns else id_name:
        columns[numbering], dtypes[numbering] = ids, id_type
    crs = facts["crs"]
    if not crs or "Undefined" in crs[:40]:  # As a GeoPackage calls none.
        crs = settings.crs
    if not crs:
        raise UnusableScene(
            "has no coordinate system.\n"
            f'Deliver it with one (for a shapefile, its .prj), or set crs = "EPSG:…" under '
            f"[layers.{layer.name}]."
        )
    return Rows(VECTOR_MEDIA_TYPES[source.driver], crs, shapes, columns, dtypes, numbering)
