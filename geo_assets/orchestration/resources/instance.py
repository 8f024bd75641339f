"""Dagster's instance for a project, stored in the project's own database."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from dagster import DagsterInstance
from dagster._core.instance.ref import InstanceRef
from dagster_postgres.utils import DagsterPostgresException
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.psycopg2 import PGDialect_psycopg2
from sqlalchemy.exc import OperationalError

from geo_assets.core.files import replacing
from geo_assets.sql import Connection, query
from geo_assets.sql.database import Database
from geo_assets.sql.locks import holding


@contextmanager
def open_instance(database: Database) -> Iterator[DagsterInstance]:
    """For runs in this process."""
    with creating_tables(database):
        settings = {
            "storage": {"postgres": {"postgres_url": storage_url(database)}},
            # Capturing output would take the terminal from the progress bar.
            "compute_logs": {
                "module": "dagster._core.storage.noop_compute_log_manager",
                "class": "NoOpComputeLogManager",
            },
        }
        reference = InstanceRef.from_dir(str(instance_home(database)), overrides=settings)
        instance = DagsterInstance.from_ref(reference)
    with instance, _stopping_the_log_at_a_failure(instance):
        pool_connections(instance)
        yield instance


@contextmanager
def _stopping_the_log_at_a_failure(instance: DagsterInstance) -> Iterator[None]:
    """Once the database has gone, Dagster would wait for it, and print its SQL, at every event."""
    write, failures = instance.handle_new_event, list[Exception]()

    def write_if_possible(*event: Any, **options: Any) -> None:
        try:
            if not failures:
                write(*event, **options)
        except (OperationalError, DagsterPostgresException) as error:
            failures.append(error)

    instance.handle_new_event = write_if_possible  # type: ignore[method-assign]
    yield
    if failures:
        raise failures[0]


def instance_home(database: Database) -> Path:
    """The folder with the project's `dagster.yaml`, which is its owner's to edit once written."""
    file = database.state_folder / "dagster" / "dagster.yaml"
    if not file.exists():
        with replacing(file) as draft:
            draft.write_bytes((files(__package__) / file.name).read_bytes())
    return file.parent


@contextmanager
def creating_tables(database: Database) -> Iterator[Connection]:
    """The first storage to be opened creates Dagster's tables, so one is opened at a time."""
    with database.connect() as connection, holding(connection, "dagster tables"):
        yield connection


def pool_connections(*storages: Any) -> None:
    """By default Dagster connects anew for each event, at eight times the cost."""
    for storage in storages:
        storage.optimize_for_webserver(statement_timeout=0, pool_recycle=3600, max_overflow=20)


def storage_url(database: Database) -> str:
    """Return the database's URL for dagster-postgres, which selects `DagsterDialect`."""
    settings = {key: str(value) for key, value in conninfo_to_dict(database.url()).items()}
    return URL.create("postgresql+geo_assets", query=settings).render_as_string(hide_password=False)


class DagsterDialect(PGDialect_psycopg2):
    """SQLAlchemy's psycopg2 dialect, with every connection set to use the schema `dagster`.

    The URL's `options` could say the same, but PgBouncer refuses them or drops them.
    """

    supports_statement_cache = True

    def connect(self, *arguments: Any, **settings: Any) -> Any:
        connection: Any = super().connect(*arguments, **settings)
        connection.autocommit = True
        with connection.cursor() as cursor:
            cursor.execute(query("configure_dagster_session"))
        connection.autocommit = False
        return connection


registry.register("postgresql.geo_assets", __name__, DagsterDialect.__name__)
