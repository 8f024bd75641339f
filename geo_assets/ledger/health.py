"""Record each layer's latest poll and latest failure, for the sensors, checks and metrics."""

from dataclasses import dataclass
from datetime import datetime

from geo_assets.sql import Connection, run


@dataclass(frozen=True, slots=True)
class LayerHealth:
    """What the latest poll of a layer's source found, and how the layer last failed."""

    listing_seconds: float = 0
    """How long the poll took to list the source."""
    difference: str | None = None
    """Why the source differs from the newest revision, or None if it has been ingested."""
    files_checked: int = 0
    """How many of the source's known files all the polls together have found unchanged."""
    failed_at: datetime | None = None
    failure: str | None = None
    """The message of the latest failure."""
    failing: bool = False
    """Whether the layer has not been up to date since that failure."""


def layer_health(connection: Connection, layer_name: str) -> LayerHealth:
    """Return the layer's health, which is empty if it has never been polled and never failed."""
    row = run(connection, "layer_health", layer=layer_name).fetchone()
    return LayerHealth(**row._asdict()) if row else LayerHealth()


def record_failure(connection: Connection, layer_name: str, message: str) -> None:
    """Record that work on the layer has just failed."""
    # A file's name may hold bytes that PostgreSQL does not accept as text.
    text = message.encode(errors="backslashreplace").decode().replace("\0", "")
    run(connection, "record_failure", layer=layer_name, message=text)


def resolve_failure(connection: Connection, layer_name: str) -> None:
    """Record that the layer is up to date. The time of its latest failure is kept."""
    run(connection, "resolve_failure", layer=layer_name)
