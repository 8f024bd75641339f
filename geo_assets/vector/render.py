"""Render Mapbox Vector Tiles, and keep each tile below a size limit."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from shapely import GeometryType

from geo_assets.core.grid import VECTOR_BUFFER, VECTOR_UNITS, Tile
from geo_assets.core.keys import Recipe, sha256
from geo_assets.ledger.plans import EncodedTile, Plan, TileContent
from geo_assets.sql import Connection, query, run
from geo_assets.vector import mvt
from geo_assets.vector.index import SIDES, Index, sizes
from geo_assets.vector.pieces import LARGE, Pieces
from geo_assets.vector.records import Records, array_literal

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

    def fit(self, records: Records, tile: Tile, parts: Sequence[PartFeatures]) -> list[_Fitted]:
        """Encode each layer of a tile, so that together they take less than `MAX_BYTES`.

        If they do not fit, the small ones stay whole, and the others share the rest equally.
        """
        fitted, room = [self._fit(records, tile, part, MAX_BYTES) for part in parts], MAX_BYTES
        if sum(len(layer.data) for layer in fitted) >= MAX_BYTES:
            by_size = sorted(range(len(parts)), key=lambda number: len(fitted[number].data))
            for done, number in enumerate(by_size):
                if len(fitted[number].data) >= (share := room // (len(parts) - done)):
                    fitted[number] = self._fit(records, tile, parts[number], share)
                room -= len(fitted[number].data)
        return fitted

    def _fit(self, records: Records, tile: Tile, part: PartFeatures, limit: int) -> _Fitted:
        """Encode one layer in fewer bytes than the limit.

        A layer that is too large is simplified further if its geometries have many vertices.
        Otherwise features are dropped from the end of the list, where the smallest are.
        """
        unit, features = self.recipe.load_grid().span(tile.z) / VECTOR_UNITS, part.rows
        tolerance = int(tile.z < self.top_zoom)
        # Drop the features at the end of the list that are smaller than a unit and are not points.
        if (sizes(features[-1:]) < unit).any():
            is_visible = (sizes(features) >= unit) | np.isin(features["kind"], _POINTS)
            features = features[: np.flatnonzero(is_visible).max(initial=-1) + 1]
        hidden = len(part.recipe.hidden_at(tile.z))
        shown = 1 - hidden / (len(part.recipe.properties or ()) + 1)
        count, estimates = len(features), partial(_cumulative_bytes, features, unit, shown)
        if _MIN_FEATURE_BYTES * count + 2 * (features["tags"] - hidden).clip(0).sum() > limit:
            count = _count_that_fits(estimates(), limit)
        while count:
            data = self._encode(records, tile, part.recipe, features[:count], tolerance)
            if len(data) < limit:
                return _Fitted(data, count)
            has_many_vertices = features["corners"][:count].mean() > 50
            if (has_many_vertices and tolerance < _MAX_TOLERANCE) or (
                count == 1 and tolerance < VECTOR_UNITS
            ):
                tolerance = max(2 * tolerance, 1)
            else:
                budget = 0.95 * (totals := estimates())[count - 1] * limit / len(data)
                count = min(_count_that_fits(totals, budget), count - 1)
        return _Fitted(b"", 0)

    def _encode(
        self, records: Records, tile: Tile, part: Recipe, features: Index, tolerance: int
    ) -> bytes:
        """Encode the features, simplified by `tolerance` tile units unless they are small."""
        grid = self.recipe.load_grid()
        unit, (left, _, _, top) = grid.span(tile.z) / VECTOR_UNITS, grid.bounds(tile)
        # MVT has no collections, so each one is taken three times: for its polygons (3), its lines
        # (2) and its points (1). Any other geometry is taken whole (0).
        dimensions = np.zeros(len(features), np.int64)
        if (is_collection := features["kind"] == GeometryType.GEOMETRYCOLLECTION).any():
            features = np.repeat(features, 1 + 2 * is_collection)
            dimensions = np.zeros(len(features), np.int64)
            dimensions[features["kind"] == GeometryType.GEOMETRYCOLLECTION] = np.tile(
                [3, 2, 1], is_collection.sum()
            )
        offsets = records.locate(features)
        tolerances = np.where(sizes(features) < 16 * tolerance * unit, 0.0, tolerance)
        drawing = mvt.draw(records.data, offsets[:, 1:].copy(), (left, top), unit, tolerances)
        if len(undrawn := drawing.undrawn()):
            shapes = self._repaired(
                records.connection, tile, features[undrawn], dimensions[undrawn], tolerance
            )
            drawing = drawing.completed(undrawn, mvt.draw_unchanged(shapes))
        key_start = len(f"{part.name}/".encode()) if self.recipe.sublayers else 0
        return mvt.encode_layer(
            part.name or "",
            drawing,
            records.data,
            offsets[:, :2],
            tags=int(features["tags"].sum()),
            key_start=key_start if part.key else None,
            hidden=part.hidden_at(tile.z),
        )

    def _repaired(
        self,
        connection: Connection,
        tile: Tile,
        features: Index,
        dimensions: mvt.Offsets,
        tolerance: int,
    ) -> list[bytes]:
        """Have PostGIS turn the geometries that `mvt.draw` leaves into valid ones in tile units."""
        grid = self.recipe.load_grid()
        unit, large = grid.span(tile.z) / VECTOR_UNITS, np.flatnonzero(features["corners"] > LARGE)
        pieces: list[bytes | None] = [None] * (large.max(initial=-1) + 1)
        for place in large:
            pieces[place] = self.pieces.wkb(connection, int(features["id"][place]), tile)
        parameters = {
            "layer": self.recipe.name,
            "ids": array_literal(features["id"]),
            "dimensions": array_literal(dimensions),
            "pieces": pieces,
            "unit": unit,
            "tolerance": tolerance * unit,
            "units": VECTOR_UNITS,
            "buffer": VECTOR_BUFFER,
            **dict(zip(SIDES, grid.bounds(tile), strict=True)),
        }
        rows = connection.execute(query("tile_shapes"), parameters, binary=True, prepare=True)
        return [row.shape or b"" for row in rows]


@dataclass(frozen=True, slots=True)
class VectorJob:
    """Renders vector tiles on a database connection of its own. See `ledger.plans.Job`."""

    connect: Callable[[], AbstractContextManager[Connection]]
    encoder: TileEncoder
    features: Callable[[Tile], Sequence[PartFeatures]]
    runs_in_database: bool = True

    def render(self, wanted: Plan) -> Iterator[EncodedTile]:
        with self.connect() as connection:
            run(connection, "plan_queries_once")
            records = Records(connection, self.encoder.recipe.name or "")
            for tile in wanted:
                parts = self.features(tile)
                fitted = self.encoder.fit(records, tile, parts)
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
