"""The pool of worker processes that render tiles."""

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
    # These two stop glibc from returning each tile's memory to the kernel, which is slow.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}
_NICENESS = 10
"""Workers run at a low priority, so that they do not slow the tile server or the database."""


# loky warns when it replaces an idle worker or one that uses much memory, but no job is lost.
warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while", UserWarning)


@dataclass(frozen=True, slots=True)
class Workers:
    """A pool of worker processes, which start when they are first needed.

    The pool uses loky because, unlike `multiprocessing`, it never imports the user's script.
    """

    count: int

    @classmethod
    def of(cls, count: int | None = None) -> "Workers":
        """Return a pool of `count` workers, or by default of one worker for each core."""
        return cls(count or loky.cpu_count())

    def start(self, module: str) -> None:
        """Start the workers and let them import a module, while this process does other work."""
        # Workers inherit this signal mask, so Ctrl-C cannot interrupt them while they start.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            for _ in range(self.count):
                self.submit(_load, module)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def submit(self, job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """Run a job in a worker. If a worker dies, the job's result raises BrokenExecutor."""
        try:
            return cast("Future[T]", self._pool().submit(job, *args, **kwargs))
        except BrokenExecutor as error:
            (failed := Future[T]()).set_exception(error)
            return failed

    def submit_to_thread(self, job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """Run a job in a thread of this process. Use this for jobs that wait for the database."""
        return _threads(self.count).submit(job, *args, **kwargs)

    def stop(self) -> None:
        """Kill the workers at once, even during a job. The next job starts new workers."""
        pool = self._pool()
        # loky's own `kill_workers` fails if a waiting job has been cancelled.
        for child in multiprocessing.active_children():
            if isinstance(child, LokyProcess):
                os.kill(child.pid, signal.SIGKILL)
        pool.shutdown()

    def _pool(self) -> Any:
        return loky.get_reusable_executor(
            self.count,
            timeout=30,
            initializer=_initialise_worker,
            initargs=(os.getpid(),),
            env=_ENVIRONMENT,
        )


@cache
def _threads(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count)


def _load(module: str) -> None:
    import_module(module)


def _initialise_worker(parent: int) -> None:
    """Set up a new worker, which ignores Ctrl-C and exits when its parent does."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    os.nice(_NICENESS)
    forgo_sessions()
