"""Render Mapbox Vector Tiles with PostGIS, and keep each tile below a size limit."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
from shapely import GeometryType

from geo_assets.core.grid import VECTOR_BUFFER, VECTOR_UNITS, Grid, Tile
from geo_assets.core.keys import sha256
from geo_assets.ledger.plans import EncodedTile, Plan, TileContent
from geo_assets.sql import Connection, query
from geo_assets.vector.index import SIDES, Index, sizes

MAX_BYTES = 500_000

_MIN_FEATURE_BYTES = 11
"""The fewest bytes that a feature takes in a tile. Each property adds at least two more."""
_MAX_TOLERANCE = 16
"""How far geometries are simplified, in tile units, before features are left out instead."""
_POINTS = (GeometryType.POINT, GeometryType.MULTIPOINT, GeometryType.GEOMETRYCOLLECTION)


@dataclass(frozen=True, slots=True)
class VectorJob:
    """Renders vector tiles on a database connection of its own. See `ledger.plans.Job`."""

    connect: Callable[[], AbstractContextManager[Connection]]
    layer_name: str
    grid: Grid
    top_zoom: int
    features: Callable[[Tile], Index]
    """Returns the index rows of a tile's features, in the order in which they are drawn."""
    runs_in_database: bool = True

    def render(self, wanted: Plan) -> Iterator[EncodedTile]:
        with self.connect() as connection:
            for tile in wanted:
                features = self.features(tile)
                data, kept = self._fit(connection, tile, features)
                share, left_out = round(100 * kept / len(features), 4), len(features) - kept
                if data:
                    yield EncodedTile(
                        tile, TileContent(sha256(data), len(data), share, (), left_out), [data]
                    )
                else:
                    yield EncodedTile(tile, TileContent(left_out=left_out), [])

    def _fit(self, connection: Connection, tile: Tile, features: Index) -> tuple[bytes, int]:
        """Encode a tile in less than `MAX_BYTES`. Return its bytes and the number of features kept.

        A tile that is too large is simplified further if its geometries have many vertices.
        Otherwise features are dropped from the end of the list, where the smallest are.
        """
        unit = self.grid.span(tile.z) / VECTOR_UNITS
        tolerance = int(tile.z < self.top_zoom)
        # Drop the features at the end of the list that are smaller than a unit and are not points.
        visible = np.flatnonzero((sizes(features) >= unit) | np.isin(features["kind"], _POINTS))
        features = features[: visible.max(initial=-1) + 1]
        count, estimates = len(features), _cumulative_bytes(features, unit)
        if _MIN_FEATURE_BYTES * count + 2 * features["tags"].sum() > MAX_BYTES:
            count = _count_that_fits(estimates, MAX_BYTES)
        while count:
            data = self._encode(connection, tile, features[:count], tolerance)
            if len(data) < MAX_BYTES:
                return data, count
            has_many_vertices = features["corners"][:count].mean() > 50
            if (has_many_vertices and tolerance < _MAX_TOLERANCE) or (
                count == 1 and tolerance < VECTOR_UNITS
            ):
                tolerance = max(2 * tolerance, 1)
            else:
                budget = 0.95 * estimates[count - 1] * MAX_BYTES / len(data)
                count = min(_count_that_fits(estimates, budget), count - 1)
        return b"", 0

    def _encode(self, connection: Connection, tile: Tile, features: Index, tolerance: int) -> bytes:
        """Encode the features with `ST_AsMVT`, simplified by `tolerance` tile units."""
        unit = self.grid.span(tile.z) / VECTOR_UNITS
        # MVT has no collections, so the query takes each one three times: for its polygons (3), its
        # lines (2) and its points (1). Any other geometry is taken whole (0).
        is_collection = features["kind"] == GeometryType.GEOMETRYCOLLECTION
        parts = [
            part for split in is_collection.tolist() for part in ((3, 2, 1) if split else (0,))
        ]
        parameters = {
            "layer": self.layer_name,
            "ids": _array_literal(np.repeat(features["id"], 1 + 2 * is_collection).tolist()),
            "parts": _array_literal(parts),
            "unit": unit,
            "tolerance": tolerance * unit,
            "units": VECTOR_UNITS,
            "buffer": VECTOR_BUFFER,
            **dict(zip(SIDES, self.grid.bounds(tile), strict=True)),
        }
        (row,) = connection.execute(query("vector_tile"), parameters, binary=True)
        return bytes(row.tile or b"")


def _cumulative_bytes(features: Index, unit: float) -> Index:
    """Estimate the bytes that the first feature takes, then the first two, and so on."""
    vertices = np.minimum(features["corners"], 1 + 2 * sizes(features) / unit)
    return np.cumsum(
        _MIN_FEATURE_BYTES + 2 * features["tags"] + features["weight"] + 2.5 * vertices
    )


def _count_that_fits(estimates: Index, budget: float) -> int:
    """Return how many features fit in the budget by their cumulative estimates, but at least 1."""
    return max(int(np.searchsorted(estimates, budget)), 1)


def _array_literal(numbers: list[int]) -> str:
    """Format a PostgreSQL array as text, which psycopg sends many times faster than a list."""
    return f"{{{','.join(map(str, numbers))}}}"
