"""Mapbox Vector Tiles, made by PostGIS and kept under a size."""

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

_LEAST_BYTES = 11
"""That a feature takes, besides two for each property."""
_COARSEST = 16
"""In units: as far as shapes are simplified before any feature is left out."""
_POINTS = (GeometryType.POINT, GeometryType.MULTIPOINT, GeometryType.GEOMETRYCOLLECTION)


@dataclass(frozen=True, slots=True)
class VectorJob:
    """See `Job`."""

    connect: Callable[[], AbstractContextManager[Connection]]
    layer: str
    grid: Grid
    top_zoom: int
    features: Callable[[Tile], Index]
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
        """The tile, and how many of the features it has: they are the first."""
        unit = self.grid.span(tile.z) / VECTOR_UNITS
        tolerance = int(tile.z < self.top_zoom)
        seen = np.flatnonzero((sizes(features) >= unit) | np.isin(features["kind"], _POINTS))
        features = features[: seen.max(initial=-1) + 1]
        count, weights = len(features), _weights(features, unit)
        if _LEAST_BYTES * count + 2 * features["tags"].sum() > MAX_BYTES:
            count = _fitting(weights, MAX_BYTES)
        while count:
            data = self._encode(connection, tile, features[:count], tolerance)
            if len(data) < MAX_BYTES:
                return data, count
            intricate = features["corners"][:count].mean() > 50
            if (intricate and tolerance < _COARSEST) or (count == 1 and tolerance < VECTOR_UNITS):
                tolerance = max(2 * tolerance, 1)
            else:
                room = 0.95 * weights[count - 1] * MAX_BYTES / len(data)
                count = min(_fitting(weights, room), count - 1)
        return b"", 0

    def _encode(self, connection: Connection, tile: Tile, features: Index, tolerance: int) -> bytes:
        unit = self.grid.span(tile.z) / VECTOR_UNITS
        mixed = features["kind"] == GeometryType.GEOMETRYCOLLECTION
        parts = [part for many in mixed.tolist() for part in ((3, 2, 1) if many else (0,))]
        parameters = {
            "layer": self.layer,
            "ids": _array(np.repeat(features["id"], 1 + 2 * mixed).tolist()),
            "parts": _array(parts),
            "unit": unit,
            "tolerance": tolerance * unit,
            "units": VECTOR_UNITS,
            "buffer": VECTOR_BUFFER,
            **dict(zip(SIDES, self.grid.bounds(tile), strict=True)),
        }
        (row,) = connection.execute(query("vector_tile"), parameters, binary=True)
        return bytes(row.tile or b"")


def _weights(features: Index, unit: float) -> Index:
    """A guess at the bytes of the first one, the first two, and so on."""
    corners = np.minimum(features["corners"], 1 + 2 * sizes(features) / unit)
    return np.cumsum(_LEAST_BYTES + 2 * features["tags"] + features["weight"] + 2.5 * corners)


def _fitting(weights: Index, room: float) -> int:
    return max(int(np.searchsorted(weights, room)), 1)


def _array(numbers: list[int]) -> str:
    """As text, which is many times quicker to send than a list."""
    return f"{{{','.join(map(str, numbers))}}}"
