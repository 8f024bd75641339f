"""Cutting the blocks that are due into runs."""

import math
from collections.abc import Collection, Sequence

from geo_assets.orchestration.assets.tiles import BLOCKS_PER_RUN

_LONGEST_RANGE = 4 * BLOCKS_PER_RUN
"""A current block in a range costs an event or two; a run costs seconds."""


def cut_ranges(
    keys: Sequence[str], due: Collection[str], avoided: Collection[str], slots: int
) -> list[list[str]]:
    """Each run's due blocks. Its range may take in current blocks, but none that is avoided."""
    size = min(math.ceil(len(due) / slots), BLOCKS_PER_RUN)
    ranges: list[list[str]] = []
    start = None
    for position, key in enumerate(keys):
        if key in avoided:
            start = None
        elif key in due:
            if start is None or len(ranges[-1]) == size or position - start >= _LONGEST_RANGE:
                start = position
                ranges.append([])
            ranges[-1].append(key)
    return ranges
