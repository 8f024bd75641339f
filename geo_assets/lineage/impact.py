"""Everything that was derived from a source."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from geo_assets.core.geometry.extents import bounds_of
from geo_assets.core.grid import Bounds
from geo_assets.ledger.releases import served_number
from geo_assets.ledger.rows import Role
from geo_assets.lineage.graph import Graph, descent
from geo_assets.lineage.records import Record
from geo_assets.sql import Connection, fetch_one, run


@dataclass(frozen=True, slots=True)
class LayerImpact:
    """The counts are of all zooms, and leave out empty tiles."""

    tiles: int
    """Those of the served release that have it as an input."""
    used_tiles: int
    """Those of them that it gave a pixel."""
    other_tiles: int
    """Those that it gave a pixel in another revision, and not in the served one."""
    releases: list[int]
    extent: Bounds | None
    """Of the layer's scenes that are it, or come from it."""


@dataclass(frozen=True, slots=True)
class Impact:
    sources: list[Record]
    """What was asked about."""
    layers: dict[str, LayerImpact]
    datasets: list[Record]
    copies: list[Record]
    """The same content elsewhere. What was made from these is not included."""


def impact_of(connection: Connection, asked: Sequence[Record], *, references: bool) -> Impact:
    roles: list[Role] = ["primary", "reference"] if references else ["primary"]
    seeds = {record.id for record in asked}
    while True:
        graph = descent(connection, seeds, roles)
        scenes = [record.id for record in graph.records.values() if record.kind != "manifest"]
        rows = run(connection, "layers_with_scenes", ids=scenes).fetchall()
        if not (renamed := {id_ for row in rows for id_ in row.ids} - graph.records.keys()):
            break
        seeds |= renamed
    made = (graph.records[id_] for id_ in {edge.product for edge in graph.edges})
    digests = [bytes.fromhex(record.sha256) for record in asked]
    places = {record.uri for record in graph.records.values()}
    equal = map(Record.of, run(connection, "same_content", digests=digests))
    consulting = run(connection, "layers_with_references", ids=scenes if references else [])
    layers = {row.layer: LayerImpact(row.tiles, 0, 0, row.releases, None) for row in consulting}
    return Impact(
        sorted(asked, key=_by_time),
        layers | {row.layer: _on_layer(connection, graph, row) for row in rows},
        sorted((record for record in made if record.kind == "dataset"), key=_by_time),
        [record for record in equal if record.uri not in places],
    )


def _on_layer(connection: Connection, graph: Graph, row: Any) -> LayerImpact:
    release = served_number(connection, row.layer) or 0
    counts = fetch_one(
        connection, "count_tiles_from", layer=row.layer, release=release, ids=row.ids
    )
    extent = bounds_of(filter(None, (graph.records[id_].extent for id_ in row.ids)))
    return LayerImpact(**counts._asdict(), releases=row.releases, extent=extent)


def _by_time(record: Record) -> tuple[datetime, str]:
    return record.recorded_at, record.uri
