"""What a tile, or one pixel of it, was made from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from geo_assets.core.errors import LineageError
from geo_assets.core.geometry.lonlat import LONLAT, transformer
from geo_assets.core.grid import Tile
from geo_assets.ledger.releases import Release
from geo_assets.ledger.rows import Role
from geo_assets.lineage.feature_history import TileFeature, features_of
from geo_assets.lineage.graph import Graph, ancestry
from geo_assets.lineage.records import Record, RecordedStep
from geo_assets.raster.contributors import Part, SceneKey, givers_of, numbered, scenes_under
from geo_assets.sql import Connection, fetch_one
from geo_assets.sql.addresses import address_of
from geo_assets.storage.store import Store


@dataclass(frozen=True, slots=True)
class TileSource:
    """A scene of the tile, something that one was made from, or a file that the recipe names."""

    id: UUID
    kind: str
    name: str
    uri: str
    sha256: str
    role: Role
    used: bool
    """Whether it gave the tile, or the point, a pixel; by itself or through a dataset."""
    via: UUID | None
    """The dataset that was made from it; None for a scene."""
    built_from: UUID | None
    """The record that the build read, if this one has since taken its place with the same bytes."""
    valid_at: datetime | None
    recorded_at: datetime
    step: RecordedStep | None


@dataclass(frozen=True, slots=True)
class Explanation:
    layer: str
    release: int
    tile: str
    pixel: tuple[int, int] | None
    """The column and row of the point."""
    sha256: str | None
    """None if the tile is empty."""
    work_key: str
    recipe_version: str
    recipe: dict[str, Any]
    revision: int
    built_at: datetime
    actor: str
    run_id: str | None
    step: RecordedStep
    sources: list[TileSource]
    """The scenes bottom first, each followed by its ancestors; then the recipe's references.

    For a vector tile, the deliveries that brought its features, the oldest first.
    """
    features: list[TileFeature] | None
    """Of a vector tile, bottom first; or those at the point."""


def explain_tile(connection: Connection, release: Release, tile: Tile) -> Explanation:
    if release.recipe.is_vector:
        return _explain_features(connection, release, tile)
    return _explain(connection, release, tile, scenes_under(connection, release, tile))


def explain_point(
    connection: Connection, store: Store, release: Release, point: tuple[float, float], zoom: int
) -> Explanation:
    grid = release.grid
    x, y = transformer(LONLAT, grid.crs).transform(*point)
    _check_zoom(release, zoom)
    west, south, east, north = grid.matrices.bounds
    if not (west - 1e-6 <= x <= east + 1e-6 and south - 1e-6 <= y <= north + 1e-6):
        raise LineageError(
            f"{point[0]},{point[1]} lies outside {grid.name}.\nGive the longitude first."
        )
    column, row = (
        min(max(math.floor(offset / grid.pixel_size(zoom)), 0), tiles * grid.tile_size - 1)
        for offset, tiles in zip((x - grid.left, grid.top - y), grid.shape(zoom), strict=True)
    )
    pixel = Tile(zoom + grid.tile_size.bit_length() - 1, column, row)  # A pixel is a small tile.
    tile, within = pixel.ancestor(zoom), (column % grid.tile_size, row % grid.tile_size)
    if release.recipe.is_vector:
        return _explain_features(connection, release, tile, (x, y), within)
    givers = givers_of(connection, store, release, pixel)
    parts = scenes_under(connection, release, tile).items()
    scenes = {scene: part._replace(used=scene in givers) for scene, part in parts}
    return _explain(connection, release, tile, scenes, within)


def _explain(
    connection: Connection,
    release: Release,
    tile: Tile,
    scenes: dict[SceneKey, Part],
    pixel: tuple[int, int] | None = None,
) -> Explanation:
    version = _version_of(connection, release, tile)
    named = release.scenes(connection, {digest for digest, _ in scenes})
    keys = numbered([scene.sha256 for scene in named])
    references = release.references(connection)
    graph = ancestry(connection, [*(scene.id for scene in named), *references])
    parts = [(scene.id, scene.name, scenes[key]) for scene, key in zip(named, keys, strict=True)]
    return _answer(connection, release, version, [*_sources(graph, parts, references)], pixel)


def _explain_features(
    connection: Connection,
    release: Release,
    tile: Tile,
    point: tuple[float, float] | None = None,
    pixel: tuple[int, int] | None = None,
) -> Explanation:
    version, references = _version_of(connection, release, tile), release.references(connection)
    features, deliveries = features_of(connection, release, tile, version.left_out, point)
    used = {feature.delivery for feature in features if not feature.left_out}
    graph = ancestry(connection, [*deliveries, *references])
    parts = [
        (id_, None, Part(id_ in used, frozenset([id_])))
        for id_ in sorted(deliveries, key=lambda id_: (graph.records[id_].recorded_at, id_))
    ]
    sources = [*_sources(graph, parts, references)]
    return _answer(connection, release, version, sources, pixel, features)


def _version_of(connection: Connection, release: Release, tile: Tile) -> Any:
    _check_zoom(release, tile.z)
    if not (version := release.versions(connection, [tile]).get(tile)):
        thing = "feature" if release.recipe.is_vector else "scene"
        raise LineageError(
            f"Release {release.number} of {release.layer} has no tile {tile}: no {thing} touches "
            "it.\nCount y from the north, and give a point's longitude first."
        )
    return version


def _answer(
    connection: Connection,
    release: Release,
    version: Any,
    sources: list[TileSource],
    pixel: tuple[int, int] | None,
    features: list[TileFeature] | None = None,
) -> Explanation:
    step = Record.of(fetch_one(connection, "manifest_of_step", step=version.step_id)).step
    assert step is not None
    return Explanation(
        layer=release.layer,
        release=release.number,
        tile=str(address_of(version)),
        pixel=pixel,
        sha256=version.sha256 and version.sha256.hex(),
        work_key=version.work_key.hex(),
        recipe_version=release.recipe.digest().hex(),
        recipe=release.recipe.settings(),
        revision=version.revision,
        built_at=version.built_at,
        actor=step.actor,
        run_id=step.run_id,
        step=step,
        sources=sources,
        features=features,
    )


def _sources(
    graph: Graph, scenes: Sequence[tuple[UUID, str | None, Part]], references: list[UUID]
) -> Iterator[TileSource]:
    """An ancestor is `primary` only if every edge on the way to it is."""
    inputs, seen = graph.inputs(), set()
    earlier = {id_: min(part.read) for id_, _, part in scenes if id_ not in part.read}
    waiting: list[tuple[UUID, str | None, Role, bool, UUID | None]] = [
        (id_, None, "reference", False, None) for id_ in references[::-1]
    ]
    waiting += [(id_, name, "primary", part.used, None) for id_, name, part in scenes[::-1]]
    while waiting:
        if (way := waiting.pop()) in seen:
            continue
        seen.add(way)
        id_, name, role, gave, via = way
        record = graph.records[id_]
        yield TileSource(
            id=id_,
            kind=record.kind,
            name=name or record.label,
            uri=record.uri,
            sha256=record.sha256,
            role=role,
            used=gave,
            via=via,
            built_from=None if via else earlier.get(id_),
            valid_at=record.valid_at,
            recorded_at=record.recorded_at,
            step=record.step,
        )
        for edge in reversed(inputs[id_]):
            onward = role if edge.role == "primary" else edge.role
            waiting.append((edge.input, None, onward, gave and onward == "primary", id_))


def _check_zoom(release: Release, zoom: int) -> None:
    if not release.min_zoom <= zoom <= release.top_zoom:
        raise LineageError(
            f"Release {release.number} of {release.layer} has no zoom {zoom}.\n"
            f"Choose from {release.min_zoom} to {release.top_zoom}."
        )
