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


def record_failure(
    connection: Connection, layer_name: str, message: str, *, in_ingestion: bool = False
) -> None:
    """Record that work on the layer has just failed.

    Args:
        in_ingestion: Whether the source was left unread. The layer then counts as behind until a
            poll or an ingestion says otherwise, which matters to a layer that is never polled.
    """
    # A file's name may hold bytes that PostgreSQL does not accept as text.
    text = message.encode(errors="backslashreplace").decode().replace("\0", "")
    run(connection, "record_failure", layer=layer_name, message=text)
    if in_ingestion:
        run(connection, "record_unread_source", layer=layer_name)


def resolve_failure(connection: Connection, layer_name: str, *, is_ingested: bool = False) -> None:
    """Record that the layer is up to date. The time of its latest failure is kept.

    Args:
        is_ingested: Whether the source has just been found to equal the newest revision.
    """
    if is_ingested:
        run(connection, "clear_difference", layer=layer_name)
    run(connection, "resolve_failure", layer=layer_name)
