"""When work that has been tried is tried again."""

from collections.abc import Sequence
from dataclasses import dataclass

MAX_ATTEMPTS = 6
_FIRST_DELAY, _GROWTH, _LONGEST_DELAY = 10, 3, 600


@dataclass(frozen=True, slots=True)
class Attempts:
    """The runs that ended and left some work undone."""

    ends: Sequence[float] = ()

    @property
    def exhausted(self) -> bool:
        return len(self.ends) >= MAX_ATTEMPTS

    def wait(self, now: float) -> float:
        """The seconds until the next is due; 0 if it is."""
        if not self.ends:
            return 0
        delay: int = min(_FIRST_DELAY * _GROWTH ** (len(self.ends) - 1), _LONGEST_DELAY)
        return max(max(self.ends) + delay - now, 0)
