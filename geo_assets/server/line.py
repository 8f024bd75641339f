"""A connection that threads share, and that comes back after the database has been away."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Protocol

import psycopg

from geo_assets.core.errors import DatabaseError
from geo_assets.sql import Connection, run


class Connectable(Protocol):
    def url(self) -> str:
        """Return its address. Raises OSError if it is embedded and its folder is gone."""

    def connect(self) -> AbstractContextManager[Connection]: ...


class Line:
    """It follows the project to another database, as when the folder is restored from a backup."""

    def __init__(self, current_database: Callable[[], Connectable]) -> None:
        self._current_database = current_database
        self._lock, self._open = threading.Lock(), ExitStack()
        self._connection: Connection | None = None
        self._url: str | None = None

    @contextmanager
    def take(self) -> Iterator[Connection]:
        """For one thread at a time. The database refuses it any change. Raises DatabaseError."""
        with self._lock:
            try:
                yield self._current_connection()
            except psycopg.DatabaseError as error:  # Its schema may have been dropped, too.
                self.close()
                raise DatabaseError(f"The database failed: {error}\nTry again.") from error

    def close(self) -> None:
        self._connection = None
        self._open.close()

    def _current_connection(self) -> Connection:
        database = self._current_database()
        try:
            url = database.url()
        except OSError as error:  # Connecting would create one, in the way of a restore.
            self.close()
            raise DatabaseError(
                "The project's database is gone.\nRestore it, or run `geo-assets build`."
            ) from error
        if self._connection is None or url != self._url or not _answers(self._connection):
            self.close()
            self._connection, self._url = self._open.enter_context(database.connect()), url
            run(self._connection, "read_only")
        return self._connection


def _answers(connection: Connection) -> bool:
    """One that the database has dropped does not show it until it is used."""
    try:
        connection.execute("")
    except psycopg.OperationalError:
        return False
    return True
