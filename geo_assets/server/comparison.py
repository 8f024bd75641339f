"""Summarise what differs between two releases, for a reviewer."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.scale import ground_scales
from geo_assets.core.grid import Grid, Tile
from geo_assets.engine.kinds import KINDS
from geo_assets.ledger.releases import Release
from geo_assets.publish.changes import differing
from geo_assets.server.display_grid import DisplayGrid
from geo_assets.sql import Connection, fetch_one, run
from geo_assets.sql.addresses import address_of

_MAX_OUTLINED_TILES = 4096
"""If more tiles than this have changed, their ancestors at a lower zoom are outlined."""
_MAX_NAMES = 200
_KINDS = ("added", "corrected", "withdrawn")


def compare(connection: Connection, before: Release, after: Release) -> dict[str, Any]:
    """Return the changed areas, largest first, the changed inputs, and the coverage lost."""
    display, (tiles, count) = DisplayGrid(after.grid), changed_tiles(connection, before, after)
    outline = display.outline(tiles)
    areas = [
        {"bounds": display.to_map(part).bounds, "square_metres": _ground_area(after.grid, part)}
        for part in shapely.get_parts(outline)
    ]
    return {
        "tiles": count,
        "areas": sorted(areas, key=lambda area: -area["square_metres"]),
        "outline": display.geojson([("", outline)]),
        "counted": KINDS[after.recipe.kind].counted,
        **_changed_inputs(connection, before, after),
        "lost": _lost_coverage(connection, before, after),
    }


def changed_tiles(
    connection: Connection, before: Release | None, after: Release
) -> tuple[set[Tile], int]:
    """Return tiles of one zoom that outline the changes, and the number of tiles that differ."""
    is_same_grid = not before or before.grid.matrices == after.grid.matrices
    outlined, zoom, max_zoom, count = set[Tile](), 0, math.inf, 0
    since = before.number if before else 0
    for tile, _, is_in_release in differing(connection, after.layer, since, after.number):
        count += 1
        if not (is_in_release or is_same_grid):  # A removed tile has no place on a new grid.
            continue
        # The tiles arrive in order of zoom, and a higher zoom gives a more exact outline.
        if zoom < tile.z <= max_zoom:
            outlined, zoom = set(), tile.z
        outlined.add(tile.ancestor(zoom))
        while len(outlined) > _MAX_OUTLINED_TILES:
            max_zoom = zoom = zoom - 1
            outlined = {child.ancestor(zoom) for child in outlined}
    return outlined, count


def _changed_inputs(connection: Connection, before: Release, after: Release) -> dict[str, Any]:
    """Count the scenes or features by what happened to them, and name the first scenes."""
    if KINDS[after.recipe.kind].counted == "features":
        low, high = sorted([before.number, after.number])
        counts = fetch_one(connection, "features_differing", layer=after.layer, low=low, high=high)
        ordered = counts if before.number < after.number else counts[::-1]
        return {kind: {"count": n, "names": []} for kind, n in zip(_KINDS, ordered, strict=True)}
    where = {"layer": after.layer, "since": before.number, "release": after.number}
    rows = run(connection, "scenes_differing", **where).fetchall()
    names = {kind: [row.name for row in rows if row.kind == kind] for kind in _KINDS}
    return {kind: {"count": len(some), "names": some[:_MAX_NAMES]} for kind, some in names.items()}


def _lost_coverage(
    connection: Connection, before: Release, after: Release
) -> dict[str, Any] | None:
    """Return the tiles that have fewer valid pixels, or None if the tiles cannot be compared."""
    grid, zoom = after.grid, min(before.top_zoom, after.top_zoom)
    if before.grid.matrices != grid.matrices or zoom < max(before.min_zoom, after.min_zoom):
        return None
    where = {"layer": after.layer, "since": before.number, "release": after.number, "z": zoom}
    shares = {address_of(row): row.lost for row in run(connection, "coverage_lost", **where)}
    corners = np.array([grid.bounds(tile) for tile in shares]).reshape(-1, 4)
    scales = ground_scales(grid.crs, *((corners[:, :2] + corners[:, 2:]) / 2).T).prod(axis=0)
    display = DisplayGrid(grid)
    outline = display.outline(_fewer(shares))
    return {
        "square_metres": float((scales * [*shares.values()]).sum()) * grid.span(zoom) ** 2,
        "outline": display.geojson([("", outline)]),
        "bounds": display.to_map(outline).bounds if shares else None,
    }


def _fewer(tiles: Iterable[Tile]) -> set[Tile]:
    outlined = set(tiles)
    while len(outlined) > _MAX_OUTLINED_TILES:
        outlined = {tile.ancestor(tile.z - 1) for tile in outlined}
    return outlined


def _ground_area(grid: Grid, area: BaseGeometry) -> Any:
    return float(
        area.area * ground_scales(grid.crs, *shapely.get_coordinates(area.centroid).T).prod()
    )
