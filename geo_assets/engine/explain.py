"""Explain a tile or a point of a release, by passing the question to its kind of layer."""

from geo_assets.core.errors import LineageError
from geo_assets.core.geometry.lonlat import LONLAT, transformer
from geo_assets.core.grid import Tile
from geo_assets.engine.kinds import load_kind
from geo_assets.ledger.releases import Release
from geo_assets.lineage.explain import Explanation, TilePoint, check_zoom
from geo_assets.sql import Connection
from geo_assets.storage.store import Store


def explain_tile(connection: Connection, store: Store, release: Release, tile: Tile) -> Explanation:
    """Explain what a tile was made from. Raises LineageError if the release has no such tile."""
    return load_kind(release.recipe.kind).explain(connection, store, release, tile, None)


def explain_point(
    connection: Connection,
    store: Store,
    release: Release,
    point: tuple[float, float],
    zoom: int,
    crs: str = LONLAT,
) -> Explanation:
    """Explain what the pixel at a point in a CRS was made from.

    Raises:
        LineageError: If the release has no such zoom, or no tile at the point.
    """
    grid = release.grid
    x, y = transformer(crs, grid.crs).transform(*point)
    check_zoom(release, zoom)
    west, south, east, north = grid.matrices.bounds
    if not (west - 1e-6 <= x <= east + 1e-6 and south - 1e-6 <= y <= north + 1e-6):
        raise LineageError(
            f"{point[0]},{point[1]} lies outside {grid.name}.\nGive the longitude or easting first."
        )
    place = TilePoint.at(grid, x, y, zoom)
    kind = load_kind(release.recipe.kind)
    return kind.explain(connection, store, release, place.pixel.ancestor(zoom), place)
