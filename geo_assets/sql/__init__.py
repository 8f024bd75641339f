"""The schema's numbered migrations, and the named queries that the code runs on it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any, TypeAlias

import psycopg
from psycopg import sql

Connection: TypeAlias = psycopg.Connection[Any]
"""In autocommit mode, with rows as named tuples."""


def query(name: str) -> bytes:
    """The statement under `-- name: NAME` in the `queries` folder."""
    return _queries()[name]


def naming(name: str, /, **identifiers: str | Sequence[str]) -> sql.Composed:
    """A statement with its `{places}` filled by quoted identifiers, or lists of them."""
    quoted = {
        place: sql.SQL(", ").join(map(sql.Identifier, [one] if isinstance(one, str) else one))
        for place, one in identifiers.items()
    }
    return sql.SQL(query(name).decode()).format(**quoted)


def run(connection: Connection, name: str, /, **parameters: object) -> psycopg.Cursor[Any]:
    return connection.execute(query(name), parameters)


def fetch_one(connection: Connection, name: str, /, **parameters: object) -> Any:
    """The row of a query that always gives exactly one."""
    (row,) = run(connection, name, **parameters).fetchall()
    return row


@contextmanager
def snapshot(connection: Connection) -> Iterator[None]:
    """Read the database as of one moment, unless a transaction under way has decided that."""
    outermost = connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
    with connection.transaction():
        if outermost:
            run(connection, "read_one_snapshot")
        yield


@cache
def _queries() -> dict[str, bytes]:
    named: dict[str, bytes] = {}
    for file in (files(__name__) / "queries").iterdir():
        _, *parts = re.split(rb"^-- name: (\w+)\n", file.read_bytes(), flags=re.MULTILINE)
        named.update(zip(map(bytes.decode, parts[::2]), parts[1::2], strict=True))
    return named
