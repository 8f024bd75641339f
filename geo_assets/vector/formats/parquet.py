"""Read GeoParquet in batches, with pyarrow."""

import json
from collections.abc import Iterator
from datetime import date, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pyproj import CRS
from pyproj.exceptions import ProjError

from geo_assets.core.feature_properties import column_names
from geo_assets.project import Layer
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.vector.formats.rows import ROWS_AT_ONCE, Rows, as_objects, crs_or_setting

_MEDIA_TYPE = "application/vnd.apache.parquet"
_REMEDY = "Save it as GeoParquet with WKB geometries, as GDAL, GeoPandas and DuckDB do by default."


def read_parquet(path: Path, layer: Layer) -> Iterator[Rows]:
    """Yield the rows of a GeoParquet file. Raises UnusableScene if it is not one."""
    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield from _read(file, layer)
    except (pa.ArrowException, OSError, OverflowError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise UnusableScene(f"cannot be read as Parquet: {cause}.\nDeliver it again.") from None


def _read(file: Any, layer: Layer) -> Iterator[Rows]:
    schema = file.schema_arrow
    try:
        geo = json.loads(file.metadata.metadata[b"geo"])
        geometry = layer.settings.geometry or geo["primary_column"]
        described = geo["columns"][geometry]
        is_wkb = described["encoding"].upper() == "WKB" and geometry in schema.names
        crs = described.get("crs", "EPSG:4326")
        crs = crs and CRS.from_user_input(crs).to_string()
        boxes = [
            column["covering"]["bbox"]["xmin"][0]
            for column in geo["columns"].values()
            if "covering" in column
        ]
    except (AttributeError, LookupError, TypeError, ValueError, ProjError):
        column = f" for the column {name}" if (name := layer.settings.geometry) else ""
        raise UnusableScene(f"has no valid GeoParquet metadata{column}.\n{_REMEDY}") from None
    if not is_wkb:
        raise UnusableScene(f"has geometries that are not encoded as WKB.\n{_REMEDY}")
    kept = [index for index, name in enumerate(schema.names) if name not in geo["columns"]]
    names = column_names(schema.names[index] for index in kept)
    dtypes = {name: _dtype(schema.types[index]) for name, index in zip(names, kept, strict=True)}
    crs, technical = crs_or_setting(crs, layer), (*boxes, "__index_level_0__")
    empty = pa.RecordBatch.from_pylist([], schema)
    for batch in file.iter_batches(ROWS_AT_ONCE) if file.metadata.num_rows else [empty]:
        columns = {
            name: _values(batch.column(index)) for name, index in zip(names, kept, strict=True)
        }
        shapes = as_objects(batch.column(geometry).to_pylist())
        yield Rows(_MEDIA_TYPE, crs, shapes, columns, dtypes, technical=technical)


def _dtype(type_: Any) -> str:
    if pa.types.is_dictionary(type_):
        return _dtype(type_.value_type)
    if pa.types.is_integer(type_):
        return "int64"
    if pa.types.is_floating(type_) or pa.types.is_decimal(type_):
        return "float64"
    if pa.types.is_timestamp(type_) or pa.types.is_date(type_):
        return "datetime64"
    return "bool" if pa.types.is_boolean(type_) else "object"


def _values(column: Any) -> NDArray[Any]:
    is_whole = pa.types.is_signed_integer(column.type) and not column.null_count
    if is_whole or pa.types.is_floating(column.type):
        values: NDArray[Any] = column.to_numpy(zero_copy_only=False)
        return values
    if pa.types.is_timestamp(column.type):  # Python has no nanoseconds.
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    items = column.to_pylist()
    return as_objects([*map(_as_text, items)] if _dtype(column.type) == "datetime64" else items)


def _as_text(moment: date | datetime | None) -> str | None:
    return moment.isoformat().replace("+00:00", "Z") if moment else None
