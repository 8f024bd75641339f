"""What an audit finds."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    record: int | None
    """Its number in the store's journal; None for a row that no record names."""
    kind: Literal["changed", "removed", "inserted"]
    detail: str
