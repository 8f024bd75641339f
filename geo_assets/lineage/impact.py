"""Find everything that was derived from a source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from geo_assets.core.geometry.extents import bounds_of
from geo_assets.core.grid import Bounds
from geo_assets.core.periods import split_pyramid_name
from geo_assets.ledger.releases import served_number
from geo_assets.ledger.rows import Role
from geo_assets.lineage.graph import Graph, descent
from geo_assets.lineage.records import Record
from geo_assets.sql import Connection, fetch_one, run


@dataclass(frozen=True, slots=True)
class LayerImpact:
    """A source's effect on one layer. The counts cover all zooms, and leave out empty tiles."""

    tiles: int
    """The number of tiles in the served release that have the source as an input."""
    used_tiles: int
    """The number of those tiles to which the source contributed a pixel."""
    other_tiles: int
    """The number of tiles to which it contributed in another revision, but not in the served one.
    """
    releases: list[int]
    """The releases that contain the source."""
    extent: Bounds | None
    """The bounds of the layer's scenes that are the source or were made from it."""
    periods: "dict[str, LayerImpact] | None" = None
    """The effect on each period, if the layer has periods. The counts above are then totals."""
    sublayers: Sequence[str] = ()
    """The sublayers that read the source, if the layer is a tileset."""


@dataclass(frozen=True, slots=True)
class Impact:
    """Everything that was derived from the sources that were asked about."""

    sources: list[Record]
    """The records that were asked about."""
    layers: dict[str, LayerImpact]
    datasets: list[Record]
    copies: list[Record]
    """Records of the same content at other URIs. What was made from them is not included."""


def impact_of(connection: Connection, asked: Sequence[Record], *, references: bool) -> Impact:
    """Find the layers and datasets that were made from the records.

    With `references`, include those that used a record only as a reference, such as a cutline.
    """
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
    for row in rows:
        layers[row.layer] = replace(
            _on_layer(connection, graph, row.layer, row.ids, row.releases), sublayers=row.sublayers
        )
    return Impact(
        sorted(asked, key=_by_time),
        _by_layer(layers),
        sorted((record for record in made if record.kind == "dataset"), key=_by_time),
        [record for record in equal if record.uri not in places],
    )


def _by_layer(pyramids: dict[str, LayerImpact]) -> dict[str, LayerImpact]:
    """Move the effect on each period into that on its layer."""
    layers = {name: effect for name, effect in pyramids.items() if not split_pyramid_name(name)[1]}
    for name, effect in sorted(pyramids.items()):
        layer_name, period = split_pyramid_name(name)
        if period:
            whole = layers.get(layer_name, LayerImpact(0, 0, 0, [], effect.extent))
            layers[layer_name] = replace(
                whole,
                tiles=max(
                    whole.tiles,
                    effect.tiles + sum(each.tiles for each in (whole.periods or {}).values()),
                ),
                used_tiles=whole.used_tiles + effect.used_tiles,
                other_tiles=whole.other_tiles + effect.other_tiles,
                periods={**(whole.periods or {}), period: effect},
            )
    return layers


def _on_layer(
    connection: Connection, graph: Graph, layer_name: str, ids: list[UUID], releases: list[int]
) -> LayerImpact:
    release = served_number(connection, layer_name) or 0
    counts = fetch_one(connection, "count_tiles_from", layer=layer_name, release=release, ids=ids)
    extent = bounds_of(filter(None, (graph.records[id_].extent for id_ in ids)))
    return LayerImpact(**counts._asdict(), releases=releases, extent=extent)


def _by_time(record: Record) -> tuple[datetime, str]:
    return record.recorded_at, record.uri
