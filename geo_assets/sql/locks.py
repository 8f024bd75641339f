"""Named advisory locks. The server frees them if their holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager

from geo_assets.sql import Connection, one, run


def build_lock(layer: str) -> str:
    """Held by `geo-assets build` while it works on the layer."""
    return f"build {layer}"


def run_lock(run_id: str) -> str:
    """Held by a Dagster run for as long as it lives."""
    return f"run {run_id}"


@contextmanager
def holding(connection: Connection, name: str) -> Iterator[None]:
    """Wait for the lock, and keep it across any number of transactions."""
    run(connection, "lock", name=name)
    try:
        yield
    finally:
        if not connection.closed:
            run(connection, "unlock", name=name)


def share_until_closed(connection: Connection, name: str) -> None:
    run(connection, "share_lock", name=name)


def is_held(connection: Connection, name: str) -> bool:
    """By another session."""
    return not one(connection, "try_lock_briefly", name=name).taken


def hold_until_commit(connection: Connection, name: str) -> None:
    run(connection, "lock_until_commit", name=name)
