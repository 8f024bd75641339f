"""The types and shared steps that explain what a tile, or one pixel of it, was made from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal, NamedTuple
from uuid import UUID

from geo_assets.core.errors import LineageError
from geo_assets.core.grid import Grid, Tile
from geo_assets.core.periods import split_pyramid_name
from geo_assets.ledger.decisions import Decision, decisions_of, time_served
from geo_assets.ledger.releases import Release, ReleasedTile
from geo_assets.ledger.rows import Role
from geo_assets.lineage.feature_history import TileFeature
from geo_assets.lineage.graph import Graph
from geo_assets.lineage.records import Record, RecordedStep
from geo_assets.sql import Connection, fetch_one
from geo_assets.sql.addresses import address_of

SceneState = Literal["used", "masked", "hidden", "no data"]
"""A hidden scene covers the point, but another one was preferred to it."""


@dataclass(frozen=True, slots=True)
class TileSource:
    """One input of a tile: a scene, an ancestor of a scene, or a file that the recipe names."""

    id: UUID
    kind: str
    name: str
    uri: str
    sha256: str
    role: Role
    used: bool
    """Whether it contributed a pixel to the tile or the point, directly or through a dataset."""
    via: UUID | None
    """The id of the dataset that was made from it, or None if it is a direct input."""
    built_from: UUID | None
    """The id of the record that the build read, if this identical record has since replaced it."""
    valid_at: datetime | None
    recorded_at: datetime
    step: RecordedStep | None
    state: SceneState | None = None
    """What became of a raster scene at the point, if a point was given."""
    weight: float | None = None
    """A scene's share of the pixel at the point, from 0 to 1, if the layer is feathered."""
    balance: dict[str, list[float]] | None = None
    """The `gain` and the `offset` that were applied to each band of a scene, if any."""
    collar: bool = False
    """Whether a collar was found in a scene, and removed."""


@dataclass(frozen=True, slots=True)
class Explanation:
    """Says when, how and from what a tile was built."""

    layer: str
    release: int
    tile: str
    pixel: tuple[int, int] | None
    """The column and row of the point in the tile, if a point was given."""
    sha256: str | None
    """The digest of the tile's bytes, or None if the tile is empty."""
    work_key: str
    recipe_version: str
    recipe: dict[str, Any]
    revision: int
    built_at: datetime
    actor: str
    run_id: str | None
    step: RecordedStep
    sources: list[TileSource]
    """The scenes from the bottom up, each followed by its ancestors, and then the recipe's files.

    For a vector tile, these are the deliveries that brought its features, oldest first.
    """
    features: list[TileFeature] | None
    """A vector tile's features from the bottom up, or only those at the point."""
    period: str | None = None
    """The period that the tile and its release are of, if the layer has periods."""
    served_from: datetime | None = None
    """When the release began to be served, in the span that was asked about or else the last."""
    served_until: datetime | None = None
    """When that span ended, or None if it has not."""
    approved_by: str | None = None
    decisions: Sequence[Decision] = ()
    """The approvals, rejections, rollbacks and resumes that name the release, oldest first."""


class Contribution(NamedTuple):
    """What one scene or delivery contributed to a tile."""

    used: bool
    read: frozenset[UUID]
    """The ids of the records under which builds read it."""
    state: SceneState | None = None
    weight: float | None = None
    balance: dict[str, list[float]] | None = None
    collar: bool = False


class TilePoint(NamedTuple):
    """A point inside a tile."""

    coordinates: tuple[float, float]
    """The point in the grid's CRS."""
    pixel: Tile
    """The pixel that holds the point, addressed as a tile of a deeper zoom."""
    column_and_row: tuple[int, int]
    """The pixel's position in the tile."""

    @classmethod
    def at(cls, grid: Grid, x: float, y: float, zoom: int) -> "TilePoint":
        """Find the pixel that holds a point in the grid's CRS, at one zoom."""
        column, row = (
            min(max(math.floor(offset / grid.pixel_size(zoom)), 0), tiles * grid.tile_size - 1)
            for offset, tiles in zip((x - grid.left, grid.top - y), grid.shape(zoom), strict=True)
        )
        pixel = Tile(zoom + grid.tile_size.bit_length() - 1, column, row)
        return cls((x, y), pixel, (column % grid.tile_size, row % grid.tile_size))


def tile_version(
    connection: Connection, release: Release, tile: Tile, input_name: str
) -> ReleasedTile:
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
    version: ReleasedTile,
    sources: list[TileSource],
    point: TilePoint | None,
    features: list[TileFeature] | None = None,
) -> Explanation:
    """Combine a tile's version and its sources with the step that built it."""
    step = Record.of(fetch_one(connection, "manifest_of_step", step=version.step_id)).step
    assert step is not None
    layer_name, period = split_pyramid_name(release.layer)
    return Explanation(
        layer=layer_name,
        period=period,
        release=release.number,
        tile=str(address_of(version)),
        pixel=point.column_and_row if point else None,
        sha256=version.sha256.hex() if version.sha256 else None,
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
    """Yield the scenes, each followed by its ancestors, and then the references.

    An ancestor has the role `primary` only if every edge on the path to it has that role.
    """
    inputs, seen = graph.inputs(), set()
    parts = {(id_, name): part for id_, name, part in scenes}
    earlier = {id_: min(part.read) for id_, _, part in scenes if id_ not in part.read}
    waiting: list[tuple[UUID, str | None, Role, bool, UUID | None]] = [
        (id_, None, "reference", False, None) for id_ in references[::-1]
    ]
    waiting += [(id_, name, "primary", part.used, None) for id_, name, part in scenes[::-1]]
    while waiting:
        if (visit := waiting.pop()) in seen:
            continue
        seen.add(visit)
        id_, name, role, used, via = visit
        record, part = graph.records[id_], parts.get((id_, name), Contribution(False, frozenset()))
        yield TileSource(
            id=id_,
            kind=record.kind,
            name=name or record.label,
            uri=record.uri,
            sha256=record.sha256,
            role=role,
            used=used,
            via=via,
            built_from=None if via else earlier.get(id_),
            valid_at=record.valid_at,
            recorded_at=record.recorded_at,
            step=record.step,
            state=part.state,
            weight=part.weight,
            balance=part.balance,
            collar=part.collar,
        )
        for edge in reversed(inputs[id_]):
            onward = role if edge.role == "primary" else edge.role
            waiting.append((edge.input, None, onward, used and onward == "primary", id_))


def check_zoom(release: Release, zoom: int) -> None:
    """Raise LineageError if the release has no such zoom."""
    if not release.min_zoom <= zoom <= release.top_zoom:
        raise LineageError(
            f"Release {release.number} of {release.layer} has no zoom {zoom}.\n"
            f"Choose from {release.min_zoom} to {release.top_zoom}."
        )


def with_decisions(
    connection: Connection, answer: Explanation, release: Release, as_of: datetime | None = None
) -> Explanation:
    """Add when the release was served, and who decided about it."""
    made = decisions_of(connection, release.layer)
    decisions = [decision for decision in made if decision.release == release.number]
    approvers = (decision.actor for decision in decisions if decision.action == "approve")
    since, until = time_served(connection, release.layer, release.number, as_of)
    return replace(
        answer,
        served_from=since,
        served_until=until,
        approved_by=next(approvers, None),
        decisions=decisions,
    )
