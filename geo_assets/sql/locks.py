"""Named advisory locks. The server frees them if their holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager

from geo_assets.sql import Connection, run


@contextmanager
def holding(connection: Connection, name: str) -> Iterator[None]:
    """Wait for the lock, and keep it across any number of transactions."""
    run(connection, "lock", name=name)
    try:
        yield
    finally:
        if not connection.closed:
            run(connection, "unlock", name=name)


def hold_until_commit(connection: Connection, name: str) -> None:
    run(connection, "lock_until_commit", name=name)
