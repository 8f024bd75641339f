"""Set up and run the HTTP server for `geo-assets serve`."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette

from geo_assets.ledger import journal
from geo_assets.operations.connection import query_connection
from geo_assets.operations.ports import listen
from geo_assets.project import Project
from geo_assets.server.api import ApiRoutes
from geo_assets.server.app import make_app
from geo_assets.server.catalog import Catalog, ProjectFile
from geo_assets.server.connections import ReadOnlyPool
from geo_assets.server.monitoring import MonitoringRoutes
from geo_assets.server.page import Page
from geo_assets.server.tiles import TileRoutes
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


@dataclass(frozen=True, slots=True)
class Server:
    """A server that has bound its port and is ready to run."""

    url: str
    """The base URL under which clients reach the server."""
    layers: list[str]
    """The names of the project's layers when the server started."""
    app: Starlette
    """The ASGI application that answers requests."""
    listener: socket.socket
    """The listening socket."""
    is_public: bool
    """Whether it serves only what is published."""
    is_exposed: bool
    """Whether it is not public, and other machines can reach it."""

    def run(self) -> None:
        """Answer requests until the process receives SIGINT or SIGTERM."""
        config = uvicorn.Config(
            self.app,
            log_level="warning",
            access_log=False,
            timeout_graceful_shutdown=2,
            server_header=False,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([self.listener])


@contextmanager
def listening(
    project: Project, host: str, port: int, url: str | None, page: Page | None
) -> Iterator[Server]:
    """Bind the port and connect to the database, and release both when the block ends.

    Args:
        project: The project to serve. The server follows later edits to its file.
        host: The address to listen on.
        port: The port to listen on, or 0 for any free port.
        url: The server's public base URL, if it is behind a proxy.
        page: The map, or None for a public server, which serves only what is published.

    Yields:
        The server, which answers requests once its `run` method is called.

    Raises:
        GeoAssetsError: If the project has no layers, the port is taken, or the database or
            the store cannot be reached.
    """
    layer_names = [layer.name for layer in project.select()]
    project_file = ProjectFile(project, store_of)
    with (
        listen(host, port) as listener,
        closing(ReadOnlyPool(lambda: Database.of(project_file.project))) as tile_pool,
        closing(ReadOnlyPool(lambda: Database.of(project_file.project))) as api_pool,
    ):
        # Connect now, so that a failure ends the command and not just the first request.
        with query_connection(project) as connection, tile_pool.connection():
            journal.require_mounted(connection, project_file.store)
        address, port = listener.getsockname()[:2]
        url_host = f"[{address}]" if ":" in address else address
        api_hosts = ["*"]
        if is_local := ipaddress.ip_address(address).is_loopback:
            # Check the Host header, or any web page could read the API through DNS rebinding.
            public_host = urlsplit(url).hostname if url else None
            api_hosts = ["localhost", url_host, host, *filter(None, [public_host])]
        catalog = Catalog(project_file, tile_pool, is_public=page is None)
        tiles, api = TileRoutes(catalog, url), ApiRoutes(catalog, api_pool)
        app = make_app(tiles, api, MonitoringRoutes(catalog, api_pool), page, api_hosts)
        base, is_exposed = url or f"http://{url_host}:{port}", bool(page) and not is_local
        yield Server(base, layer_names, app, listener, page is None, is_exposed)
