"""The options and the totals of a build. This module imports no library, so it loads quickly."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class IngestOptions:
    """How a layer's source is read."""

    rehash: bool = False
    """Hash every scene, even one that looks unchanged."""
    allow_withdrawal: bool = False
    """Accept the loss of more than half the scenes or features."""
    settle: bool = False
    """Leave out new files that may still be arriving."""


@dataclass(slots=True)
class BuildTotals:
    """What all the attempts of one build did. The counts of tiles leave out empty ones."""

    built: int = 0
    restored: int = 0
    removed: int = 0
    foreign: int = 0
    """The number of tiles found in a target that the project did not make."""
    blocks: int = 0
    run_ids: set[str] = field(default_factory=set)
