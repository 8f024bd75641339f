"""Lend read-only database connections to the server's threads, from a psycopg pool."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import psycopg
from psycopg.rows import namedtuple_row
from psycopg_pool import ConnectionPool

from geo_assets.core.errors import DatabaseError
from geo_assets.sql import Connection, run
from geo_assets.sql.database import Database

_MAX_CONNECTIONS = 2
_MAX_IDLE_SECONDS = 60
_CLOSE_SECONDS = 1


class ReadOnlyPool:
    """A connection pool for whichever database the project uses at the moment.

    The psycopg pool is replaced when the database fails, and when the project gets another
    database, for example because its folder was restored from a backup.
    """

    def __init__(self, current_database: Callable[[], Database]) -> None:
        self._current_database = current_database
        self._pool: ConnectionPool[Connection] | None = None
        self._lock = threading.Lock()

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Lend a working connection for the length of the block.

        Raises:
            DatabaseError: If the database cannot be reached, or a query in the block fails.
        """
        try:
            with ExitStack() as stack:
                try:
                    connection = stack.enter_context(_borrow(self._current_pool()))
                except psycopg.OperationalError:  # The database may have been restarted.
                    connection = stack.enter_context(_borrow(self._current_pool()))
                yield connection
        except psycopg.DatabaseError as error:
            raise DatabaseError(f"The database failed: {error}\nTry again.") from error

    def close(self) -> None:
        """Close the idle connections now, and the lent ones when they are returned."""
        if self._pool:
            self._pool.close(_CLOSE_SECONDS)

    def _current_pool(self) -> ConnectionPool[Connection]:
        """Return an open pool for the project's database, replacing the old pool if necessary."""
        with self._lock:
            database = self._current_database()
            try:
                url = database.url()
            except OSError as error:
                # Connecting would create an empty embedded database, which would block a restore.
                self.close()
                raise DatabaseError(
                    "The project's database is gone.\nRestore it, or run `geo-assets build`."
                ) from error
            if self._pool is None or self._pool.closed or self._pool.conninfo != url:
                self.close()
                self._pool = _open_pool(database)
            return self._pool


def _open_pool(database: Database) -> ConnectionPool[Connection]:
    # A pool connects in the background and reports any failure only as a timeout. So connect
    # directly first, which starts an embedded database, migrates it, or fails at once with a cause.
    with database.connect():
        url = database.url()
    return ConnectionPool(
        url,
        kwargs={"autocommit": True, "row_factory": namedtuple_row},
        configure=_configure,
        min_size=1,
        max_size=_MAX_CONNECTIONS,
        max_idle=_MAX_IDLE_SECONDS,
        num_workers=1,
        open=True,
    )


def _configure(connection: Connection) -> None:
    run(connection, "configure_session")
    run(connection, "read_only")


@contextmanager
def _borrow(pool: ConnectionPool[Connection]) -> Iterator[Connection]:
    """Lend a tested connection. Close the whole pool after any error from the database."""
    try:
        with pool.connection() as connection:
            # The pool's own `check` would keep a request waiting while the database is down.
            pool.check_connection(connection)
            yield connection
    except psycopg.DatabaseError:  # This also covers a schema that has been dropped.
        pool.close(_CLOSE_SECONDS)
        raise
