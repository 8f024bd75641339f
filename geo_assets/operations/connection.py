"""Reaching the database for a question."""

from collections.abc import Iterator
from contextlib import contextmanager

from geo_assets.ledger import journal
from geo_assets.project import Project
from geo_assets.sql import Connection, run
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


@contextmanager
def query_connection(project: Project, *, current: bool = False) -> Iterator[Connection]:
    """Refuses a database that has been lost or, if it must be `current`, put back to a backup.

    Otherwise the store is needed only if the database has no record.
    """
    with Database.of(project).connect() as connection:
        if current or not run(connection, "record_hash", number=1).fetchone():
            journal.check_store(connection, store_of(project))
        yield connection
