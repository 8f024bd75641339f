"""The command in a process of its own, which starts quickly and may be made to die or dawdle."""

import multiprocessing
import os
import pkgutil
import random
import signal
import threading
import time
from contextlib import suppress
from functools import wraps
from unittest.mock import patch

from tests.support.kill_points import BUILD_LOCK, KILL_POINTS

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "dagster_postgres",
        "morecantile",
        "geo_assets.cli.main",
        "geo_assets.operations.verify",
        "geo_assets.orchestration.local_runs",
    ]
)


class Victim:
    def __init__(self, site, *arguments, dies_at=None, races=None):
        """`dies_at` is a KillPoint.

        With `races`, a seed, it takes no turns with other builds, as Dagster's own runs do not.
        """
        self.log = site.folder / f"log-{time.monotonic_ns()}"
        ready, options = _FORKS.Event(), (dies_at, races)
        self._process = _FORKS.Process(
            target=_run, args=(site.folder, self.log, [*map(str, arguments)], ready, *options)
        )
        self._process.start()
        self.pid = self._process.pid
        assert ready.wait(120)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def wait(self, seconds=120):
        """Its exit status, or None if it is still running."""
        self._process.join(seconds)
        return self._process.exitcode

    def kill(self):
        """With its workers. Returns whether it was still running."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        return self.wait() == -signal.SIGKILL

    @property
    def output(self):
        return self.log.read_text()


def _run(folder, log, arguments, ready, dies_at, races):
    from geo_assets.cli.main import app

    os.setsid()
    os.chdir(folder)
    with log.open("w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    if dies_at:
        _die_at(*dies_at)
    if races is not None:
        chance = random.Random(races)
        patch(BUILD_LOCK, lambda _: f"{os.getpid()}").start()
        _around(
            KILL_POINTS["with the objects stored"].function, lambda: time.sleep(chance.random() / 3)
        )
    ready.set()
    try:
        app(arguments)
    finally:
        threading._shutdown()  # As at a real exit, which dismisses the workers and does not wait.


def _die_at(function, when, call):
    calls = iter(range(1, call + 1))

    def die():
        if next(calls, None) == call:
            os.killpg(0, signal.SIGKILL)

    _around(function, **{when: die})


def _around(name, before=lambda: None, after=lambda: None):
    function = pkgutil.resolve_name(name)

    @wraps(function)
    def wrapped(*arguments, **options):
        before()
        result = function(*arguments, **options)
        after()
        return result

    patch(name, wrapped).start()
