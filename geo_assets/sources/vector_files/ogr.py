"""Read one layer of a local file through GDAL, with all its features and exact integers."""

import gc
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
from numpy.typing import NDArray
from pyogrio.errors import DataSourceError

from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.vector_files.counts import check_database
from geo_assets.sources.vector_files.surfaces import simplify_types

SHAPEFILE = "ESRI Shapefile"
_ROUNDED_FROM = 1e15
"""An integer of this size or more may lose digits when it is read or stored as a float."""
BATCH_ROWS = 250_000
_SEEKABLE = (SHAPEFILE, "GPKG", "FlatGeobuf", "OpenFileGDB")

Batch = tuple[dict[str, Any], NDArray[Any], Any, list[NDArray[Any]]]


@dataclass(frozen=True, slots=True)
class OgrLayer:
    """One layer in a temporary copy of a vector file, which `correct_count` has already checked."""

    path: Path
    name: str | None
    driver: str
    encoding: str | None
    fid_column: str
    declared_count: int

    def read(self, **options: Any) -> Batch:
        """Return the metadata, feature ids, WKB geometries and columns, as `pyogrio.raw.read` does.

        Raises:
            UnusableScene: If a feature or a value cannot be read.
        """
        # With a filter, GDAL counts a GeoPackage's rows instead of trusting its cached count.
        found = self._read_values(options | {"where": "1 = 1" if self.driver == "GPKG" else None})
        self._check_count(len(found[1]))
        return found

    def batches(self) -> Iterator[Batch]:
        """Yield what `read` returns, in parts if the format can start from any feature."""
        is_sqlite, count, last = self.driver == "GPKG", 0, None
        if self.driver not in _SEEKABLE or (is_sqlite and not self.fid_column):
            yield self.read()
            return
        while True:
            start: dict[str, Any] = {"skip_features": count}
            if is_sqlite:
                after = f"{self._quoted(self.fid_column)} > {last}"
                start = {"where": "1 = 1" if last is None else after}
            elif self.driver == SHAPEFILE and last is not None:  # Deleted records count too.
                start = {"skip_features": last + 1}
            batch = self._read_values(start | {"max_features": BATCH_ROWS})
            fids, count = batch[1], count + len(batch[1])
            if is_sqlite and (np.diff(fids) <= 0).any() and last is None:  # A view has no order.
                yield self.read()
                return
            yield batch
            if len(fids) < BATCH_ROWS:
                return self._check_count(count)
            last = int(fids[-1])

    def _check_count(self, count: int) -> None:
        if self.driver == "GPKG" and count != self.declared_count:
            check_database(self.path)
        elif self.driver != SHAPEFILE and count < self.declared_count:
            # A shapefile's count includes the records that are flagged as deleted.
            raise UnusableScene(
                "has a feature that cannot be read.\nDeliver it again, or exclude it."
            )

    def _read_values(self, options: dict[str, Any]) -> Batch:
        options = options | {"force_2d": True}
        try:
            metadata, fids, shapes, columns = self._read(**options)
        except UnicodeDecodeError:
            raise
        except ValueError:  # pyogrio refuses dates such as 30 February, or any in the year 0.
            metadata, fids, shapes, columns = self._read_with_dates_as_text(options)
        gc.collect(1)  # pyogrio leaves a reference cycle, which would keep all that it has read.
        if shapes is not None:
            simplify_types(shapes)
        fields = zip(metadata["fields"], metadata["dtypes"], columns, strict=True)
        return metadata, fids, shapes, [self._with_exact_integers(*field, fids) for field in fields]

    def _quoted(self, name: str) -> str:
        return (
            '"' + name.replace('"', '""') + '"' if self.driver == "GPKG" else _ogr_identifier(name)
        )

    def _among(self, fids: NDArray[Any]) -> str:
        """Return a filter for the batch that has these feature ids."""
        column = (
            self.fid_column and self._quoted(self.fid_column) if self.driver == "GPKG" else "FID"
        )
        if not (column and len(fids)):
            return "1 = 1"
        return f"{column} >= {fids.min()} AND {column} <= {fids.max()}"

    def _read(self, **options: Any) -> Any:
        try:
            return pyogrio.raw.read(
                self.path,
                layer=self.name,
                encoding=self.encoding,
                return_fids=True,
                datetime_as_string=True,
                **options,
            )
        except OverflowError as error:
            raise UnusableScene(
                f"has a number that is too large for its column's type: {error}.\n"
                "Give the column a wider type."
            ) from None

    def _read_with_dates_as_text(self, options: dict[str, Any]) -> Any:
        """Read the other columns as usual, and each column of dates through a cast in SQL."""
        info = pyogrio.read_info(self.path, layer=self.name, encoding=self.encoding)
        types = dict(zip(info["fields"], info["dtypes"], strict=True))
        dates = [name for name, declared in types.items() if declared == "datetime64[D]"]
        others = [name for name in types if name not in dates]
        metadata, fids, shapes, columns = self._read(**options | {"columns": others})
        table = _ogr_identifier(info["layer_name"])
        for name in dates:
            sql = f"SELECT CAST({_ogr_identifier(name)} AS character(32)) FROM {table}"
            sql += f" WHERE {self._among(fids)}"
            (texts,) = pyogrio.raw.read(
                self.path,
                sql=sql,
                sql_dialect="OGRSQL",
                read_geometry=False,
                encoding=self.encoding,
            )[3]
            iso_dates = [text and text.replace("/", "-") for text in texts]
            columns = [*columns, np.array(iso_dates, object)]
        metadata["fields"] = [*metadata["fields"], *dates]
        metadata["dtypes"] = [types[name] for name in metadata["fields"]]
        return metadata, fids, shapes, columns

    def _with_exact_integers(
        self, name: str, declared: str, values: NDArray[Any], fids: NDArray[Any]
    ) -> NDArray[Any]:
        """Return a column's values, after reading them again if large integers arrived as floats.

        pyogrio returns floats for an integer column that holds a null. GDAL returns floats for a
        shapefile's column that is more than 18 digits wide.
        """
        may_be_integers = declared == "int64" or self.driver == SHAPEFILE
        if values.dtype != np.float64 or not may_be_integers:
            return values
        if not (np.abs(values) >= _ROUNDED_FROM).any():
            return values
        options = {"ADJUST_TYPE": "YES"} if self.driver == SHAPEFILE else {}
        (rows,) = np.nonzero(~np.isnan(values))
        where = f"{self._quoted(name)} IS NOT NULL AND {self._among(fids)}"
        _, read_fids, _, (integers, *_) = self._read(
            columns=[name], read_geometry=False, where=where, **options
        )
        # Match the rows by id, because the filter may use an index and so change their order.
        if np.array_equal(np.sort(read_fids), np.sort(fids[rows])):
            rows, integers = rows[np.argsort(fids[rows])], integers[np.argsort(read_fids)]
        if integers.dtype.kind != "i" or not np.array_equal(integers.astype(float), values[rows]):
            if declared == "int64":
                raise UnusableScene(
                    f"has large numbers in column {name!r} that cannot be read exactly.\n"
                    "Save that column as text."
                )
            return values  # The column really holds floats.
        exact = np.full(len(values), None, object)
        exact[rows] = integers.tolist()
        return exact


def _ogr_identifier(name: str) -> str:
    """Quote a name for GDAL's own dialect of SQL."""
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def layer_names(path: Path) -> list[str]:
    """Return the names of the file's layers that have geometries."""
    return [name for name, geometry_type in pyogrio.list_layers(path) if geometry_type]


def open_layer(path: Path, name: str | None = None, encoding: str | None = None) -> OgrLayer:
    """Read a layer's metadata, but none of its features.

    `encoding` applies only to a shapefile, and overrides the encoding that the file declares. A
    shapefile that declares none is read as UTF-8.
    """
    try:
        info = pyogrio.read_info(path, layer=name, force_feature_count=False)
    except IndexError:  # GDAL opened the file, but could not make a layer of it.
        raise DataSourceError("its header is damaged") from None
    if info["driver"] != SHAPEFILE:
        encoding = None
    elif not encoding and info["encoding"] != "UTF-8":
        # GDAL recodes any declared encoding and then reports UTF-8, so this file declares none.
        encoding = "UTF-8"
    return OgrLayer(path, name, info["driver"], encoding, info["fid_column"], info["features"])
