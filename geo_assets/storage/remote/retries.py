"""Decide whether to repeat a failed request, and how long to wait first."""

import random
from collections.abc import Callable
from time import sleep
from typing import TypeVar

from geo_assets.storage.remote.failures import Throttled, Unavailable

T = TypeVar("T")

DEFAULT_ATTEMPTS = 5
STALL_SECONDS = 60.0
"""A request fails if no byte moves for this long. A whole transfer has no time limit."""

_THROTTLED_ATTEMPTS = 8
"""How many attempts a throttled request gets. Their pauses add up to about a minute."""

_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_RETRY_AFTER = 0.25, 15, 60  # These are in seconds.


class Backoff:
    """Counts one request's failures. If `max_attempts` is None, the default limits apply."""

    def __init__(self, max_attempts: int | None) -> None:
        self._max_attempts, self._failures = max_attempts, 0

    def wait(self, error: Unavailable) -> None:
        """Sleep until the next attempt is due, or raise the error if no attempts remain."""
        limit, growth, retry_after = DEFAULT_ATTEMPTS, 2, 0
        if isinstance(error, Throttled):
            limit, growth, retry_after = _THROTTLED_ATTEMPTS, 4, error.retry_after
        self._failures += 1
        if self._failures >= (self._max_attempts or limit):
            raise error
        pause = min(_FIRST_PAUSE * growth ** min(self._failures - 1, 10), _LONGEST_PAUSE)
        # The jitter keeps threads that were refused together from returning together.
        sleep(max(pause * random.uniform(0.75, 1.25), min(retry_after, _LONGEST_RETRY_AFTER)))

    def reset(self) -> None:
        """Forget the failures, because the transfer has made progress."""
        self._failures = 0


def retrying(request: Callable[[], T], max_attempts: int | None) -> T:
    """Call `request` again for as long as it raises Unavailable and attempts remain."""
    backoff = Backoff(max_attempts)
    while True:
        try:
            return request()
        except Unavailable as error:
            backoff.wait(error)
