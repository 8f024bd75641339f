"""Which features a vector tile has, and from which deliveries; and one feature's history."""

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
    key: str
    digest: str
    revision: int
    """The one that brought this version."""
    delivery: UUID
    """The `id` of the source that did."""
    left_out: bool
    properties: dict[str, Any] | None
    """Given for a point."""


@dataclass(frozen=True, slots=True)
class PastFeature:
    """`valid` is the publisher's time, and `recorded` is ours. The newest has no ends."""

    kind: Literal["added", "changed", "withdrawn"]
    revision: int
    release: int | None
    """The first that has it."""
    valid_from: datetime
    valid_until: datetime | None
    recorded_from: datetime
    recorded_until: datetime | None
    actor: str
    digest: str | None
    properties: dict[str, Any] | None
    changed: list[str]
    """The properties that differ from the last version's."""
    reshaped: bool
    name: str | None
    """With the next two, of the delivery."""
    uri: str | None
    sha256: str | None


@dataclass(frozen=True, slots=True)
class FeatureHistory:
    layer: str
    feature: str
    versions: list[PastFeature]
    """The oldest first."""


def versions_of_feature(connection: Connection, layer: str, key: str) -> FeatureHistory:
    rows = run(connection, "feature_history", layer=layer, key=storable(key)).fetchall()
    if not rows:
        raise LineageError(
            f"Layer {layer} has never had a feature {key!r}.\n"
            f"Give a value of its key; `geo-assets explain {layer} Z/X/Y` lists some."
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
    return FeatureHistory(layer, key, versions)


def as_drawn(properties: dict[str, Any] | None) -> dict[str, Any] | None:
    """Turn large floats back into floats. `jsonb` writes 1e300 as an integer of 301 digits."""
    return properties and {
        name: float(value) if isinstance(value, int) and abs(value) > 2**63 else value
        for name, value in properties.items()
    }
