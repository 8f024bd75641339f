"""The processes that render."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import ParamSpec, TypeVar, cast

import loky

P = ParamSpec("P")
T = TypeVar("T")

_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}


@dataclass(frozen=True, slots=True)
class Workers:
    """Started when first needed. Unlike `multiprocessing`, they never import the user's script."""

    count: int = field(default_factory=loky.cpu_count)

    def submit(self, job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        pool = loky.get_reusable_executor(
            self.count, timeout=30, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        return cast("Future[T]", pool.submit(job, *args, **kwargs))


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
