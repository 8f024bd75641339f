"""Format the reports on a vector layer's features."""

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

_FEATURES_SHOWN = 20


def describe_report(report: "FeatureReport") -> Iterator[str]:
    """Say how many features a build found, repaired, skipped and left out of tiles."""
    notes = {
        "with invalid shapes repaired": report.repaired,
        "more with no geometry": report.without_geometry,
        "more outside the grid": report.outside_grid,
    }
    counts = (f"{number:,} {note}" for note, number in notes.items() if number)
    yield "; ".join([count(report.count, "feature"), *counts]) + "."
    if zooms := report.left_out:
        yield "Features that are too small to show, or do not fit in a tile, are left out:"
        for zoom in zooms:
            yield f"  zoom {zoom.zoom}: {zoom.features:,} from {count(zoom.tiles, 'tile')}"
        yield "`geo-assets explain` names the features that a tile leaves out."


def describe_features(
    features: Sequence["TileFeature"], names: Mapping[UUID, str]
) -> Iterator[str]:
    """List a tile's features, most recently changed first. `names` labels each source by id."""
    left_out = sum(feature.left_out for feature in features)
    yield count(len(features), "feature") + f", {left_out:,} left out" * bool(left_out) + ":"
    ordered = sorted(features, key=lambda item: (-item.revision, item.left_out, item.key))
    for feature in ordered[:_FEATURES_SHOWN]:
        source, state = names[feature.delivery], "  left out" * feature.left_out
        yield f"  {feature.key}  from {source}, revision {feature.revision}{state}"
        yield from (f"    {line}" for line in _properties(feature.properties or {}))
    if features[_FEATURES_SHOWN:]:
        yield "  Add --json to list all the features."


def describe_history(history: "FeatureHistory") -> Iterator[str]:
    """List a feature's versions. A changed version shows only the properties that changed."""
    yield f"{history.layer}, feature {history.feature}"
    for version in history.versions:
        release = f"release {version.release}" if version.release else "not released"
        yield f"{version.kind} in revision {version.revision}, {release}"
        yield f"  valid     {_period(version.valid_from, version.valid_until)}"
        yield f"  recorded  {_period(version.recorded_from, version.recorded_until)}"
        if version.uri and version.sha256:
            yield f"  from      {location_of(version.uri)}  sha256 {version.sha256[:16]}"
        if version.reshaped:
            yield "  its shape changed"
        values = version.properties or {}
        shown = (
            {name: values.get(name) for name in version.changed}
            if version.kind == "changed"
            else values
        )
        yield from (f"  {line}" for line in _properties(shown))


def _period(start: datetime, end: datetime | None) -> str:
    return f"{timestamp(start)} to {timestamp(end)}" if end else f"since {timestamp(start)}"


def _properties(values: Mapping[str, object]) -> Iterator[str]:
    return (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in values.items())
