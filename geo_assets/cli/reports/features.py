"""Reports on a vector layer's features."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING
from uuid import UUID

from geo_assets.cli.reports import count
from geo_assets.core.json_output import timestamp
from geo_assets.core.locations import location_of

if TYPE_CHECKING:
    from geo_assets.ledger.feature_report import FeatureReport
    from geo_assets.lineage.feature_history import FeatureHistory, TileFeature

_SHOWN = 20


def describe_report(report: "FeatureReport") -> Iterator[str]:
    notes = {
        "with invalid shapes repaired": report.repaired,
        "more with no geometry": report.without_geometry,
        "more outside the grid": report.outside_grid,
    }
    counts = (f"{number:,} {note}" for note, number in notes.items() if number)
    yield "; ".join([count(report.count, "feature"), *counts]) + "."
    if zooms := report.left_out:
        yield "The smallest are left out where they would not show or fit; `explain` names them:"
        yield from (f"  zoom {z.zoom}: {z.features:,} from {count(z.tiles, 'tile')}" for z in zooms)


def describe_features(
    features: Sequence["TileFeature"], names: Mapping[UUID, str]
) -> Iterator[str]:
    """The latest to change come first."""
    left_out = sum(one.left_out for one in features)
    yield count(len(features), "feature") + f", {left_out:,} left out" * bool(left_out) + ":"
    for one in sorted(features, key=lambda one: (-one.revision, one.left_out, one.key))[:_SHOWN]:
        state = "  left out" * one.left_out
        yield f"  {one.key}  from {names[one.delivery]}, revision {one.revision}{state}"
        yield from (f"    {line}" for line in _properties(one.properties or {}))
    if features[_SHOWN:]:
        yield "  --json lists them all."


def describe_history(history: "FeatureHistory") -> Iterator[str]:
    yield f"{history.layer}, feature {history.feature}"
    for one in history.versions:
        release = f"release {one.release}" if one.release else "not released"
        yield f"{one.kind} in revision {one.revision}, {release}"
        yield f"  valid     {_period(one.valid_from, one.valid_until)}"
        yield f"  recorded  {_period(one.recorded_from, one.recorded_until)}"
        if one.uri and one.sha256:
            yield f"  from      {location_of(one.uri)}  sha256 {one.sha256[:16]}"
        if one.reshaped:
            yield "  a new shape"
        values = one.properties or {}
        shown = (
            {name: values.get(name) for name in one.changed} if one.kind == "changed" else values
        )
        yield from (f"  {line}" for line in _properties(shown))


def _period(start: datetime, end: datetime | None) -> str:
    return f"{timestamp(start)} to {timestamp(end)}" if end else f"since {timestamp(start)}"


def _properties(values: Mapping[str, object]) -> Iterator[str]:
    return (f"{name} = {json.dumps(one, ensure_ascii=False)}" for name, one in values.items())
