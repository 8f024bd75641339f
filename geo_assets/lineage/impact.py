"""Everything that was derived from a source."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from geo_assets.grid import Bounds
from geo_assets.lineage.extents import bounds_of
from geo_assets.lineage.graph import descent
from geo_assets.lineage.records import Record, load_records
from geo_assets.lineage.releases import served_number
from geo_assets.lineage.rows import Role
from geo_assets.sql import Connection, one, run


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
    """What was asked about, and the same content at any other URI."""
    layers: dict[str, LayerImpact]
    datasets: list[Record]


def impact_of(connection: Connection, asked: Sequence[Record], *, references: bool) -> Impact:
    roles: list[Role] = ["primary", "reference"] if references else ["primary"]
    seeds = {row.id for row in run(connection, "same_content", digests=_digests(asked))}
    reached = sorted(descent(connection, seeds, roles).records.values(), key=_by_time)
    # Tiles go by content: one that was built before its scene was renamed names the old URI.
    digests = _digests([record for record in reached if record.kind != "manifest"])
    layers = {}
    for row in run(connection, "layers_with_scenes", digests=digests).fetchall():
        release = served_number(connection, row.layer) or 0
        counts = one(connection, "count_tiles_from", layer=row.layer, release=release, ids=row.ids)
        scenes = load_records(connection, row.ids).values()
        extent = bounds_of(scene.extent for scene in scenes if scene.extent)
        layers[row.layer] = LayerImpact(**counts._asdict(), releases=row.releases, extent=extent)
    return Impact(
        [record for record in reached if record.id in seeds],
        layers,
        [record for record in reached if record.kind == "dataset" and record.id not in seeds],
    )


def _digests(records: Sequence[Record]) -> list[bytes]:
    return [bytes.fromhex(record.sha256) for record in records]


def _by_time(record: Record) -> tuple[datetime, str]:
    return record.recorded_at, record.uri
