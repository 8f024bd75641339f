"""Write features as CSV, as GeoParquet and into PostGIS. Each is a shape and its properties."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from psycopg import connect
from psycopg.sql import SQL, Identifier

_TYPES = {int: "bigint", float: "float8", bool: "boolean"}


def write_csv(path, features, **dialect):
    """The shape is in the column `wkt`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = ([shapely.to_wkt(shape, -1), *values.values()] for shape, values in features)
        csv.writer(file, **dialect).writerows([["wkt", *features[0][1]], *rows])
    return path


def write_parquet(path, features, column="geometry", **described):
    """`described` adds to the column's GeoParquet metadata."""
    table = pa.Table.from_pylist([{**values, column: shape.wkb} for shape, values in features])
    columns = {column: {"encoding": "WKB", "geometry_types": [], **described}}
    geo = {"version": "1.1.0", "primary_column": column, "columns": columns}
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), path)
    return path


def write_table(url, name, features, srid=4326):
    """Make the table public.NAME hold the features, with their shapes in the column `geom`."""
    table, first = Identifier("public", name), features[0][1]
    columns = [
        SQL("{} {}").format(Identifier(key), SQL(_TYPES.get(type(value), "text")))
        for key, value in first.items()
    ]
    with connect(url) as connection:
        create = SQL("CREATE TABLE IF NOT EXISTS {} (geom geometry, {})")
        connection.execute(create.format(table, SQL(", ").join(columns)))
        connection.execute(SQL("DELETE FROM {}").format(table))
        with connection.cursor().copy(SQL("COPY {} FROM STDIN").format(table)) as copy:
            for shape, values in features:
                wkb = shapely.to_wkb(shapely.set_srid(shape, srid), hex=True, include_srid=True)
                copy.write_row([wkb, *values.values()])


def execute(url, statement):
    with connect(url, autocommit=True) as connection:
        connection.execute(statement)
        connection.execute("SELECT pg_stat_force_next_flush()")
