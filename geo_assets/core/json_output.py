"""Our values in JSON, as the commands and the server give them."""

import dataclasses
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def as_json(value: object) -> object:
    """For `json.dumps` to take as its `default`."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        shown = (field.name for field in dataclasses.fields(value) if field.repr)
        return {name: getattr(value, name) for name in shown}
    if isinstance(value, datetime):
        return timestamp(value)
    if isinstance(value, Path | UUID):
        return str(value)
    raise TypeError(f"{type(value).__name__} is not JSON")
