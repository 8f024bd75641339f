"""Report the progress of long tasks, for example to the command line's progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float, float], None]

# The watcher cannot be an argument, because the calls from a command pass through Dagster.
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Send `(task, done, total)` to the watcher for all work done inside the block."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


class Task:
    """A task whose progress is reported to the current watcher. Any thread may advance it."""

    def __init__(self, name: str, total: float) -> None:
        self._name, self._total, self._done = name, total, 0.0
        self._watcher = _watcher.get()
        self.advance(0)

    def advance(self, amount: float = 1) -> None:
        self._done += amount
        if self._watcher and self._total:
            self._watcher(self._name, self._done, self._total)

    def finish(self) -> None:
        self.advance(max(self._total - self._done, 0))
