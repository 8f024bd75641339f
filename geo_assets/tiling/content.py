"""What a work key turned out to hold."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Content:
    sha256: bytes | None = None
    """None if the tile is empty."""
    size: int = 0
    valid_percent: float = 0.0
    used: tuple[int, ...] = ()
    """Which of the tile's own inputs gave it a pixel, by position, which no renaming disturbs."""
