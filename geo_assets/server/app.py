"""The routes, and what goes wrong as a status."""

import logging
from collections.abc import Collection

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route

from geo_assets.core.errors import GeoAssetsError
from geo_assets.server import wmts
from geo_assets.server.api import ApiRoutes
from geo_assets.server.page import Page
from geo_assets.server.tiles import ANY_ORIGIN, TileRoutes

_log = logging.getLogger("uvicorn.error")


def make_app(
    tiles: TileRoutes, questions: ApiRoutes, page: Page, hosts: Collection[str]
) -> Starlette:
    """The map's questions name files and people, so they are answered only under those hosts.

    Their routes begin with "-", as no layer's name can.
    """
    asked = [
        Route("/", questions.layers),
        Route("/{layer}", questions.release),
        Route("/{layer}/explain", questions.explain),
        Route("/{layer}/{kind}", questions.overlay),
    ]
    guard = Middleware(TrustedHostMiddleware, allowed_hosts=list(hosts))
    routes = [
        Mount("/-/layers", routes=asked, middleware=[guard]),
        Route("/{layer}/{z}/{x}/{y}.{extension}", tiles.tile),
        Route("/{layer}.json", tiles.tilejson),
        *(Route(path, tiles.wmts) for path in (f"/{wmts.PATH}", f"/1.0.0/{wmts.PATH}", "/wmts")),
        Route("/", page.index),
        Route("/-/static/{name}", page.static),
        Route("/{path:path}", _preflight, methods=["OPTIONS", "GET"]),
    ]
    return Starlette(
        routes=routes, exception_handlers={HTTPException: _refusal, GeoAssetsError: _outage}
    )


async def _preflight(request: Request) -> Response:
    if request.method != "OPTIONS":
        raise HTTPException(404)
    allowed = {"access-control-allow-headers": "*", "access-control-allow-methods": "GET, HEAD"}
    return Response(None, 204, {**ANY_ORIGIN, **allowed})


async def _refusal(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    headers = {**ANY_ORIGIN, **(error.headers or {}), "cache-control": "no-store"}
    return PlainTextResponse(error.detail, error.status_code, headers)


async def _outage(request: Request, error: Exception) -> Response:
    _log.error("%s", error)  # It may name hosts and paths, so it is not for the client.
    return await _refusal(request, HTTPException(503, "The database or the store has failed."))
