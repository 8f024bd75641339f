"""Render Mapbox Vector Tiles with PostGIS, and keep each tile below a size limit."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from shapely import GeometryType

from geo_assets.core.grid import VECTOR_BUFFER, VECTOR_UNITS, Tile
from geo_assets.core.keys import Recipe, sha256
from geo_assets.ledger.plans import EncodedTile, Plan, TileContent
from geo_assets.sql import Connection, query
from geo_assets.vector.index import SIDES, Index, sizes
from geo_assets.vector.pieces import LARGE, Pieces

MAX_BYTES = 500_000

_MIN_FEATURE_BYTES = 11
"""The fewest bytes that a feature takes in a tile. Each property adds at least two more."""
MOST_FEATURES = MAX_BYTES // _MIN_FEATURE_BYTES
"""No tile can hold more features than this."""
_MAX_TOLERANCE = 16
"""How far geometries are simplified, in tile units, before features are left out instead."""
_POINTS = (GeometryType.POINT, GeometryType.MULTIPOINT, GeometryType.GEOMETRYCOLLECTION)


class PartFeatures(NamedTuple):
    """The features that one layer inside a tile has, in the order in which they are drawn."""

    recipe: Recipe
    rows: Index
    """The first `MOST_FEATURES` of them."""
    total: int


class _Fitted(NamedTuple):
    data: bytes
    kept: int


@dataclass(frozen=True, slots=True)
class TileEncoder:
    """Encodes the tiles of one revision."""

    recipe: Recipe
    top_zoom: int
    pieces: Pieces

    def fit(
        self, connection: Connection, tile: Tile, parts: Sequence[PartFeatures]
    ) -> list[_Fitted]:
        """Encode each layer of a tile, so that together they take less than `MAX_BYTES`.

        If they do not fit, the small ones stay whole, and the others share the rest equally.
        """
        fitted, room = [self._fit(connection, tile, part, MAX_BYTES) for part in parts], MAX_BYTES
        if sum(len(layer.data) for layer in fitted) >= MAX_BYTES:
            by_size = sorted(range(len(parts)), key=lambda number: len(fitted[number].data))
            for done, number in enumerate(by_size):
                if len(fitted[number].data) >= (share := room // (len(parts) - done)):
                    fitted[number] = self._fit(connection, tile, parts[number], share)
                room -= len(fitted[number].data)
        return fitted

    def _fit(self, connection: Connection, tile: Tile, part: PartFeatures, limit: int) -> _Fitted:
        """Encode one layer in fewer bytes than the limit.

        A layer that is too large is simplified further if its geometries have many vertices.
        Otherwise features are dropped from the end of the list, where the smallest are.
        """
        unit, features = self.recipe.load_grid().span(tile.z) / VECTOR_UNITS, part.rows
        tolerance = int(tile.z < self.top_zoom)
        # Drop the features at the end of the list that are smaller than a unit and are not points.
        visible = np.flatnonzero((sizes(features) >= unit) | np.isin(features["kind"], _POINTS))
        features = features[: visible.max(initial=-1) + 1]
        hidden = len(part.recipe.hidden_at(tile.z))
        shown = 1 - hidden / (len(part.recipe.properties or ()) + 1)
        count, estimates = len(features), _cumulative_bytes(features, unit, shown)
        if _MIN_FEATURE_BYTES * count + 2 * (features["tags"] - hidden).clip(0).sum() > limit:
            count = _count_that_fits(estimates, limit)
        while count:
            data = self._encode(connection, tile, part.recipe, features[:count], tolerance)
            if len(data) < limit:
                return _Fitted(data, count)
            has_many_vertices = features["corners"][:count].mean() > 50
            if (has_many_vertices and tolerance < _MAX_TOLERANCE) or (
                count == 1 and tolerance < VECTOR_UNITS
            ):
                tolerance = max(2 * tolerance, 1)
            else:
                budget = 0.95 * estimates[count - 1] * limit / len(data)
                count = min(_count_that_fits(estimates, budget), count - 1)
        return _Fitted(b"", 0)

    def _encode(
        self, connection: Connection, tile: Tile, part: Recipe, features: Index, tolerance: int
    ) -> bytes:
        """Encode the features with `ST_AsMVT`, simplified by `tolerance` tile units."""
        grid = self.recipe.load_grid()
        unit = grid.span(tile.z) / VECTOR_UNITS
        # MVT has no collections, so the query takes each one three times: for its polygons (3), its
        # lines (2) and its points (1). Any other geometry is taken whole (0).
        is_collection = features["kind"] == GeometryType.GEOMETRYCOLLECTION
        parts = [
            part for split in is_collection.tolist() for part in ((3, 2, 1) if split else (0,))
        ]
        ids, corners = (
            np.repeat(features[name], 1 + 2 * is_collection) for name in ("id", "corners")
        )
        large = np.flatnonzero(corners > LARGE)
        pieces: list[bytes | None] = [None] * (large.max(initial=-1) + 1)
        for place in large:
            pieces[place] = self.pieces.wkb(connection, int(ids[place]), tile)
        parameters = {
            "layer": self.recipe.name,
            "name": part.name,
            "hidden": part.hidden_at(tile.z),
            "has_key": bool(part.key),
            "key_start": len(f"{part.name}/") + 1 if self.recipe.sublayers else 1,
            "ids": _array_literal(ids.tolist()),
            "parts": _array_literal(parts),
            "pieces": pieces,
            "unit": unit,
            "tolerance": tolerance * unit,
            "units": VECTOR_UNITS,
            "buffer": VECTOR_BUFFER,
            **dict(zip(SIDES, grid.bounds(tile), strict=True)),
        }
        (row,) = connection.execute(query("vector_tile"), parameters, binary=True)
        return bytes(row.tile or b"")


@dataclass(frozen=True, slots=True)
class VectorJob:
    """Renders vector tiles on a database connection of its own. See `ledger.plans.Job`."""

    connect: Callable[[], AbstractContextManager[Connection]]
    encoder: TileEncoder
    features: Callable[[Tile], Sequence[PartFeatures]]
    runs_in_database: bool = True

    def render(self, wanted: Plan) -> Iterator[EncodedTile]:
        with self.connect() as connection:
            for tile in wanted:
                parts = self.features(tile)
                fitted = self.encoder.fit(connection, tile, parts)
                total, kept = sum(part.total for part in parts), sum(layer.kept for layer in fitted)
                if not (data := b"".join(layer.data for layer in fitted)):
                    yield EncodedTile(tile, TileContent(left_out=total - kept), [])
                    continue
                data = compressed(data) if self.encoder.recipe.gzip else data
                share = round(100 * kept / total, 4)
                yield EncodedTile(
                    tile, TileContent(sha256(data), len(data), share, (), total - kept), [data]
                )


def compressed(data: bytes) -> bytes:
    """Gzip a tile. Its header is fixed, so that it names neither a time nor an operating system."""
    return b"\x1f\x8b\x08\0\0\0\0\0\0\xff" + zlib.compress(data, 6, wbits=31)[10:]


def _cumulative_bytes(features: Index, unit: float, shown: float) -> Index:
    """Estimate the bytes that the first feature takes, then the first two, and so on.

    `shown` is the share of the properties that the zoom has.
    """
    vertices = np.minimum(features["corners"], 1 + 2 * sizes(features) / unit)
    return np.cumsum(
        _MIN_FEATURE_BYTES + shown * (2.0 * features["tags"] + features["weight"]) + 2.5 * vertices
    )


def _count_that_fits(estimates: Index, budget: float) -> int:
    """Return how many features fit in the budget by their cumulative estimates, but at least 1."""
    return max(int(np.searchsorted(estimates, budget)), 1)


def _array_literal(numbers: list[int]) -> str:
    """Format a PostgreSQL array as text, which psycopg sends many times faster than a list."""
    return f"{{{','.join(map(str, numbers))}}}"
