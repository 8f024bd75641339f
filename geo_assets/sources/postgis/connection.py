"""Connect to the databases that sources name. No error repeats a password."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple, Self
from urllib.parse import quote

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import namedtuple_row
from psycopg.sql import SQL

from geo_assets.core.errors import SourceError
from geo_assets.project import Layer
from geo_assets.sql import Connection, fetch_one, run

_CONNECT_SECONDS = 10


class Snapshot(NamedTuple):
    """A read-only transaction that sees one state of a database."""

    connection: Connection
    address: str
    """The database's URL, without a user or a password."""

    @contextmanager
    def errors(self, subject: str, remedy: str) -> Iterator[None]:
        """Turn an error from the database into a SourceError."""
        try:
            yield
        except psycopg.Error as error:
            cause = (error.diag.message_primary or str(error).partition("\n")[0]).rstrip(".")
            raise SourceError(
                f"{subject} in {self.address} cannot be read: {cause}. Nothing was withdrawn.\n"
                f"{remedy}"
            ) from None


class Snapshots(ExitStack):
    """Opens one snapshot for each database, and ends them all when it is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._by_login: dict[tuple[object, ...], Snapshot] = {}

    def __enter__(self) -> Self:
        return self

    def of(self, layer: Layer) -> Snapshot:
        """Return the snapshot of the layer's database. Raises SourceError if it is unreachable."""
        connection = self.enter_context(closing(_connect(layer)))
        info = connection.info
        login = info.host, info.port, info.dbname, info.user
        if found := self._by_login.get(login):
            connection.close()
            return found
        host = "" if info.host.startswith("/") else f"{info.host}:{info.port}"
        snapshot = Snapshot(connection, f"postgresql://{host}/{quote(info.dbname)}")
        with snapshot.errors("The settings", "Try again."):
            connection.read_only = True
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            # Another role in the same database takes over the first one's view of it.
            for other_login, other in self._by_login.items():
                if other_login[:3] == login[:3]:
                    exported = fetch_one(other.connection, "export_snapshot").name
                    connection.execute(SQL("SET TRANSACTION SNAPSHOT {}").format(exported))
                    break
            run(connection, "configure_source_session")
        return self._by_login.setdefault(login, snapshot)


def _connect(layer: Layer) -> Connection:
    url, table = layer.source, f"[layers.{layer.name}]"
    if url.startswith("env:") and not (url := os.environ.get(variable := url[4:], "")):
        raise SourceError(
            f"The environment variable {variable} is not set. Nothing was withdrawn.\n"
            f"Set it to a PostgreSQL URL, or correct source under {table}."
        )
    try:
        given = conninfo_to_dict(url)
    except psycopg.Error:  # The parser's message may quote the password.
        given = {}
    # An @ in a password that is not encoded leaves the rest of the password in the host.
    if (
        not given
        or "@" in str(given.get("host"))
        or not str(given.get("port", 0)).replace(",", "").isdigit()
    ):
        raise SourceError(
            f"The source of {table} is not a PostgreSQL URL. Nothing was withdrawn.\nWrite it as "
            "postgresql://USER@HOST/DATABASE, and percent-encode any sign in a password."
        )
    try:
        given.setdefault("connect_timeout", _CONNECT_SECONDS)
        given.setdefault("application_name", "geo-assets")
        options = make_conninfo("", **given | {"client_encoding": "UTF8"})
        return psycopg.connect(options, row_factory=namedtuple_row, prepare_threshold=None)
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0].removeprefix("connection failed: ").rstrip(".")
        raise SourceError(
            f"The database of {table} cannot be reached: {cause}. Nothing was withdrawn.\n"
            "Start it, or correct source."
        ) from None
