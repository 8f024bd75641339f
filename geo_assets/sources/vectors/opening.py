"""A vector file's rows, read from a copy that holds only what the scene's digest covers."""

import shutil
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyogrio
from numpy.typing import NDArray
from pyogrio.errors import CRSError, DataLayerError, DataSourceError

from geo_assets.errors import SourceError
from geo_assets.locations import is_remote
from geo_assets.project import Layer
from geo_assets.remote.objects import RangeReader
from geo_assets.sources.faults import Unusable
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.opening import check_unchanged, restating
from geo_assets.sources.origins.names import is_vector, sidecar_names
from geo_assets.sources.vectors import VECTOR_MEDIA_TYPES
from geo_assets.sources.vectors.geojson import declared_type, take_columns

_JSON = (".geojson", ".json")
_SUPPORTED = (".shp", ".gpkg", ".fgb", *_JSON)


@dataclass(frozen=True, slots=True)
class Rows:
    media_type: str
    crs: str
    shapes: NDArray[np.object_]
    """WKB, or None."""
    columns: dict[str, NDArray[Any]]
    dtypes: dict[str, str]
    """As the file declares them. A column of numbers that has nulls is read as floats."""
    numbering: str | None
    """The column that is the file's own ids. They often change with each export."""


@contextmanager
def blaming(files: SceneFiles) -> Iterator[None]:
    """Makes an Unusable a SourceError, unless the files have changed meanwhile."""
    try:
        yield
    except Unusable as error:
        check_unchanged(files)
        raise SourceError(f"{files.label} {error}") from None
    except OSError as error:
        check_unchanged(files)
        raise SourceError(
            f"{error.filename or files.label} cannot be read: {error.strerror}.\n"
            "Restore it, or give this user the right to read it."
        ) from None
    check_unchanged(files)


def read_rows(files: SceneFiles, layer: Layer) -> Rows:
    """Use it inside `blaming`."""
    table = f"[layers.{layer.name}]"
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        folder = Path(scratch)
        try:
            return _read(*_choose(_copy(files, layer, folder), layer), layer)
        except UnicodeDecodeError:
            raise Unusable(
                f"has text that is not {layer.settings.encoding or 'UTF-8'}.\nSave it as UTF-8 or, "
                f'for a shapefile, set its true encoding under {table}, such as "CP1252".'
            ) from None
        except CRSError:
            raise Unusable("has a damaged coordinate system.\nDeliver it again.") from None
        except (DataSourceError, DataLayerError, zipfile.BadZipFile, zlib.error) as error:
            cause = str(error).replace(f"{folder}/", "").partition("; It might")[0].rstrip(".")
            raise Unusable(
                f"cannot be read as vectors: {cause}.\n"
                f"Deliver it again, or add it to exclude under {table}."
            ) from None


def _copy(files: SceneFiles, layer: Layer, folder: Path) -> dict[str, Path]:
    """The vector files that it is or holds, by their stems."""
    if not files.rasters[0].size:
        raise Unusable("is empty.\nDeliver it again, or exclude it.")
    for file in files.all:
        copy = folder / _plain("file", file.name)
        if not is_remote(file.location):
            shutil.copyfile(file.location, copy)
            continue
        with restating(files), copy.open("wb") as target:
            reader = RangeReader(file.location, file.version, file.size, layer.s3)
            shutil.copyfileobj(reader, target, 1 << 20)
    main = folder / _plain("file", name := files.rasters[0].name)
    return _unzip(main) if main.suffix == ".zip" else {PurePosixPath(name).stem: main}


def _unzip(path: Path) -> dict[str, Path]:
    found = {}
    with zipfile.ZipFile(path) as archive:
        members = {one.filename.lower(): one for one in archive.infolist()}
        if any(member.flag_bits & 1 for member in members.values()):
            raise Unusable("has a password.\nZip it without one.")
        for number, (name, member) in enumerate(members.items()):
            if is_vector(name) and "/." not in f"/{name}" and _has_features(archive, member):
                for part in filter(members.__contains__, [name, *sidecar_names(name)]):
                    copy = path.with_name(_plain(str(number), part))
                    try:
                        with archive.open(members[part]) as packed, copy.open("wb") as target:
                            shutil.copyfileobj(packed, target)
                    except NotImplementedError as error:
                        raise zipfile.BadZipFile(str(error)) from None
                stem = PurePosixPath(member.filename).stem
                stem = member.filename if stem in found else stem
                found[stem] = path.with_name(_plain(str(number), name))
    return found


def _has_features(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    """JSON in an archive is often only a description of the rest."""
    if not member.filename.lower().endswith(".json"):
        return True
    with archive.open(member) as packed:
        return b'"Feature' in packed.read(1 << 16)


def _plain(stem: str, name: str) -> str:
    """A name in which GDAL finds nothing to interpret."""
    return f"{stem}.{name.rpartition('.')[2].lower()}"


def _choose(paths: dict[str, Path], layer: Layer) -> tuple[Path, str | None]:
    """The file and the layer in it. Only a GeoPackage's layers go by names of their own."""
    found: dict[str, tuple[Path, str | None]] = {}
    for stem, path in paths.items():
        if path.suffix not in _SUPPORTED:
            raise Unusable(
                f"is or holds {path.suffix}, which is not supported.\n"
                "Convert it to GeoPackage with `ogr2ogr`, or exclude it."
            )
        for suffix in (".shx", ".dbf") if path.suffix == ".shp" else ():
            if not path.with_suffix(suffix).exists():
                raise Unusable(f"lacks {stem}{suffix}.\nDeliver the shapefile with all its parts.")
        if path.suffix == ".gpkg":
            found |= {name: (path, name) for name, shapes in pyogrio.list_layers(path) if shapes}
        else:
            found[stem] = path, None
    wanted = layer.settings.source_layer
    if wanted in found or (len(found) == 1 and not wanted):
        return found[wanted or next(iter(found))]
    if not found:
        raise Unusable("holds no layer of features.\nDeliver it again, or exclude it.")
    raise Unusable(
        f"has {f'no layer {wanted}' if wanted else f'{len(found)} layers'}.\n"
        f"Set source_layer under [layers.{layer.name}] to one of these: {', '.join(found)}."
    )


def _read(path: Path, name: str | None, layer: Layer) -> Rows:
    settings, encoding = layer.settings, None
    written = take_columns(path) if path.suffix in _JSON else None
    about = pyogrio.read_info(path, layer=name, force_feature_count=False)
    if (driver := about["driver"]) not in VECTOR_MEDIA_TYPES:
        raise Unusable(
            f"is in the {driver} format, which is not supported.\nSave it as GeoPackage."
        )
    if driver == "ESRI Shapefile":  # GDAL says UTF-8 of any that declares an encoding.
        encoding = settings.encoding or (None if about["encoding"] == "UTF-8" else "UTF-8")
    facts, fids, shapes, values = pyogrio.raw.read(
        path,
        layer=name,
        encoding=encoding,
        force_2d=True,
        return_fids=True,
        datetime_as_string=True,
    )
    if shapes is None or len(shapes) < about["features"]:
        raise Unusable("has no shapes, or is cut short.\nDeliver it again, or exclude it.")
    if driver == "ESRI Shapefile":
        _check_lengths(path)
    columns = dict(zip(facts["fields"], values, strict=True))
    dtypes = dict(zip(facts["fields"], facts["dtypes"], strict=True))
    numbering = about["fid_column"]
    if written:
        (columns, fids), numbering = written, "id"
        dtypes = {name: declared_type(column) for name, column in columns.items()}
        if len(fids) != len(shapes):
            raise Unusable("has a feature that cannot be read.\nDeliver it again, or exclude it.")
    if numbering := None if numbering in columns else numbering:
        columns[numbering], dtypes[numbering] = fids, declared_type(fids) if written else "int64"
    crs = facts["crs"]
    if not crs or "Undefined" in crs[:40]:  # As a GeoPackage calls none.
        crs = settings.crs
    if not crs:
        raise Unusable(
            "has no coordinate system.\n"
            f'Deliver it with one (for a shapefile, its .prj), or set crs = "EPSG:…" under '
            f"[layers.{layer.name}]."
        )
    return Rows(VECTOR_MEDIA_TYPES[driver], crs, shapes, columns, dtypes, numbering)


def _check_lengths(path: Path) -> None:
    """Against their headers. GDAL takes what is cut off for features with no shape or values."""
    with path.open("rb") as shapes, path.with_suffix(".dbf").open("rb") as table:
        words, (head, rest) = shapes.read(28)[24:], (table.read(8)[4:], table.read(4))
        rows, start, row = (int.from_bytes(one, "little") for one in (head, rest[:2], rest[2:]))
        if shapes.seek(0, 2) < 2 * int.from_bytes(words) or table.seek(0, 2) < start + rows * row:
            raise Unusable("is cut short.\nDeliver it again, or exclude it.")
    if rows != (path.with_suffix(".shx").stat().st_size - 100) // 8:
        raise Unusable("has parts from different deliveries.\nDeliver them all again.")
