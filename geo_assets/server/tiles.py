"""The routes that any client may use: tiles, TileJSON and WMTS."""

import json
import re
from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from geo_assets.core.errors import StoreError
from geo_assets.core.formats import FORMATS
from geo_assets.core.grid import Tile
from geo_assets.core.keys import sha256
from geo_assets.project import Layer
from geo_assets.publish.description import Description
from geo_assets.publish.tilejson import tilejson
from geo_assets.server.catalog import Catalog
from geo_assets.server.wmts import capabilities
from geo_assets.storage.store import tile_name

ANY_ORIGIN = {"access-control-allow-origin": "*", "access-control-expose-headers": "etag"}

_NUMBER = re.compile(r"[0-9]{1,9}")


async def named_release(catalog: Catalog, request: Request) -> tuple[Layer, Description, bool]:
    """From LAYER, LAYER@N or ?release=N; and whether the release was named."""
    name, at, number = request.path_params["layer"].partition("@")
    if not at and request.scope["query_string"] and "release" in request.query_params:
        at, number = "@", request.query_params["release"]
    layer, description = await catalog.find(name, _whole(number) if at else None)
    return layer, description, bool(at)


@dataclass(frozen=True, slots=True)
class TileRoutes:
    catalog: Catalog
    url: str | None

    async def tile(self, request: Request) -> Response:
        _, description, _ = await named_release(self.catalog, request)
        release, given = description.release, request.path_params
        tile, recipe = Tile(*(_whole(given[axis]) for axis in "zxy")), release.recipe
        if given["extension"] not in (recipe.extension, *FORMATS[recipe.format].other_extensions):
            raise HTTPException(404, f"This release's tiles end in .{recipe.extension}.")
        if not release.min_zoom <= tile.z <= release.top_zoom:
            raise HTTPException(404, f"Its zooms are {release.min_zoom} to {release.top_zoom}.")
        columns, rows = release.grid.shape(tile.z)
        if tile.x >= columns or tile.y >= rows:
            raise HTTPException(404, "The grid has no such tile.")

        # Even a named release is checked: a project that starts again uses its numbers again.
        headers = {**ANY_ORIGIN, "cache-control": "no-cache"}
        if not (stored := await self.catalog.look_up(release.layer, release.number, tile)):
            # MapLibre takes a 204 for heights of the wrong size.
            return Response(None, 404 if recipe.style.kind == "terrain" else 204, headers)
        if _is_known(request, headers, stored.sha256):
            return Response(None, 304, headers)
        name = tile_name(release.layer, tile, stored.work_key, recipe.extension)
        try:  # A thread would cost more than a local file does.
            store = self.catalog.file.store
            data = await run_in_threadpool(store.get, name) if store.is_remote else store.get(name)
        except (StoreError, OSError):
            data = b""
        if sha256(data) != stored.sha256:  # Or a client would keep it under the good ETag.
            raise HTTPException(
                503,
                "This tile is lost or damaged, or the store failed. "
                "Run `geo-assets verify --deep --repair`.",
            )
        return Response(data, 200, headers, FORMATS[recipe.format].media_type)

    async def tilejson(self, request: Request) -> Response:
        layer, description, named = await named_release(self.catalog, request)
        number = description.release.number
        base = f"{self._base(request)}/{layer.name}{f'@{number}' if named else ''}"
        document = {**tilejson(description, layer.settings.attribution, base), "release": number}
        return _document(request, json.dumps(document).encode(), "application/json")

    async def wmts(self, request: Request) -> Response:
        layers = [await self.catalog.find(name) for name in sorted(await self.catalog.served())]
        layers = [one for one in layers if FORMATS[one[1].release.recipe.format].is_image]
        return _document(request, capabilities(layers, self._base(request)), "application/xml")

    def _base(self, request: Request) -> str:
        return self.url or str(request.base_url).rstrip("/")


def _whole(text: str) -> int:
    if not _NUMBER.fullmatch(text):
        raise HTTPException(404, "Ask for /LAYER/Z/X/Y.EXT, or /LAYER@RELEASE/Z/X/Y.EXT.")
    return int(text)


def _document(request: Request, data: bytes, media_type: str) -> Response:
    headers = {**ANY_ORIGIN, "cache-control": "no-cache"}
    if _is_known(request, headers, sha256(data)):
        return Response(None, 304, headers)
    return Response(data, 200, headers, media_type)


def _is_known(request: Request, headers: dict[str, str], digest: bytes) -> bool:
    """Adds the ETag to the headers, and says whether the client already has it."""
    headers["etag"] = f'"{digest.hex()}"'
    known = request.headers.get("if-none-match", "")
    return headers["etag"] in known or known == "*"
