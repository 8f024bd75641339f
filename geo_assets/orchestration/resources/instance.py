"""Open the Dagster instance of a project, which keeps its runs in the project's database."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from dagster import DagsterInstance
from dagster_postgres.utils import DagsterPostgresException
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL, Engine, event
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.psycopg2 import PGDialect_psycopg2
from sqlalchemy.exc import DisconnectionError, OperationalError

from geo_assets.core.files import file_sha256, replacing
from geo_assets.orchestration.dagster_internals.instance import (
    NO_COMPUTE_LOGS,
    dropping_events_after_failure,
    keep_connections_open,
)
from geo_assets.sql import Connection, query
from geo_assets.sql.database import Database
from geo_assets.sql.locks import holding

_STORAGE_ERRORS = (OperationalError, DagsterPostgresException)
_EARLIER_DEFAULT = "f26e37e1a086978e7886106fb7f3cf4dcd28fa7a6f9f63f76dfedd33ea095374"
"""The digest of the `dagster.yaml` of format version 1, whose run queue is slower."""


@contextmanager
def open_instance(database: Database) -> Iterator[DagsterInstance]:
    """Open an instance for runs in this process, and create any missing Dagster tables."""
    with locking_table_creation(database):
        settings = {
            "storage": {"postgres": {"postgres_url": storage_url(database)}},
            # If Dagster captured the output, the progress bar would lose the terminal.
            "compute_logs": NO_COMPUTE_LOGS,
        }
        # Despite its name, `local_temp` opens a persistent instance when it is given a folder.
        instance = DagsterInstance.local_temp(str(instance_home(database)), overrides=settings)
    with instance, dropping_events_after_failure(instance, _STORAGE_ERRORS):
        keep_connections_open(instance)
        yield instance


def instance_home(database: Database) -> Path:
    """Return the folder that holds the project's `dagster.yaml`.

    The default file is written if there is none. A file that the user has edited is kept.
    """
    file = database.state_folder / "dagster" / "dagster.yaml"
    if not file.exists() or file_sha256(file).hex() == _EARLIER_DEFAULT:
        with replacing(file) as draft:
            draft.write_bytes((files(__package__) / file.name).read_bytes())
    return file.parent


@contextmanager
def locking_table_creation(database: Database) -> Iterator[Connection]:
    """Hold the lock under which a Dagster storage is opened, and yield the lock's connection.

    Opening a storage creates any missing tables, which fails if two processes do it at once.
    """
    with database.connect() as connection, holding(connection, "dagster tables"):
        yield connection


def storage_url(database: Database) -> str:
    """Return the database's URL for dagster-postgres. Its scheme selects `DagsterDialect`."""
    settings = {key: str(value) for key, value in conninfo_to_dict(database.url()).items()}
    return URL.create("postgresql+geo_assets", query=settings).render_as_string(hide_password=False)


class DagsterDialect(PGDialect_psycopg2):
    """SQLAlchemy's psycopg2 dialect, with every connection set to use the schema `dagster`.

    The URL's `options` parameter could set the schema too, but PgBouncer refuses or drops it.
    """

    supports_statement_cache = True

    @classmethod
    def engine_created(cls, engine: Engine) -> None:
        """Replace a kept connection before it is used, if the database has been restarted."""

        def check(connection: Any, *_: object) -> None:
            try:
                engine.dialect.do_ping(connection)
            except engine.dialect.loaded_dbapi.Error as error:
                raise DisconnectionError from error

        event.listen(engine, "checkout", check)

    def connect(self, *arguments: Any, **settings: Any) -> Any:
        connection: Any = super().connect(*arguments, **settings)
        connection.autocommit = True
        with connection.cursor() as cursor:
            cursor.execute(query("configure_dagster_session"))
        connection.autocommit = False
        return connection


registry.register("postgresql.geo_assets", __name__, DagsterDialect.__name__)
