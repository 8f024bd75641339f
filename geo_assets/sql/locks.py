"""Named advisory locks. The server frees them if their holder dies."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from geo_assets.core.progress import Task
from geo_assets.sql import Connection, fetch_one, run

DATASETS_LOCK = "dataset objects"
"""Like `objects_lock`, for what the dataset IO manager stores."""


def build_lock(layer: str) -> str:
    """Held by `geo-assets build` while it works on the layer."""
    return f"build {layer}"


def ingest_lock(layer: str) -> str:
    """Held from the first look at the layer's source until what was seen is recorded."""
    return f"ingest {layer}"


def objects_lock(layer: str) -> str:
    """Shared by all that write the layer's objects or count on them; `gc` holds it alone."""
    return f"objects {layer}"


def run_lock(run_id: str) -> str:
    """Held by a Dagster run for as long as it lives."""
    return f"run {run_id}"


@contextmanager
def holding(connection: Connection, name: str) -> Iterator[None]:
    """Wait for the lock, and keep it across any number of transactions."""
    run(connection, "lock", name=name)
    with _then(connection, "unlock", name):
        yield


@contextmanager
def sharing(connection: Connection, name: str) -> Iterator[None]:
    share_until_closed(connection, name)
    with _then(connection, "unshare_lock", name):
        yield


@contextmanager
def holding_when_free(connection: Connection, name: str) -> Iterator[None]:
    """Without joining the queue, where it would stop a sharer's second connection for ever."""
    waiting = Task("Waiting for builds to finish", 1)
    while not fetch_one(connection, "try_lock", name=name).taken:
        time.sleep(0.1)
    waiting.advance()
    with _then(connection, "unlock", name):
        yield


def share_until_closed(connection: Connection, name: str) -> None:
    run(connection, "share_lock", name=name)


def is_held(connection: Connection, name: str) -> bool:
    """By another session."""
    return not fetch_one(connection, "try_lock_briefly", name=name).taken


def hold_until_commit(connection: Connection, name: str) -> None:
    run(connection, "lock_until_commit", name=name)


@contextmanager
def _then(connection: Connection, statement: str, name: str) -> Iterator[None]:
    try:
        yield
    finally:
        if not connection.closed:
            run(connection, statement, name=name)
