"""Read one layer of a local file through GDAL, with all its features and exact integers."""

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
"""A float from here up may have lost digits of an integer, or would lose them as a property."""


@dataclass(frozen=True, slots=True)
class OgrLayer:
    """A layer of a private copy of a file, whose count `correct_count` has checked."""

    path: Path
    name: str | None
    driver: str
    encoding: str | None
    fid_column: str
    declared_count: int

    def read(self, **options: Any) -> tuple[dict[str, Any], NDArray[Any], Any, list[NDArray[Any]]]:
        """Return the metadata, ids, shapes and columns, as `pyogrio.raw.read` does."""
        # With a filter, GDAL counts a GeoPackage's rows instead of trusting its cached count.
        everything = "1 = 1" if self.driver == "GPKG" else None
        options |= {"where": everything, "force_2d": True}
        try:
            facts, fids, shapes, columns = self._read(**options)
        except UnicodeDecodeError:
            raise
        except ValueError:  # pyogrio refuses dates such as 30 February, or any in the year 0.
            facts, fids, shapes, columns = self._read_with_dates_as_text(options)
        if self.driver == "GPKG" and len(fids) != self.declared_count:
            check_database(self.path)
        elif self.driver != SHAPEFILE and len(fids) < self.declared_count:
            # A shapefile's count includes the records that are flagged as deleted.
            raise UnusableScene(
                "has a feature that cannot be read.\nDeliver it again, or exclude it."
            )
        if shapes is not None:
            simplify_types(shapes)
        fields = zip(facts["fields"], facts["dtypes"], columns, strict=True)
        return facts, fids, shapes, [self._exact(*field, fids) for field in fields]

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
        about = pyogrio.read_info(self.path, layer=self.name, encoding=self.encoding)
        types = dict(zip(about["fields"], about["dtypes"], strict=True))
        dates = [name for name, declared in types.items() if declared == "datetime64[D]"]
        others = [name for name in types if name not in dates]
        facts, fids, shapes, columns = self._read(**options | {"columns": others})
        table = _ogr_identifier(about["layer_name"])
        for name in dates:
            sql = f"SELECT CAST({_ogr_identifier(name)} AS character(32)) FROM {table} WHERE 1 = 1"
            (texts,) = pyogrio.raw.read(
                self.path,
                sql=sql,
                sql_dialect="OGRSQL",
                read_geometry=False,
                encoding=self.encoding,
            )[3]
            columns = [*columns, np.array([t and t.replace("/", "-") for t in texts], object)]
        facts["fields"] = [*facts["fields"], *dates]
        facts["dtypes"] = [types[name] for name in facts["fields"]]
        return facts, fids, shapes, columns

    def _exact(
        self, name: str, declared: str, values: NDArray[Any], fids: NDArray[Any]
    ) -> NDArray[Any]:
        """Read a column again if it holds large integers that came as floats.

        pyogrio gives floats for integers beside a null, and GDAL for a shapefile's column of over
        18 digits.
        """
        may_be_integers = declared == "int64" or self.driver == SHAPEFILE
        if values.dtype != np.float64 or not may_be_integers:
            return values
        if not (np.abs(values) >= _ROUNDED_FROM).any():
            return values
        is_sqlite = self.driver == "GPKG"
        quoted = '"' + name.replace('"', '""') + '"' if is_sqlite else _ogr_identifier(name)
        options = {"ADJUST_TYPE": "YES"} if self.driver == SHAPEFILE else {}
        (rows,) = np.nonzero(~np.isnan(values))
        where = f"{quoted} IS NOT NULL"
        _, found, _, (integers, *_) = self._read(
            columns=[name], read_geometry=False, where=where, **options
        )
        if np.array_equal(np.sort(found), np.sort(fids[rows])):  # An index may change the order.
            rows, integers = rows[np.argsort(fids[rows])], integers[np.argsort(found)]
        if integers.dtype.kind != "i" or not np.array_equal(integers.astype(float), values[rows]):
            if declared == "int64":
                raise UnusableScene(
                    f"has large numbers in column {name!r} that cannot be read exactly.\n"
                    "Save that column as text."
                )
            return values  # They are real numbers after all.
        exact = np.full(len(values), None, object)
        exact[rows] = integers.tolist()
        return exact


def _ogr_identifier(name: str) -> str:
    """Quote a name for GDAL's own dialect of SQL."""
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def layer_names(path: Path) -> list[str]:
    """Return the names of the layers that have shapes."""
    return [name for name, geometry_type in pyogrio.list_layers(path) if geometry_type]


def open_layer(path: Path, name: str | None = None, encoding: str | None = None) -> OgrLayer:
    """Describe a layer. `encoding` overrides the one that a shapefile declares."""
    try:
        about = pyogrio.read_info(path, layer=name, force_feature_count=False)
    except IndexError:  # GDAL opened the file, but could not make a layer of it.
        raise DataSourceError("its header is damaged") from None
    if about["driver"] != SHAPEFILE:
        encoding = None
    elif not encoding and about["encoding"] != "UTF-8":  # GDAL says UTF-8 if any is declared.
        encoding = "UTF-8"
    return OgrLayer(path, name, about["driver"], encoding, about["fid_column"], about["features"])
