"""Explain a vector tile: list its features, and the delivered files that they came from."""

from typing import Any
from uuid import UUID

import numpy as np

from geo_assets.core.grid import Tile
from geo_assets.core.keys import Recipe
from geo_assets.ledger.releases import Release
from geo_assets.lineage.explain import (
    Contribution,
    Explanation,
    TilePoint,
    explanation_of,
    tile_sources,
    tile_version,
)
from geo_assets.lineage.feature_history import TileFeature, as_drawn
from geo_assets.lineage.graph import ancestry
from geo_assets.sql import Connection, run
from geo_assets.vector.index import ROW, SIDES, Index
from geo_assets.vector.pieces import Pieces
from geo_assets.vector.records import Records
from geo_assets.vector.render import MOST_FEATURES, PartFeatures, TileEncoder

_CLICK_DISTANCE = 1 / 128
"""How far a click may be from a line or a point, as a fraction of the tile's side."""


def explain_vector(
    connection: Connection, release: Release, tile: Tile, point: TilePoint | None
) -> Explanation:
    """Explain which features and deliveries make up a vector tile, or lie at one point in it."""
    version = tile_version(connection, release, tile, "feature")
    coordinates = point.coordinates if point else None
    features, deliveries = features_of(
        connection, release, tile, version.left_out or 0, coordinates
    )
    used = {feature.delivery for feature in features if not feature.left_out}
    references = release.references(connection)
    graph = ancestry(connection, [*deliveries, *references])
    parts = [
        (id_, None, Contribution(id_ in used, frozenset([id_])))
        for id_ in sorted(deliveries, key=lambda id_: (graph.records[id_].recorded_at, id_))
    ]
    sources = list(tile_sources(graph, parts, references))
    return explanation_of(connection, release, version, sources, point, features)


def features_of(
    connection: Connection,
    release: Release,
    tile: Tile,
    left_out: int,
    point: tuple[float, float] | None,
) -> tuple[list[TileFeature], set[UUID]]:
    """Return a tile's features, bottom first, and the ids of the deliveries that they came from.

    Args:
        left_out: How many features did not fit in the tile. They are the last ones in its order.
        point: A position in the grid's CRS. If it is given, only the features at that position are
            returned, but the deliveries are still those of the whole tile.
    """
    (x, y), grid, recipe = point or (None, None), release.grid, release.recipe
    rows = run(
        connection,
        "features_in_reach",
        layer=release.layer,
        release=release.number,
        **dict(zip(("west", "south", "east", "north"), grid.reach(tile), strict=True)),
        x=x,
        y=y,
        distance=_CLICK_DISTANCE * grid.span(tile.z),
    ).fetchall()
    layers = [(part, own) for part in recipe.parts if (own := _drawn(rows, recipe, part, tile.z))]
    kept = [len(own) - left_out for _, own in layers]
    if left_out and layers[1:]:  # The ledger does not say which sublayers they were left out of.
        parts = [
            PartFeatures(part, _as_index(own[:MOST_FEATURES]), len(own)) for part, own in layers
        ]
        encoder = TileEncoder(recipe, release.top_zoom, Pieces(release.layer, grid))
        kept = [
            layer.kept for layer in encoder.fit(Records(connection, release.layer), tile, parts)
        ]
    features = [
        TileFeature(
            row.key,
            row.digest.hex(),
            row.revision,
            row.delivery,
            position >= count,
            as_drawn(row.properties),
            part.name if recipe.sublayers else None,
        )
        for (part, own), count in zip(layers, kept, strict=True)
        for position, row in enumerate(own)
        if row.near or not point
    ]
    return features, {row.delivery for _, own in layers for row in own}


def _drawn(rows: list[Any], recipe: Recipe, part: Recipe, zoom: int) -> list[Any]:
    """Return the rows that one layer inside a tile of this zoom has."""
    first, last = part.zooms or (zoom, zoom)
    prefix = f"{part.name}/" if recipe.sublayers else ""
    own = (row for row in rows if row.key.startswith(prefix) and row.min_zoom <= zoom)
    return list(own) if first <= zoom <= last else []


def _as_index(rows: list[Any]) -> Index:
    index = np.zeros(len(rows), ROW)
    for name in ("id", *SIDES, "corners", "weight", "tags", "kind"):
        index[name] = [getattr(row, name) for row in rows]
    return index
