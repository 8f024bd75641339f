"""Start Dagster's web server and daemon for `geo-assets ui`."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from geo_assets.core.errors import ProjectError
from geo_assets.ledger.backup import copy_journal
from geo_assets.operations.ports import listen
from geo_assets.operations.workspace import workspace_project
from geo_assets.orchestration.resources.instance import instance_home
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


def exec_dagster(host: str, port: int, home: Path | None) -> NoReturn:
    """Replace this process with `dagster dev`, running on the project in the working folder.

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
    sys.stdout.flush()
    os.execve(sys.executable, [*dagster, *options], environment)
