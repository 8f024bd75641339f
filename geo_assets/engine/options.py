"""The options and the totals of a build. This module imports no library, so it loads quickly."""

from collections import defaultdict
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
class TileTotals:
    """What a build did to one pyramid. The counts leave out empty tiles."""

    built: int = 0
    restored: int = 0
    removed: int = 0
    foreign: int = 0
    """The number of tiles found in a target that the project did not make."""


@dataclass(slots=True)
class BuildTotals:
    """What all the attempts of one build have committed, including those that failed."""

    tiles: defaultdict[str, TileTotals] = field(default_factory=lambda: defaultdict(TileTotals))
    """The counts by the name of the layer or of its period."""
    blocks: int = 0
    run_ids: set[str] = field(default_factory=set)
