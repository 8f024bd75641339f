"""What a tile, or one pixel of it, was made from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from geo_assets.core.errors import LineageError
from geo_assets.core.grid import Tile
from geo_assets.ledger.releases import Release
from geo_assets.ledger.rows import Role
from geo_assets.lineage.feature_history import TileFeature
from geo_assets.lineage.graph import Graph
from geo_assets.lineage.records import Record, RecordedStep
from geo_assets.sql import Connection, fetch_one
from geo_assets.sql.addresses import address_of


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


class Contribution(NamedTuple):
    """The part that one scene or delivery has in a tile."""

    used: bool
    read: frozenset[UUID]
    """The ids of the records under which builds read it."""


class TilePoint(NamedTuple):
    """A point inside a tile."""

    coordinates: tuple[float, float]
    """The point in the grid's CRS."""
    pixel: Tile
    """The pixel that holds the point, addressed as a tile of a deeper zoom."""
    column_and_row: tuple[int, int]
    """The pixel's position in the tile."""


def tile_version(connection: Connection, release: Release, tile: Tile, input_name: str) -> Any:
    """Return the tile's version in the release.

    Args:
        input_name: What an error calls one input of the layer, such as "scene".

    Raises:
        LineageError: If the release has no such zoom or tile.
    """
    check_zoom(release, tile.z)
    if not (version := release.versions(connection, [tile]).get(tile)):
        raise LineageError(
            f"Release {release.number} of {release.layer} has no tile {tile}: no {input_name} "
            "touches it.\nCount y from the north, and give a point's longitude first."
        )
    return version


def explanation_of(
    connection: Connection,
    release: Release,
    version: Any,
    sources: list[TileSource],
    point: TilePoint | None,
    features: list[TileFeature] | None = None,
) -> Explanation:
    """Combine a tile's version and its sources with the step that built it."""
    step = Record.of(fetch_one(connection, "manifest_of_step", step=version.step_id)).step
    assert step is not None
    return Explanation(
        layer=release.layer,
        release=release.number,
        tile=str(address_of(version)),
        pixel=point.column_and_row if point else None,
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


def tile_sources(
    graph: Graph, scenes: Sequence[tuple[UUID, str | None, Contribution]], references: list[UUID]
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


def check_zoom(release: Release, zoom: int) -> None:
    if not release.min_zoom <= zoom <= release.top_zoom:
        raise LineageError(
            f"Release {release.number} of {release.layer} has no zoom {zoom}.\n"
            f"Choose from {release.min_zoom} to {release.top_zoom}."
        )
