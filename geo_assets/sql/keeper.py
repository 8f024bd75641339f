"""Keep a database session open in the background, and open another if it is lost."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import psycopg

from geo_assets.core.errors import DatabaseError
from geo_assets.sql import Connection, run
from geo_assets.sql.database import Database

_CHECK_SECONDS = 2


@contextmanager
def keeping_session(
    database: Database, prepare: Callable[[Connection], object] = lambda _: None
) -> Iterator[None]:
    """Hold a session during the block. Replacing a lost one restarts an embedded database.

    Args:
        prepare: Called with each new connection, for example to take a lock.

    Raises:
        DatabaseError: If the first connection fails. Later failures are retried.
    """
    session, finished = ExitStack(), threading.Event()

    def connect() -> Connection:
        session.close()
        connection = session.enter_context(database.connect())
        prepare(connection)
        return connection

    def keep(connection: Connection) -> None:
        while not finished.wait(_CHECK_SECONDS):
            with suppress(psycopg.Error):
                run(connection, "server_pid")
            # Connecting to the embedded database of a deleted project would create a new one.
            if connection.closed and (database.external_url or database.cluster.folder.exists()):
                with suppress(DatabaseError, psycopg.Error, OSError):
                    connection = connect()

    with session:
        keeper = threading.Thread(target=keep, args=[connect()], daemon=True)
        keeper.start()
        try:
            yield
        finally:
            finished.set()
            keeper.join()
