"""Servers that tests start on the loopback interface, and waiting for things to happen."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil

from geo_assets.core.files import locked
from geo_assets.sql.embedded.install import install
from geo_assets.sql.embedded.programs import cache_folder

PACKAGES = {
    "minio": "minio-server 2025.*",
    "redis-server": "redis-server 8.*",
    "npm": "nodejs",
    "gcc": "gcc",
}


def program(name):
    """From conda-forge, installed on first use."""
    prefix = cache_folder() / f"test-{name}"
    with locked(prefix.with_suffix(".lock")):
        if not (prefix / "installed").exists():
            install([PACKAGES[name]], prefix)
            (prefix / "installed").touch()
    return prefix / "bin" / name


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def eventually(condition, seconds=240, pause=0.25):
    """Its first true value. The limit is only against a hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} was still false after {seconds} s"
        time.sleep(pause)
    return value


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill_tree(pid):
    """With SIGKILL, as when a machine fails."""
    with suppress(psutil.NoSuchProcess):
        family = [root := psutil.Process(pid), *root.children(recursive=True)]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        eventually(lambda: all(map(has_ended, family)), pause=0.02)


@contextmanager
def running(arguments, log, **options):
    with (
        log.open("ab") as output,
        subprocess.Popen(
            [*map(str, arguments)], stdout=output, stderr=output, **options
        ) as process,
    ):
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_tree(process.pid)


@contextmanager
def redis_server(folder):
    """Gives its URL."""
    port = free_port()
    arguments = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with running(arguments, folder / "redis.log", cwd=folder):
        eventually(lambda: is_listening(port))
        yield f"redis://127.0.0.1:{port}/0"
