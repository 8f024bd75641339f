"""Make the map's overlays, as GeoJSON with a `count` of the scenes, tiles or blocks in each."""

from typing import Any

import shapely

from geo_assets.core.keys import Recipe
from geo_assets.ledger.releases import Release, choose_release
from geo_assets.server.comparison import changed_tiles
from geo_assets.server.display_grid import DisplayGrid
from geo_assets.sql import Connection, fetch_one, run
from geo_assets.sql.addresses import address_of


def _scenes(connection: Connection, release: Release) -> dict[str, Any]:
    """Return the footprint of each scene in the release."""
    rows = run(connection, "ground_of_release", layer=release.layer, release=release.number)
    footprints = [(row.name, shapely.from_wkb(row.footprint)) for row in rows]
    if not release.grid.is_web_mercator:  # A polar footprint has a slit along the antimeridian.
        gap = release.grid.pixel_size(release.top_zoom)
        footprints = [
            (name, area.buffer(gap, join_style="mitre").buffer(-gap, join_style="mitre"))
            for name, area in footprints
        ]
    return {**DisplayGrid(release.grid).geojson(footprints), "count": len(footprints)}


def _changes(connection: Connection, release: Release) -> dict[str, Any]:
    """Return the outline of the tiles that differ from the previous release's."""
    numbers = (row.number for row in run(connection, "release_numbers", layer=release.layer))
    previous = max((number for number in numbers if number < release.number), default=0)
    before = choose_release(connection, release.layer, previous) if previous else None
    (tiles, count), display = changed_tiles(connection, before, release), DisplayGrid(release.grid)
    return {**display.geojson([("", display.outline(tiles))]), "count": count}


def _pending(connection: Connection, release: Release) -> dict[str, Any]:
    """Return the outline of the blocks that are not built yet, if they lie on the same grid."""
    blocks = [*map(address_of, run(connection, "pending_blocks", layer=release.layer))]
    newest_recipe = Recipe.from_settings(
        fetch_one(connection, "head_revision", layer=release.layer).settings
    )
    display = DisplayGrid(release.grid)
    outlined = blocks if newest_recipe.load_grid().matrices == release.grid.matrices else []
    return {**display.geojson([("", display.outline(outlined))]), "count": len(blocks)}


OVERLAYS = {"scenes": _scenes, "changes": _changes, "pending": _pending}
