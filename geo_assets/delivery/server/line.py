"""A connection that threads share, and that comes back after the database has been away."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import psycopg

from geo_assets.errors import DatabaseError
from geo_assets.sql import Connection, run

Connect = Callable[[], AbstractContextManager[Connection]]


class Line:
    def __init__(self, connect: Connect) -> None:
        self._connect, self._lock, self._open = connect, threading.Lock(), ExitStack()
        self._connection: Connection | None = None

    @contextmanager
    def take(self) -> Iterator[Connection]:
        """For one thread at a time. The database refuses it any change. Raises DatabaseError."""
        with self._lock:
            try:
                if self._connection is None or not _answers(self._connection):
                    self._open.close()
                    self._connection = self._open.enter_context(self._connect())
                    run(self._connection, "read_only")
                yield self._connection
            except psycopg.OperationalError as error:
                raise DatabaseError("The database failed.\nTry again.") from error

    def close(self) -> None:
        self._open.close()


def _answers(connection: Connection) -> bool:
    """One that the database has dropped does not show it until it is used."""
    try:
        connection.execute("")
    except psycopg.OperationalError:
        return False
    return True
