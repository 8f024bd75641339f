"""Dagster's instance for a project, stored in the project's own database."""

from collections.abc import Iterator
from contextlib import contextmanager

from dagster import DagsterInstance
from dagster._core.instance.ref import InstanceRef
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL

from geo_assets.resources.database import Database
from geo_assets.sql.locks import holding


@contextmanager
def open_instance(database: Database) -> Iterator[DagsterInstance]:
    home = database.state_folder / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    (home / "dagster.yaml").touch()
    with database.connect() as connection:
        settings = {
            "storage": {"postgres": {"postgres_url": storage_url(database)}},
            "telemetry": {"enabled": False},
            # Capturing output would take the terminal from the progress bar.
            "compute_logs": {
                "module": "dagster._core.storage.noop_compute_log_manager",
                "class": "NoOpComputeLogManager",
            },
        }
        with holding(connection, "dagster tables"):  # The first instance creates them.
            instance = DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=settings))
        with instance:
            # Despite the name, this only pools connections; the default is one for each event.
            instance.optimize_for_webserver(statement_timeout=0, pool_recycle=3600, max_overflow=4)
            yield instance


def storage_url(database: Database) -> str:
    """The database as dagster-postgres needs it named: with its driver, and its own schema."""
    settings = {key: str(value) for key, value in conninfo_to_dict(database.url()).items()}
    # The event log is a display, so it need not wait for the disk.
    options = f"{settings.get('options', '')} -csearch_path=dagster -csynchronous_commit=off"
    url = URL.create("postgresql+psycopg2", query={**settings, "options": options.strip()})
    return url.render_as_string(hide_password=False)
