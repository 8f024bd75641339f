"""How long work tells whoever is watching how far it has got."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float, float], None]

# A context variable, because the calls between a command and the work pass through Dagster.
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
    """One countable piece of work. It may be advanced from any thread."""

    def __init__(self, name: str, total: float) -> None:
        self._name, self._total, self._done = name, total, 0.0
        self._watcher = _watcher.get()
        self.advance(0)

    def advance(self, amount: float = 1) -> None:
        self._done += amount
        if self._watcher and self._total:
            self._watcher(self._name, self._done, self._total)
