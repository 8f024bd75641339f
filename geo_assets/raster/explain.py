"""Find the scenes that touch a raster tile, and those that gave it or one pixel its colour."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.lonlat import LONLAT, transformer
from geo_assets.core.grid import Tile
from geo_assets.ledger.manifest import BLOCK_ALGORITHM
from geo_assets.ledger.releases import Release
from geo_assets.ledger.tile_store import TileStore, has_contributor_map
from geo_assets.lineage.explain import (
    Contribution,
    Explanation,
    SceneState,
    TilePoint,
    explanation_of,
    tile_sources,
    tile_version,
)
from geo_assets.lineage.graph import ancestry
from geo_assets.raster.render.pixels import ContributorMap, unpack_contributors
from geo_assets.sql import Connection, run
from geo_assets.storage.store import Store

SceneKey = tuple[bytes, int]
"""Identifies a scene regardless of its name: its digest, and how many copies lie under it."""


def explain_raster(
    connection: Connection, store: Store, release: Release, tile: Tile, point: TilePoint | None
) -> Explanation:
    """Explain which scenes made a raster tile, or one pixel of it."""
    scenes = scenes_under(connection, release, tile)
    version = tile_version(connection, release, tile, "scene")
    named = release.scenes(connection, {digest for digest, _ in scenes})
    keys = list(numbered([scene.sha256 for scene in named]))
    references = release.references(connection)
    graph = ancestry(connection, [*(scene.id for scene in named), *references])
    if point:
        extents = {
            key: graph.records[scene.id].extent for scene, key in zip(named, keys, strict=True)
        }
        states = _states_at(connection, store, release, point, extents)
        weights = _weights_at(connection, store, release, point) if release.recipe.feather else {}
        scenes = {
            key: Contribution(states[key] == "used", part.read, states[key], weights.get(key))
            for key, part in scenes.items()
        }
    parts = [
        (scene.id, scene.name, scenes[key]._replace(balance=scene.balance, collar=scene.has_collar))
        for scene, key in zip(named, keys, strict=True)
    ]
    sources = list(tile_sources(graph, parts, references))
    return explanation_of(connection, release, version, sources, point)


def scenes_under(
    connection: Connection, release: Release, tile: Tile
) -> dict[SceneKey, Contribution]:
    """Return each scene that touches the tile, and whether it contributed a pixel.

    An overview's recorded inputs are manifests, which list other tiles too. So this follows the
    overview's children down to the blocks instead.
    """
    level, in_blocks = [tile], []
    while level:
        versions = release.versions(connection, level)
        in_blocks += [row for row in versions.values() if row.algorithm == BLOCK_ALGORITHM]
        overviews = (parent for parent, row in versions.items() if row.algorithm != BLOCK_ALGORITHM)
        level = [child for overview in overviews for child in overview.children()]
    rows = run(connection, "input_digests", steps=list({row.step_id for row in in_blocks}))
    inputs = {(row.step_id, row.number): row for row in rows}
    scenes = defaultdict[SceneKey, Contribution](lambda: Contribution(False, frozenset()))
    for row in in_blocks:
        taken = [inputs[row.step_id, number] for number in row.inputs]
        for key, scene in zip(numbered([scene.sha256 for scene in taken]), taken, strict=True):
            used, read = scenes[key][:2]
            scenes[key] = Contribution(used or scene.number in row.used, read | {scene.id})
    return dict(scenes)


def _states_at(
    connection: Connection,
    store: Store,
    release: Release,
    point: TilePoint,
    extents: Mapping[SceneKey, BaseGeometry | None],
) -> dict[SceneKey, SceneState]:
    """Say what became of each scene, given from the bottom up, at a point.

    A scene is used if it gave any top-zoom pixel under the point's pixel. The other states are
    those of the one top-zoom pixel that holds the point.
    """
    grid, recipe = release.grid, release.recipe
    used = _contributors(connection, store, release, point.pixel)
    _, pixel, (column, row) = TilePoint.at(grid, *point.coordinates, release.top_zoom)
    tile = pixel.ancestor(release.top_zoom)
    touching = list(scenes_under(connection, release, tile))
    recorded = _contributor_map(connection, store, release, tile) if recipe.records_gaps else None
    place = shapely.Point(transformer(grid.crs, LONLAT).transform(*point.coordinates))
    states, is_covered = dict[SceneKey, SceneState](), False
    for scene, extent in reversed(list(extents.items())):
        if scene in used:
            states[scene], is_covered = "used", True
        elif scene not in touching or (extent is not None and not extent.intersects(place)):
            states[scene] = "no data"
        elif recorded and recorded.absent[index := touching.index(scene)][row, column]:
            states[scene] = "masked" if recorded.masked[index][row, column] else "no data"
        elif recorded or is_covered:
            states[scene] = "hidden"
        else:  # An empty tile has no record, so its nodata cannot be told from its mask.
            states[scene] = "masked" if recipe.mask else "no data"
    return states


def _weights_at(
    connection: Connection, store: Store, release: Release, point: TilePoint
) -> dict[SceneKey, float]:
    """Return each scene's share of the top-zoom pixel that holds a point."""
    _, pixel, (column, row) = TilePoint.at(release.grid, *point.coordinates, release.top_zoom)
    tile = pixel.ancestor(release.top_zoom)
    used = [scene for scene, part in scenes_under(connection, release, tile).items() if part.used]
    shares = [1] * len(used)
    if recorded := _contributor_map(connection, store, release, tile):
        shares = [int(plane[row, column]) for plane in recorded.weights or recorded.planes]
    pairs = zip(used, shares, strict=True)
    return {scene: round(share / sum(shares), 3) for scene, share in pairs if share}


def _contributors(
    connection: Connection, store: Store, release: Release, pixel: Tile
) -> set[SceneKey]:
    """Return the scenes that contributed to any top-zoom pixel under a pixel."""
    tile = pixel.ancestor(min(pixel.z, release.top_zoom))
    used = [scene for scene, part in scenes_under(connection, release, tile).items() if part.used]
    if tile == pixel or not (recorded := _contributor_map(connection, store, release, tile)):
        return set(used)
    planes, levels = np.array(recorded.planes), pixel.z - tile.z
    side = planes.shape[1] >> levels
    left, top = (side * (coordinate % (1 << levels)) for coordinate in (pixel.x, pixel.y))
    gave = planes[:, top : top + side, left : left + side].any(axis=(1, 2))
    return {scene for scene, did in zip(used, np.ravel(gave), strict=True) if did}


def _contributor_map(
    connection: Connection, store: Store, release: Release, tile: Tile
) -> ContributorMap | None:
    """Return the map of a top-zoom tile, or None if it needs none."""
    version, records_gaps = (
        release.versions(connection, [tile]).get(tile),
        release.recipe.records_gaps,
    )
    if (
        not version
        or not version.sha256
        or not has_contributor_map(len(version.used), version.valid_px_pct, records_gaps)
    ):
        return None
    tiles = TileStore(connection, store, release.layer)
    return unpack_contributors(tiles.get_extras("contributors", {tile: version.work_key})[tile])


def numbered(digests: list[bytes]) -> Iterator[SceneKey]:
    """Yield the `SceneKey` of each digest in a list that is ordered from the bottom up."""
    under = Counter[bytes]()
    for digest in digests:
        yield digest, under[digest]
        under[digest] += 1
