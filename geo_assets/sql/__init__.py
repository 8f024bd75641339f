"""Run the named queries in the `queries` folder. The package also holds the migrations."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any, TypeAlias

import psycopg
from psycopg import sql

Connection: TypeAlias = psycopg.Connection[Any]
"""A connection in autocommit mode, which returns rows as named tuples."""


def query(name: str) -> bytes:
    """Return the statement that follows `-- name: NAME` in the `queries` folder."""
    return _queries()[name]


def naming(name: str, /, **identifiers: str | Sequence[str]) -> sql.Composed:
    """Return a statement with each `{place}` filled by a quoted identifier or a list of them."""
    quoted = {
        place: sql.SQL(", ").join(map(sql.Identifier, [names] if isinstance(names, str) else names))
        for place, names in identifiers.items()
    }
    return sql.SQL(query(name).decode()).format(**quoted)


def run(connection: Connection, name: str, /, **parameters: object) -> psycopg.Cursor[Any]:
    """Execute a named query, and return its cursor."""
    return connection.execute(query(name), parameters)


def fetch_one(connection: Connection, name: str, /, **parameters: object) -> Any:
    """Execute a named query that always gives exactly one row, and return that row."""
    (row,) = run(connection, name, **parameters).fetchall()
    return row


@contextmanager
def snapshot(connection: Connection) -> Iterator[None]:
    """Read the database as of one moment. Inside a transaction, its isolation level stays."""
    outermost = connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
    with connection.transaction():
        if outermost:
            run(connection, "read_one_snapshot")
        yield


@contextmanager
def scanning(
    connection: Connection, name: str, /, **parameters: object
) -> Iterator[psycopg.ServerCursor[Any]]:
    """Open a cursor on a query that reads a whole layer. The caller may commit while it reads."""
    with connection.cursor(name, withhold=True, binary=True) as cursor:
        with connection.transaction():
            run(connection, "plan_for_scans")
            cursor.execute(query(name), parameters)
            run(connection, "plan_as_usual")
        cursor.itersize = 4096
        yield cursor


@cache
def _queries() -> dict[str, bytes]:
    named: dict[str, bytes] = {}
    for file in (files(__name__) / "queries").iterdir():
        _, *parts = re.split(rb"^-- name: (\w+)\n", file.read_bytes(), flags=re.MULTILINE)
        named.update(zip(map(bytes.decode, parts[::2]), parts[1::2], strict=True))
    return named
