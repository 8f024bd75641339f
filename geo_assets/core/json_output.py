"""Convert results to the JSON that the commands and the server return."""

import dataclasses
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID


def timestamp(moment: datetime) -> str:
    """Format a time in UTC, as ISO 8601 to the second."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def as_json(value: object) -> object:
    """Convert a dataclass, a time, a path or a UUID. Pass this to `json.dumps` as `default`."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        shown = (field.name for field in dataclasses.fields(value) if field.repr)
        return {name: getattr(value, name) for name in shown}
    if isinstance(value, datetime):
        return timestamp(value)
    if isinstance(value, Path | UUID):
        return str(value)
    raise TypeError(f"{type(value).__name__} is not JSON")
