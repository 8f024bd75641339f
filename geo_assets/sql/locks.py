"""Named advisory locks. The server frees them if their holder dies."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from geo_assets.core.progress import Task
from geo_assets.sql import Connection, fetch_one, run

DATASETS_LOCK = "dataset objects"
"""Protects the objects of the dataset IO manager, as `objects_lock` protects tiles."""


def build_lock(layer_name: str) -> str:
    """Name the lock that `geo-assets build` holds while it works on the layer."""
    return f"build {layer_name}"


def ingest_lock(layer_name: str) -> str:
    """Name the lock that is held from listing the layer's source until the result is recorded."""
    return f"ingest {layer_name}"


def objects_lock(layer_name: str) -> str:
    """Name the lock that builds and publishers of the layer share, and that `gc` holds alone."""
    return f"objects {layer_name}"


def run_lock(run_id: str) -> str:
    """Name the lock that a Dagster run holds while it is alive."""
    return f"run {run_id}"


@contextmanager
def holding(connection: Connection, name: str) -> Iterator[None]:
    """Wait for the lock, and keep it across any number of transactions."""
    run(connection, "lock", name=name)
    with _unlocking(connection, "unlock", name):
        yield


@contextmanager
def sharing(connection: Connection, name: str) -> Iterator[None]:
    """Wait for the lock in shared mode, and keep it until the block ends."""
    share_until_closed(connection, name)
    with _unlocking(connection, "unshare_lock", name):
        yield


@contextmanager
def holding_when_free(connection: Connection, name: str) -> Iterator[None]:
    """Poll for the exclusive lock, because a blocking wait could deadlock.

    A queued request would block a second connection of a process that already shares the lock.
    """
    waiting = Task("Waiting for builds to finish", 1)
    while not fetch_one(connection, "try_lock", name=name).taken:
        time.sleep(0.1)
    waiting.advance()
    with _unlocking(connection, "unlock", name):
        yield


def share_until_closed(connection: Connection, name: str) -> None:
    """Take the lock in shared mode, and keep it until the connection closes."""
    run(connection, "share_lock", name=name)


def is_held(connection: Connection, name: str) -> bool:
    """Return whether another session holds the lock."""
    return not fetch_one(connection, "try_lock_briefly", name=name).taken


def hold_until_commit(connection: Connection, name: str) -> None:
    """Wait for the lock, and keep it until the current transaction ends."""
    run(connection, "lock_until_commit", name=name)


@contextmanager
def _unlocking(connection: Connection, statement: str, name: str) -> Iterator[None]:
    try:
        yield
    finally:
        if not connection.closed:
            run(connection, statement, name=name)
