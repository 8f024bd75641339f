"""The processes that render."""

import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, ParamSpec, TypeVar, cast

import loky
from loky.backend.process import LokyProcess

from geo_assets.core.gdal import forgo_sessions

P = ParamSpec("P")
T = TypeVar("T")

_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # Or glibc gives each tile's arrays back to the kernel, and the next must fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}
_NICENESS = 10
"""So that the tile server and the database come first, on a machine that they share."""


# loky replaces a worker that has grown or was idle, and warns of it, though no job is lost.
warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while", UserWarning)


@dataclass(frozen=True, slots=True)
class Workers:
    """Started when first needed. Unlike `multiprocessing`, they never import the user's script."""

    count: int

    @classmethod
    def of(cls, count: int | None = None) -> "Workers":
        """By default one for each core."""
        return cls(count or loky.cpu_count())

    def start(self, module: str) -> None:
        """Have them import a module now, while this process is busy with something else."""
        # They inherit the mask, which shields them from Ctrl-C until they can ignore it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            for _ in range(self.count):
                self.submit(_load, module)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def submit(self, job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """If a worker dies, the jobs' results raise BrokenExecutor."""
        try:
            return cast("Future[T]", self._pool().submit(job, *args, **kwargs))
        except BrokenExecutor as error:
            (failed := Future[T]()).set_exception(error)
            return failed

    def submit_to_thread(self, job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """To a thread, for a job that only waits for another process."""
        return _threads(self.count).submit(job, *args, **kwargs)

    def stop(self) -> None:
        """At once, in the middle of their jobs. A later job starts new ones."""
        pool = self._pool()
        # Its own `kill_workers` fails, and kills none, if a waiting job has been cancelled.
        for child in multiprocessing.active_children():
            if isinstance(child, LokyProcess):
                os.kill(child.pid, signal.SIGKILL)
        pool.shutdown()

    def _pool(self) -> Any:
        return loky.get_reusable_executor(
            self.count, timeout=30, initializer=_serve, initargs=(os.getpid(),), env=_ENVIRONMENT
        )


@cache
def _threads(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count)


def _load(module: str) -> None:
    import_module(module)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    os.nice(_NICENESS)
    forgo_sessions()
