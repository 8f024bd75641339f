"""Assemble the server's routes into an ASGI application, and turn errors into responses."""

import logging
from collections.abc import Collection

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route

from geo_assets.core.errors import GeoAssetsError
from geo_assets.server import wmts
from geo_assets.server.api import ApiRoutes
from geo_assets.server.monitoring import MonitoringRoutes
from geo_assets.server.page import Page
from geo_assets.server.tiles import CORS_HEADERS, TileRoutes

_log = logging.getLogger("uvicorn.error")


def make_app(
    tiles: TileRoutes,
    api: ApiRoutes,
    monitoring: MonitoringRoutes,
    page: Page | None,
    api_hosts: Collection[str],
) -> Starlette:
    """Create the application. Without a page it is public, and has no map, API or metrics.

    The API reveals the names of files and people, so it answers only requests whose Host header is
    in `api_hosts`. Its routes begin with "-" because no layer's name can.
    """
    routes: list[BaseRoute] = [
        Route("/{layer}/{z}/{x}/{y}.{extension}", tiles.tile),
        Route("/{layer}/{period}/{z}/{x}/{y}.{extension}", tiles.tile),
        Route("/{layer}.json", tiles.tilejson),
        Route("/{layer}/tiles.json", tiles.tilejson),
        Route("/{layer}/{period}/tiles.json", tiles.tilejson),
        Route("/{layer}/style.json", tiles.style),
        Route("/{layer}/{period}.json", tiles.tilejson),
        *(Route(path, tiles.wmts) for path in (f"/{wmts.PATH}", f"/1.0.0/{wmts.PATH}", "/wmts")),
        Route("/healthz", monitoring.health),
    ]
    if page:
        api_routes = [
            Route("/", api.layers),
            Route("/{layer}", api.release),
            Route("/{layer}/state", api.state),
            Route("/{layer}/explain", api.explain),
            Route("/{layer}/feature", api.feature),
            Route("/{layer}/compare", api.compare),
            Route("/{layer}/camera", api.camera),
            Route("/{layer}/{kind}", api.overlay),
        ]
        host_check = Middleware(TrustedHostMiddleware, allowed_hosts=list(api_hosts))
        routes.insert(0, Mount("/-/layers", routes=api_routes, middleware=[host_check]))
        routes += [
            Route("/", page.index),
            Route("/metrics", monitoring.metrics),
            Route("/-/static/{name}", page.static),
        ]
    routes.append(Route("/{path:path}", _preflight, methods=["OPTIONS", "GET"]))
    return Starlette(
        routes=routes,
        middleware=[Middleware(monitoring.counting)],
        exception_handlers={HTTPException: _http_error, GeoAssetsError: _backend_error},
    )


async def _preflight(request: Request) -> Response:
    """Answer a CORS preflight request. Any GET that no other route matches ends here, as a 404."""
    if request.method != "OPTIONS":
        raise HTTPException(404)
    allowed = {"access-control-allow-headers": "*", "access-control-allow-methods": "GET, HEAD"}
    return Response(None, 204, {**CORS_HEADERS, **allowed})


async def _http_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    headers = {**CORS_HEADERS, **(error.headers or {}), "cache-control": "no-store"}
    return PlainTextResponse(error.detail, error.status_code, headers)


async def _backend_error(request: Request, error: Exception) -> Response:
    """Log the error and send a general 503, because the error may name hosts and paths."""
    _log.error("%s", error)
    message = "The database or the store has failed. The server's log gives the cause."
    return await _http_error(request, HTTPException(503, message))
