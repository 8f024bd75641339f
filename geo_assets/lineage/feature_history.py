"""Describe the features of a vector tile, and look up one feature's history."""

import json
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any, Literal
from uuid import UUID

from geo_assets.core.errors import LineageError
from geo_assets.core.feature_properties import storable
from geo_assets.core.locations import location_of
from geo_assets.sql import Connection, run


@dataclass(frozen=True, slots=True)
class TileFeature:
    """The version of a feature that a tile was built from."""

    key: str
    digest: str
    revision: int
    """The revision that introduced this version."""
    delivery: UUID
    """The id of the source that introduced this version."""
    left_out: bool
    """Whether the feature touches the tile but was left out of it."""
    properties: dict[str, Any] | None
    """The feature's properties. They are given only when a point is explained."""
    sublayer: str | None = None
    """The sublayer that it is in, if the layer is a tileset. Its key then starts with that name."""


@dataclass(frozen=True, slots=True)
class PastFeature:
    """One version of a feature, or its withdrawal.

    The `valid` times are the publisher's, and the `recorded` times are those of our builds. The
    newest version has no `until` times.
    """

    kind: Literal["added", "changed", "withdrawn"]
    revision: int
    release: int | None
    """The first release that contains this version."""
    valid_from: datetime
    valid_until: datetime | None
    recorded_from: datetime
    recorded_until: datetime | None
    actor: str
    digest: str | None
    properties: dict[str, Any] | None
    changed: list[str]
    """The names of the properties that differ from the previous version."""
    reshaped: bool
    """Whether the geometry differs from the previous version."""
    name: str | None
    """The name of the file that delivered this version. `uri` and `sha256` describe that file."""
    uri: str | None
    sha256: str | None


@dataclass(frozen=True, slots=True)
class FeatureHistory:
    """Every version that a feature has had."""

    layer: str
    feature: str
    versions: list[PastFeature]
    """The versions, oldest first."""


def versions_of_feature(connection: Connection, layer_name: str, key: str) -> FeatureHistory:
    """Return a feature's history. Raise LineageError if the layer never had the feature."""
    rows = run(connection, "feature_history", layer=layer_name, key=storable(key)).fetchall()
    if not rows:
        raise LineageError(
            f"Layer {layer_name} has never had a feature {key!r}.\n"
            "Only a vector layer has features. "
            f"`geo-assets explain {layer_name} Z/X/Y` lists the keys of those in a tile."
        )
    versions, before = [], dict[str, Any]()
    for row, later in pairwise([*rows, None]):
        assert row
        now, changes = row.properties or {}, bool(row.replaces and row.digest)
        differing = (n for n in now | before if json.dumps(now.get(n)) != json.dumps(before.get(n)))
        versions.append(
            PastFeature(
                kind="changed" if changes else "added" if row.digest else "withdrawn",
                revision=row.revision,
                release=row.release,
                valid_from=row.valid_at,
                valid_until=later and later.valid_at,
                recorded_from=row.observed_at,
                recorded_until=later and later.observed_at,
                actor=row.actor,
                digest=row.digest and row.digest.hex(),
                properties=as_drawn(row.properties),
                changed=sorted(differing) if changes else [],
                reshaped=changes and row.reshaped,
                name=row.uri and location_of(row.uri).rpartition("/")[2],
                uri=row.uri,
                sha256=row.sha256 and row.sha256.hex(),
            )
        )
        before = now
    return FeatureHistory(layer_name, key, versions)


def as_drawn(properties: dict[str, Any] | None) -> dict[str, Any] | None:
    """Turn large floats back into floats. `jsonb` writes 1e300 as an integer of 301 digits."""
    return properties and {
        name: float(value) if isinstance(value, int) and abs(value) > 2**63 else value
        for name, value in properties.items()
    }
