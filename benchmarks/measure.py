"""Timing a command, and watching the memory of every process that it starts."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

MEGABYTE = 1_000_000


@dataclass(frozen=True, slots=True)
class Measurement:
    wall_seconds: float
    cpu_seconds: float
    """Of the whole machine, so that the database and the kernel's writing are counted."""
    largest_process_mb: float
    all_processes_mb: float
    """The highest sum seen of proportional set sizes, which count a shared page once."""

    def __str__(self) -> str:
        return (
            f"{self.wall_seconds:7.1f} s, CPU {self.cpu_seconds:.0f} s, "
            f"{self.largest_process_mb:,.0f} MB in a process, {self.all_processes_mb:,.0f} in all"
        )


def measure(commands: Sequence[Sequence[str | Path]], folder: Path) -> Measurement:
    """Run the commands one after another."""
    os.sync()  # Or they would pay for writing what came before.
    watcher = _MemoryWatcher()
    watcher.start()
    cpu, start = _busy_seconds(), time.perf_counter()
    try:
        for command in commands:
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    finally:
        wall, cpu = time.perf_counter() - start, _busy_seconds() - cpu
        watcher.finished.set()
        watcher.join()
    return Measurement(wall, cpu, watcher.largest / MEGABYTE, watcher.total / MEGABYTE)


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def _memory_of(process: psutil.Process) -> tuple[int, int]:
    """Return the process's share of memory and its peak. Only Linux gives the exact figures."""
    if sys.platform != "linux":
        return process.memory_info().rss, process.memory_info().rss
    status = Path(f"/proc/{process.pid}/status").read_text()
    return process.memory_full_info().pss, 1024 * int(status.split("VmHWM:")[1].split()[0])


class _MemoryWatcher(threading.Thread):
    def __init__(self) -> None:
        super().__init__()
        self.finished = threading.Event()
        self.largest = self.total = 0

    def run(self) -> None:
        while not self.finished.wait(1):
            total = 0
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error, OSError, IndexError):  # It has just ended.
                    if process.name() == "minio":  # It stands for a service elsewhere.
                        continue
                    share, peak = _memory_of(process)
                    total += share
                    self.largest = max(self.largest, peak)
            self.total = max(self.total, total)
