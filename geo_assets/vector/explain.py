"""Which features a vector tile holds, and which deliveries brought them."""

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

_NEAR = 1 / 128
"""Of a tile's side: how far from a line or a point a click may fall."""


def explain_vector(
    connection: Connection, release: Release, tile: Tile, point: TilePoint | None
) -> Explanation:
    """Explain which features and deliveries made a vector tile, or lie at one point of it."""
    version = tile_version(connection, release, tile, "feature")
    coordinates = point.coordinates if point else None
    features, deliveries = features_of(connection, release, tile, version.left_out, coordinates)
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
    """Bottom first, all of them or those at a point on the grid; and the deliveries of all."""
    (x, y), grid = point or (None, None), release.grid
    rows = run(
        connection,
        "features_in_reach",
        layer=release.layer,
        release=release.number,
        **dict(zip(("west", "south", "east", "north"), grid.reach(tile), strict=True)),
        x=x,
        y=y,
        distance=_NEAR * grid.span(tile.z),
    ).fetchall()
    kept = len(rows) - left_out
    features = [
        TileFeature(
            one.key,
            one.digest.hex(),
            one.revision,
            one.delivery,
            at >= kept,
            as_drawn(one.properties),
        )
        for at, one in enumerate(rows)
        if one.near or not point
    ]
    return features, {row.delivery for row in rows}
