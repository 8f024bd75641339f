"""Connect to the database for the operations that only read it."""

from collections.abc import Iterator
from contextlib import contextmanager

from geo_assets.ledger import journal
from geo_assets.project import Project
from geo_assets.sql import Connection, run
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


@contextmanager
def query_connection(project: Project, *, current: bool = False) -> Iterator[Connection]:
    """Connect to the project's database, and refuse an empty one if the store has history.

    Args:
        project: The project whose database is wanted.
        current: Also refuse a database that is behind the store, as after restoring an old backup.
            Without this, the store is read only if the database is empty.

    Yields:
        The connection, which is closed when the block ends.

    Raises:
        StoreError: If the database is refused, or the store is needed and cannot be read.
        DatabaseError: If the database cannot be reached.
    """
    with Database.of(project).connect() as connection:
        if current or not run(connection, "record_hash", number=1).fetchone():
            journal.check_store(connection, store_of(project))
        yield connection
