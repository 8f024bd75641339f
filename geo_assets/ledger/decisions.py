"""Read who approved, rejected, rolled back or resumed a layer, and when each release was served."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from geo_assets.sql import Connection, run

Review = Literal["staged", "approved", "rejected"]


@dataclass(frozen=True, slots=True)
class Decision:
    """A person's decision about which release is served."""

    action: Literal["approve", "reject", "rollback", "resume"]
    release: int
    actor: str
    at: datetime
    reason: str | None


def decisions_of(connection: Connection, layer_name: str) -> list[Decision]:
    """Return the decisions about a layer or a period, oldest first."""
    return [Decision(*row) for row in run(connection, "decisions_of_layer", layer=layer_name)]


def review_of(connection: Connection, layer_name: str, release: int) -> Review | None:
    """Return the state of a release's review, or None if it needs none."""
    row = run(connection, "review_of_release", layer=layer_name, release=release).fetchone()
    return row.review if row else None


def time_served(
    connection: Connection, layer_name: str, release: int, as_of: datetime | None
) -> tuple[datetime | None, datetime | None]:
    """Return when a release was last served from and until, or in which span it was at `as_of`."""
    row = run(connection, "time_served", layer=layer_name, release=release, moment=as_of).fetchone()
    return (row.since, row.until) if row else (None, None)
