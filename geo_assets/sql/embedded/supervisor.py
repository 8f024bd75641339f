"""The detached process that runs the server, and stops it when nobody needs it.

It works inside the cluster's folder, and so follows a project that is moved.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psycopg

from geo_assets.core.files import locked
from geo_assets.sql import Connection, fetch_one
from geo_assets.sql.embedded.cluster import Cluster
from geo_assets.sql.embedded.programs import launch_options

IDLE_SECONDS = 10
_SETTINGS = [
    "listen_addresses=",
    "max_wal_size=256MB",
    "wal_buffers=16MB",
    "wal_init_zero=off",
    "shared_preload_libraries=postgis-3",  # Or each connection would take 50 ms to load it.
]


def supervise(postgres: str, alive: int) -> None:
    """Run the server until it is idle, it is stopped, or its project is deleted.

    `alive` is the file descriptor whose lock shows that the server is running.
    """
    cluster = Cluster(Path.cwd())
    url, sockets, hold = cluster.url(), cluster.socket_folder, cluster.hold_file
    options = ["-k", str(sockets), *(f"--{setting}" for setting in _SETTINGS)]
    if sys.platform == "darwin":  # There, the default method leaves commits in the drive's cache.
        options.append("--wal_sync_method=fsync_writethrough")
    server = subprocess.Popen([postgres, *options], pass_fds=[alive], **launch_options(Path.cwd()))
    os.close(alive)
    while server.poll() is None:
        if not Path("PG_VERSION").exists():  # The project was deleted.
            server.send_signal(signal.SIGQUIT)
            server.wait()
            shutil.rmtree(sockets, ignore_errors=True)
            return
        with suppress(psycopg.OperationalError), psycopg.connect(url, autocommit=True) as watch:
            _stop_when_idle(server, watch, hold)
        time.sleep(0.2)


def _stop_when_idle(server: subprocess.Popen[bytes], watch: Connection, hold: Path) -> None:
    last, since = None, time.monotonic()
    while Path("PG_VERSION").exists():
        activity = clients, _ = fetch_one(watch, "activity")
        if clients or activity != last or hold.exists():
            last, since = activity, time.monotonic()
        elif time.monotonic() - since > IDLE_SECONDS:
            with locked(Cluster(Path.cwd()).lock_file):
                if fetch_one(watch, "activity") == last:
                    server.send_signal(signal.SIGINT)
                    server.wait()
                    shutil.rmtree(hold.parent, ignore_errors=True)
                    return
        time.sleep(1)


if __name__ == "__main__":
    supervise(sys.argv[1], int(sys.argv[2]))
