"""Explain a vector tile: list its features, and the delivered files that they came from."""

from uuid import UUID

from geo_assets.core.grid import Tile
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
    (x, y), grid = point or (None, None), release.grid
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
    kept = len(rows) - left_out
    features = [
        TileFeature(
            row.key,
            row.digest.hex(),
            row.revision,
            row.delivery,
            position >= kept,
            as_drawn(row.properties),
        )
        for position, row in enumerate(rows)
        if row.near or not point
    ]
    return features, {row.delivery for row in rows}
