"""A cadastre to build vector tiles from."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet
import pyogrio.raw
import shapely
from numpy.typing import NDArray

from geo_assets.core.geometry.lonlat import LONLAT, transformer
from geo_assets.sql import Connection

SRID = 32633
_SIDE = 100
"""Of a parcel, in metres."""
_USES = np.array(["arable", "meadow", "forest", "garden", "building", "water"], object)


def parcels(
    columns: int, rows: int, changed: int = 0
) -> tuple[NDArray[Any], dict[str, NDArray[Any]]]:
    """Return the shapes and the columns. Each parcel has eight corners, and four properties.

    `changed` of them, anywhere, are edited: every other in its shape, and the rest in their use.
    """
    chance, count = np.random.default_rng(1), columns * rows
    lattice = np.stack(np.meshgrid(np.arange(2 * columns + 1), np.arange(2 * rows + 1)), axis=-1)
    points = (lattice + chance.uniform(-0.3, 0.3, lattice.shape)) * _SIDE / 2 + (380_000, 5_260_000)
    row, column = 2 * np.array(np.divmod(np.arange(count), columns))
    ring = [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)]
    corners = np.stack([points[row + down, column + right] for down, right in ring], axis=1).round(
        2
    )
    uses, owners = chance.choice(_USES, count), chance.integers(1, count // 5, count)
    areas = np.asarray(shapely.area(shapely.polygons(corners))).round()
    edited = chance.choice(count, changed, replace=False)
    corners[edited[::2], 1] += 3
    uses[edited[1::2]] = "road"
    codes = np.array([f"{number // 1000:05}/{number % 1000}" for number in range(count)], object)
    values = {"code": codes, "use": uses, "owner": owners.astype(np.int32), "area": areas}
    return np.asarray(shapely.polygons(corners)), values


def write_parcels(path: Path, columns: int, rows: int, changed: int = 0) -> None:
    shapes, values = parcels(columns, rows, changed)
    options = {"crs": f"EPSG:{SRID}", "geometry_type": "Polygon"}
    pyogrio.raw.write(path, shapely.to_wkb(shapes), [*values.values()], [*values], **options)


def write_parquet(path: Path, columns: int, rows: int) -> None:
    """Write the parcels as GeoParquet, in longitude and latitude."""
    shapes, values = parcels(columns, rows)
    to_degrees = transformer(f"EPSG:{SRID}", LONLAT).transform
    degrees = shapely.transform(shapes, lambda points: np.column_stack(to_degrees(*points.T)))
    described = {"geometry": {"encoding": "WKB", "geometry_types": ["Polygon"]}}
    geo = json.dumps({"version": "1.0.0", "primary_column": "geometry", "columns": described})
    table = pyarrow.table(values | {"geometry": shapely.to_wkb(degrees)}, metadata={"geo": geo})
    pyarrow.parquet.write_table(table, path)


def write_table(connection: Connection, columns: int, rows: int) -> None:
    """Create the table `public.parcel`."""
    shapes, values = parcels(columns, rows)
    wkb = shapely.to_wkb(shapely.set_srid(shapes, SRID), include_srid=True)
    connection.execute(
        "CREATE TABLE public.parcel (code text, use text, owner int4, area float8, geom geometry)"
    )
    with connection.cursor().copy("COPY public.parcel FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(["text", "text", "int4", "float8", "bytea"])
        for row in zip(*(column.tolist() for column in (*values.values(), wkb)), strict=True):
            copy.write_row(row)
    connection.execute("VACUUM ANALYZE public.parcel")
