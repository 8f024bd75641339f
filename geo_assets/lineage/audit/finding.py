"""The type that describes one result of an audit."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    """One difference between the database and the journal."""

    record: int | None
    """The record's number in the store's journal, or None for a row that no record names."""
    kind: Literal["changed", "removed", "inserted"]
    detail: str
