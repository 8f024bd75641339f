"""Start and supervise Dagster's web server and daemon for `geo-assets ui`."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from geo_assets.core.errors import GeoAssetsError, ProjectError
from geo_assets.ledger.backup import copy_journal
from geo_assets.operations.ports import listen
from geo_assets.operations.workspace import workspace_project
from geo_assets.orchestration.resources.instance import instance_home
from geo_assets.sql.database import Database
from geo_assets.sql.keeper import keeping_session
from geo_assets.storage.stores import store_of

_STOP_SECONDS = 20
"""How long Dagster and its runs have to end by themselves."""
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True, slots=True)
class Ui:
    """The command `dagster dev`, set up for a project."""

    database: Database
    command: list[str]
    environment: Mapping[str, str] = field(repr=False)

    def run(self) -> None:
        """Run Dagster until a signal asks to stop, and restart an embedded database that dies.

        Raises:
            GeoAssetsError: If Dagster ends by itself.
        """
        received: list[int] = []
        for number in _STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As `nohup`.
                signal.signal(number, lambda code, _: received.append(code))
        with (
            keeping_session(self.database),
            _process_group(self.command, self.environment) as dagster,
        ):
            while not received and dagster.poll() is None:
                time.sleep(0.1)
            with suppress(ProcessLookupError, PermissionError):  # They have all ended.
                os.killpg(dagster.pid, signal.SIGINT)
            deadline = time.monotonic() + _STOP_SECONDS
            while dagster.poll() is None and len(received) < 2 and time.monotonic() < deadline:
                time.sleep(0.1)
        if not self.database.external_url:
            self.database.cluster.stop_if_unused()
        if not received:
            raise GeoAssetsError(
                "Dagster has stopped unexpectedly.\nSee its messages above, and start `ui` again."
            )


def prepare_ui(host: str, port: int, home: Path | None) -> Ui:
    """Set up `dagster dev` for the project in the working folder.

    The project, the port and the database are checked first, because Dagster would report a
    problem with them as a traceback. If there is no project, the demo's project is used.

    Args:
        host: The address on which Dagster's web server listens.
        port: The port on which it listens.
        home: A folder with your own dagster.yaml, or None for the project's Dagster instance.

    Raises:
        GeoAssetsError: If the project has no layers, `home` has no dagster.yaml, the port is
            taken, or the database or the store cannot be reached.
    """
    project = workspace_project()
    project.select()
    if home and not (home / "dagster.yaml").is_file():
        raise ProjectError(f"{home} holds no dagster.yaml.\nPut one there, or leave out --home.")
    listen(host, port).close()
    database = Database.of(project)
    with database.connect() as connection:
        copy_journal(connection, store_of(project))
    environment = {
        **os.environ,
        "GEO_ASSETS_PROJECT": str(project.path),
        "DAGSTER_HOME": str((home or instance_home(database)).resolve()),
    }
    dagster = [sys.executable, "-W", "ignore", "-m", "dagster", "dev"]
    options = ["--module-name", "geo_assets.definitions", "--host", host, "--port", str(port)]
    return Ui(database, [*dagster, *options], environment)


@contextmanager
def _process_group(
    command: list[str], environment: Mapping[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a command, and kill it and all its descendants when the block or this process ends."""
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, start_new_session=True
    ) as leader:
        # The shell waits for the end of its input, which comes even if this process is killed.
        watchdog = ["/bin/sh", "-c", f"read -r _; kill -s KILL -- -{leader.pid} 2>/dev/null"]
        with subprocess.Popen(watchdog, stdin=subprocess.PIPE, start_new_session=True):
            yield leader
