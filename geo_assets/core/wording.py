"""Format counts and lists for messages."""

from collections.abc import Sequence

_NAMES_SHOWN = 10


def abbreviated(names: Sequence[str]) -> str:
    """Join the first few names, and say how many more there are."""
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if names[_NAMES_SHOWN:] else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
