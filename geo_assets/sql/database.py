"""Connect to PostGIS, either on the user's server or in the embedded database."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import namedtuple_row

from geo_assets.core.errors import DatabaseError, ProjectError
from geo_assets.project import Project
from geo_assets.sql import Connection, query
from geo_assets.sql.embedded.cluster import Cluster
from geo_assets.sql.migrate import migrate

_CONNECT_SECONDS = 10
_POOL_PROBES = 3
_checked_urls: set[str] = set()
"""The URLs at which this process has found that a connection keeps its session."""
_checking = threading.Lock()


@dataclass(frozen=True, slots=True)
class Database:
    """Says where a project's database is. It holds no connection, so it can be pickled."""

    external_url: str | None = field(repr=False)
    state_folder: Path

    @classmethod
    def of(cls, project: Project) -> "Database":
        return cls(project.database, project.state_folder)

    @property
    def cluster(self) -> Cluster:
        """The embedded cluster, whether or not it is in use."""
        return Cluster(self.state_folder / "postgres")

    def url(self) -> str:
        """Return the libpq URL. The embedded database has one only after its first connection."""
        return self.external_url or self.cluster.url()

    @contextmanager
    def connect(self, *, migrated: bool = True) -> Iterator[Connection]:
        """Open a connection, and apply missing migrations unless `migrated` is false.

        The embedded database is started if necessary, and keeps running while the connection is
        open. Failures inside the block are raised as DatabaseError.
        """
        opened = _connect(self.external_url) if self.external_url else self.cluster.connect()
        try:
            with opened as connection:
                connection.row_factory = namedtuple_row
                if self.external_url:
                    _require_sessions(connection, self.external_url)
                if migrated:
                    migrate(connection)
                yield connection
        except psycopg.errors.InsufficientPrivilege as error:
            raise DatabaseError(
                f"The database refused this role: {error.diag.message_primary}.\n"
                "Connect as the writer, or have the tables' owner run `geo-assets db roles`."
            ) from error
        except (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction) as error:
            raise failure_of(error) from error


def failure_of(cause: BaseException | None) -> DatabaseError:
    """Describe a failure of the database for the user."""
    return DatabaseError(
        f"The database failed: {str(cause).splitlines()[0]}.\n"
        "Committed work is safe. See the server's log, and run the command again."
    )


def is_pooled(connection: Connection) -> bool:
    """Test for a connection pooler, which announces a process ID that is not the server's."""
    return _server_pid(connection) != connection.info.backend_pid


def _connect(url: str) -> Connection:
    try:
        settings = conninfo_to_dict(url)
    except psycopg.ProgrammingError:  # Its message quotes the text, which may hold a password.
        settings = None
    # A bare "@" or "/" in a password would be taken for, and shown as, part of the address.
    if settings is None or any("@" in str(settings.get(key)) for key in ("host", "port", "dbname")):
        raise ProjectError(
            "database (or GEO_ASSETS_DATABASE_URL) is not a PostgreSQL URL.\n"
            "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @, / or % in "
            "the password percent-encoded."
        )
    try:
        timeout = settings.get("connect_timeout", _CONNECT_SECONDS)
        return psycopg.connect(url, autocommit=True, connect_timeout=timeout)
    except psycopg.OperationalError as error:
        raise DatabaseError(
            f"The database cannot be reached: {str(error).splitlines()[0]}.\n"
            "Start it, or correct database (or GEO_ASSETS_DATABASE_URL)."
        ) from None


def _require_sessions(connection: Connection, url: str) -> None:
    """Refuse a pooler that shares sessions between clients, because locks belong to a session."""
    with _checking:
        if url not in _checked_urls and _shares_sessions(connection, url):
            raise DatabaseError(
                "The database is behind a connection pooler in transaction or statement mode, "
                "where the locks of a build do not hold. Nothing was changed.\nConnect directly, "
                "or set pool_mode = session for this database in PgBouncer."
            )
        _checked_urls.add(url)


def _shares_sessions(connection: Connection, url: str) -> bool:
    """Test whether the server process changes between statements, or serves a second client."""
    if not is_pooled(connection):
        return False
    pid = _server_pid(connection)
    with _connect(url) as other:
        return any(
            _server_pid(connection) != pid or _server_pid(other) == pid for _ in range(_POOL_PROBES)
        )


def _server_pid(connection: Connection) -> int:
    # A prepared statement would stay behind in a session that other clients share.
    (row,) = connection.execute(query("server_pid"), prepare=False).fetchall()
    return int(row[0])
