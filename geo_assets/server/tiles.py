"""Handle the public routes, which any client may use: tiles, TileJSON and WMTS."""

import gzip
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from geo_assets.core.errors import StoreError
from geo_assets.core.formats import FORMATS
from geo_assets.core.grid import Tile
from geo_assets.core.keys import sha256
from geo_assets.core.periods import pyramid_name, split_pyramid_name
from geo_assets.ledger.releases import Release
from geo_assets.ledger.tile_store import TileObject, read_checked
from geo_assets.project import Layer
from geo_assets.publish.description import Description
from geo_assets.publish.map_style import style_for
from geo_assets.publish.tilejson import tilejson
from geo_assets.server.catalog import Catalog
from geo_assets.server.wmts import WmtsLayer, capabilities

CORS_HEADERS = {"access-control-allow-origin": "*", "access-control-expose-headers": "etag"}

_NUMBER = re.compile(r"[0-9]{1,9}")
_GZIP = re.compile(r"\bgzip\b(?! *; *q=0(\.0*)? *(,|$))", re.IGNORECASE)


async def requested_release(catalog: Catalog, request: Request) -> tuple[Layer, Description, bool]:
    """Find the release that a request names as LAYER, LAYER@N or LAYER?release=N.

    A period follows the layer, as in LAYER/PERIOD@N.

    Returns:
        The layer, the release's description, and whether the request gave a release number.
    """
    named = pyramid_name(request.path_params["layer"], request.path_params.get("period"))
    layer_name, at_sign, number = named.partition("@")
    is_numbered = bool(at_sign)
    if not is_numbered and request.scope["query_string"] and "release" in request.query_params:
        is_numbered, number = True, request.query_params["release"]
    layer, description = await catalog.find_release(
        layer_name, _parse_number(number) if is_numbered else None
    )
    return layer, description, is_numbered


@dataclass(frozen=True, slots=True)
class TileRoutes:
    """The handlers of the public routes."""

    catalog: Catalog
    public_url: str | None
    """The server's URL behind a proxy. If this is None, links use each request's own host."""

    async def tile(self, request: Request) -> Response:
        """Send a tile's bytes, with their digest as the ETag."""
        layer, description, is_numbered = await requested_release(self.catalog, request)
        release = description.release
        tile, recipe = _requested_tile(request, release), release.recipe
        cache_control = "max-age=31536000, immutable" if is_numbered else "no-cache"
        if self.catalog.is_public:
            # `on_publish` is given only a tile's usual URL, so no cache may keep it under another.
            usual = f"/{layer.name.replace('.', '/')}/{tile}.{recipe.extension}"
            is_usual = not is_numbered and request.scope["path"].endswith(usual)
            cache_control = layer.settings.cache_control if is_usual else "no-cache"
        headers = {**CORS_HEADERS, "cache-control": cache_control}
        if (found := await self.catalog.find_tile(release, tile)) is None:
            # MapLibre would treat a 204 as an elevation tile of the wrong size.
            return Response(None, 404 if recipe.style.kind == "terrain" else 204, headers)
        format_ = FORMATS[recipe.format]
        if self._add_validators(
            request,
            headers,
            found.ref.sha256,
            may_gzip=not format_.is_image and (self.catalog.is_public or bool(recipe.gzip)),
        ):
            return Response(None, 304, headers)
        data = await self._read(release, found)
        if not recipe.gzip:
            return await _response(data, headers, format_.media_type)
        data = data if "content-encoding" in headers else gzip.decompress(data)
        return Response(data, 200, headers, format_.media_type)

    async def tilejson(self, request: Request) -> Response:
        """Send a release's TileJSON. Its tile URLs name the release only if the request did."""
        return await self._json(request, await self._tilejson(request))

    async def style(self, request: Request) -> Response:
        """Send a MapLibre style for a vector layer."""
        if not (style := style_for(await self._tilejson(request))):
            raise HTTPException(404, "Only a vector layer on Web Mercator has a style.")
        return await self._json(request, style)

    async def _tilejson(self, request: Request) -> dict[str, Any]:
        layer, description, is_numbered = await requested_release(self.catalog, request)
        number = description.release.number
        path = layer.name.replace(".", "/") + (f"@{number}" if is_numbered else "")
        base = f"{self._base_url(request)}/{path}"
        document = {**tilejson(description, layer.settings.attribution, base), "release": number}
        document |= {"periods": self.catalog.periods(layer.whole.name)} if layer.period else {}
        return document

    async def _json(self, request: Request, document: object) -> Response:
        return await self._document(request, json.dumps(document).encode(), "application/json")

    async def wmts(self, request: Request) -> Response:
        """Send the WMTS capabilities, which list every served layer whose tiles are images.

        The query `period` sets the default time, which is the only one that GDAL asks for.
        """
        layers, wanted = [], request.query_params.get("period")
        served = await self.catalog.served_releases()
        for layer_name in sorted({split_pyramid_name(name)[0] for name in served}):
            layer, description = await self.catalog.find_release(layer_name)
            periods = self.catalog.periods(layer_name) if layer.period else []
            if periods:
                description = await self.catalog.describe_whole(layer_name)
            if FORMATS[description.release.recipe.format].is_image:
                layers.append(
                    WmtsLayer(
                        layer.whole, description, periods, wanted if wanted in periods else None
                    )
                )
        if wanted and not any(offered.default for offered in layers):
            raise HTTPException(404, "No layer has that period, or it has no release yet.")
        document = capabilities(layers, self._base_url(request))
        return await self._document(request, document, "application/xml")

    def _add_validators(
        self, request: Request, headers: dict[str, str], digest: bytes, *, may_gzip: bool
    ) -> bool:
        """Add the ETag and choose the encoding. Return whether the client has the content."""
        headers["etag"] = etag = f'"{digest.hex()}"'
        if may_gzip:
            headers["vary"] = "accept-encoding"
            if _GZIP.search(request.headers.get("accept-encoding", "")):
                headers |= {"content-encoding": "gzip", "etag": f"W/{etag}"}
        cached = request.headers.get("if-none-match", "")
        return etag in cached or cached == "*"

    async def _document(self, request: Request, data: bytes, media_type: str) -> Response:
        """Send a document with an ETag, or status 304 if the client already has it."""
        headers = {**CORS_HEADERS, "cache-control": "no-cache"}
        if self._add_validators(request, headers, sha256(data), may_gzip=self.catalog.is_public):
            return Response(None, 304, headers)
        return await _response(data, headers, media_type)

    async def _read(self, release: Release, found: TileObject) -> bytes:
        """Read and check a tile, so that no client caches damaged bytes under the right ETag."""
        store = self.catalog.store
        for is_last_attempt in (False, True):
            with suppress(StoreError, OSError):
                if store.is_remote:
                    return (await run_in_threadpool(read_checked, store, [found]))[0]
                return read_checked(store, [found])[0]  # This is quicker than using a thread.
            if not is_last_attempt:  # `gc` or a repair may have moved the tile to another pack.
                found = await self.catalog.find_tile(release, found.ref.tile, again=True) or found
        raise HTTPException(
            503,
            "This tile is lost or damaged, or the store failed. "
            "Run `geo-assets verify --deep --repair`.",
        )

    def _base_url(self, request: Request) -> str:
        return self.public_url or str(request.base_url).rstrip("/")


def _requested_tile(request: Request, release: Release) -> Tile:
    """Parse the tile's address. Raise a 404 if its extension, zoom or position is impossible."""
    parameters, format_ = request.path_params, FORMATS[release.recipe.format]
    tile = Tile(*(_parse_number(parameters[axis]) for axis in "zxy"))
    if parameters["extension"] not in (format_.extension, *format_.other_extensions):
        raise HTTPException(404, f"This release's tiles end in .{format_.extension}.")
    if not release.min_zoom <= tile.z <= release.top_zoom:
        raise HTTPException(
            404, f"This release has only zooms {release.min_zoom} to {release.top_zoom}."
        )
    columns, rows = release.grid.shape(tile.z)
    if tile.x >= columns or tile.y >= rows:
        raise HTTPException(404, "The layer's grid has no such tile.")
    return tile


def _parse_number(text: str) -> int:
    if not _NUMBER.fullmatch(text):
        raise HTTPException(404, "Ask for /LAYER/Z/X/Y.EXT, or /LAYER@RELEASE/Z/X/Y.EXT.")
    return int(text)


async def _response(data: bytes, headers: dict[str, str], media_type: str) -> Response:
    if "content-encoding" in headers:
        data = await run_in_threadpool(gzip.compress, data, 5, mtime=0)
    return Response(data, 200, headers, media_type)
