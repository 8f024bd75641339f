"""Running the server."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette

from geo_assets.ledger import journal
from geo_assets.operations.connection import query_connection
from geo_assets.operations.ports import listen
from geo_assets.project import Project
from geo_assets.server.api import ApiRoutes
from geo_assets.server.app import make_app
from geo_assets.server.catalog import Catalog
from geo_assets.server.line import Line
from geo_assets.server.page import Page
from geo_assets.server.project_file import ProjectFile
from geo_assets.server.tiles import TileRoutes
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


@dataclass(frozen=True, slots=True)
class Server:
    url: str
    layers: list[str]
    app: Starlette
    listener: socket.socket

    def run(self) -> None:
        """Until SIGINT or SIGTERM."""
        config = uvicorn.Config(
            self.app, log_level="warning", access_log=False, timeout_graceful_shutdown=2
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([self.listener])


@contextmanager
def listening(
    project: Project, host: str, port: int, url: str | None, maplibre: Path | None
) -> Iterator[Server]:
    """Ready to run, with the port taken and the database reached."""
    layers, page = [layer.name for layer in project.select()], Page(maplibre)
    file = ProjectFile(project, store_of)
    with (
        listen(host, port) as listener,
        closing(Line(lambda: Database.of(file.project))) as for_tiles,
        closing(Line(lambda: Database.of(file.project))) as for_questions,
    ):
        # So that a failure shows before any request.
        with query_connection(project) as connection, for_tiles.take():
            journal.require_mounted(connection, file.store)
        address, port = listener.getsockname()[:2]
        shown = f"[{address}]" if ":" in address else address
        # Or any web page could read it, by giving its own host's name a loopback address.
        names = ["localhost", shown, host, *filter(None, [urlsplit(url).hostname if url else None])]
        hosts = names if ipaddress.ip_address(address).is_loopback else ["*"]
        catalog = Catalog(file, for_tiles)
        tiles, questions = TileRoutes(catalog, url), ApiRoutes(catalog, for_questions)
        app = make_app(tiles, questions, page, hosts)
        yield Server(url or f"http://{shown}:{port}", layers, app, listener)
