"""Handle the web map's JSON API: layers, overlays, comparisons, and the sources of a pixel."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import shapely
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from geo_assets.core.errors import LineageError
from geo_assets.core.geometry.lonlat import LONLAT, transformer
from geo_assets.core.grid import Tile
from geo_assets.core.json_output import as_json
from geo_assets.engine.explain import explain_point
from geo_assets.engine.kinds import raster_kind
from geo_assets.ledger.decisions import decisions_of
from geo_assets.ledger.periods import served_periods
from geo_assets.ledger.releases import Release
from geo_assets.ledger.retention import kept_releases
from geo_assets.ledger.status import layer_state
from geo_assets.ledger.tile_store import TileRef, TileStore
from geo_assets.lineage.explain import Explanation
from geo_assets.lineage.feature_history import versions_of_feature
from geo_assets.project import Layer
from geo_assets.publish.map_style import COLOURS
from geo_assets.publish.tilejson import metadata
from geo_assets.server.catalog import Catalog
from geo_assets.server.comparison import compare
from geo_assets.server.connections import ReadOnlyPool
from geo_assets.server.display_grid import DisplayGrid
from geo_assets.server.overlays import OVERLAYS
from geo_assets.server.tiles import requested_release
from geo_assets.sql import Connection, run

_MAX_FEATURE_HISTORIES = 5
"""Only this many of the topmost features at a point are sent with their history."""


@dataclass(frozen=True, slots=True)
class ApiRoutes:
    """The handlers of the routes under `/-/layers`."""

    catalog: Catalog
    pool: ReadOnlyPool
    """A pool apart from the catalog's, so that a slow API request delays no tile."""

    async def layers(self, request: Request) -> Response:
        """Send the state and the kept releases of every layer."""
        await self.catalog.served_releases()  # This also reloads an edited project file.
        layers = list(self.catalog.project.layers.values())
        return await self._respond(
            lambda connection: [_describe_layer(connection, layer) for layer in layers]
        )

    async def state(self, request: Request) -> Response:
        """Send the state and the kept releases of one period, which is named as LAYER.PERIOD."""
        if not (layer := self.catalog.project.find(request.path_params["layer"])):
            raise HTTPException(404)
        return await self._respond(lambda connection: _describe_layer(connection, layer))

    async def release(self, request: Request) -> Response:
        """Send what the map needs to draw one release."""
        layer, description, _ = await requested_release(self.catalog, request)
        release, display = description.release, DisplayGrid(description.release.grid)
        view = display.to_map(shapely.box(*description.grid_bounds))
        start = transformer(LONLAT, release.grid.crs).transform(*description.center[:2])
        document = {
            **metadata(description, layer.settings.attribution),
            "release": release.number,
            "style": release.recipe.style_name,
            "key": release.recipe.key,
            "keys": {part.name: part.key for part in release.recipe.parts if part.key},
            "colours": COLOURS,
            "grid": release.recipe.grid,
            "extra_zooms": display.extra_zooms,
            "view": view.bounds,
            "start": display.to_map(shapely.Point(start)).coords[0],
            "is_mercator": release.grid.is_web_mercator,
            "world": display.to_map(shapely.box(*release.grid.matrices.bounds)).bounds,
        }

        def make_document(connection: Connection) -> object:
            where = {"layer": release.layer, "release": release.number}
            row = run(connection, "watermark_of_release", **where).fetchone()
            decisions = decisions_of(connection, release.layer)
            return document | {
                "watermark": row and row.watermark,
                "legend": _legend(connection, layer, release),
                "decisions": [each for each in decisions if each.release == release.number],
            }

        return await self._respond(make_document)

    async def compare(self, request: Request) -> Response:
        """Send what differs between the release `since` and this one."""
        layer, after, _ = await requested_release(self.catalog, request)
        _, before = await self.catalog.find_release(layer.name, int(_numbers(request, "since")[0]))
        return await self._respond(
            lambda connection: compare(connection, before.release, after.release)
        )

    async def camera(self, request: Request) -> Response:
        """Convert the view `x`, `y` and `z` from the grid of the release `from` to this one's."""
        _, ours, _ = await requested_release(self.catalog, request)
        name, _, number = request.query_params.get("from", "").partition("@")
        is_number = number.isascii() and number.isdigit() and len(number) < 10
        _, theirs = await self.catalog.find_release(name, int(number) if is_number else None)
        source, target = (DisplayGrid(each.release.grid) for each in (theirs, ours))
        view = _numbers(request, "x", "y", "z")
        return await self._respond(lambda _: target.camera_from(source, *view))

    async def feature(self, request: Request) -> Response:
        """Send the history of the feature that has the `key`."""
        layer, _, _ = await requested_release(self.catalog, request)
        key = request.query_params.get("key", "")

        def make_document(connection: Connection) -> object:
            try:
                return versions_of_feature(connection, layer.name, key)
            except LineageError as error:
                raise HTTPException(404, str(error)) from None

        return await self._respond(make_document)

    async def overlay(self, request: Request) -> Response:
        """Send an overlay as GeoJSON, with a `count` of the scenes, tiles or blocks in it."""
        if (make_overlay := OVERLAYS.get(request.path_params["kind"])) is None:
            raise HTTPException(404)
        _, description, _ = await requested_release(self.catalog, request)
        return await self._respond(lambda connection: make_overlay(connection, description.release))

    async def explain(self, request: Request) -> Response:
        """Send the explanation of the pixel at the map's coordinates `x` and `y`, at zoom `z`."""
        layer, description, _ = await requested_release(self.catalog, request)
        release = description.release
        try:
            x, y = (float(request.query_params[axis]) for axis in "xy")
            zoom = int(request.query_params.get("z", release.top_zoom))
            if not (math.isfinite(x) and abs(y) < 90):
                raise ValueError(y)
        except (KeyError, ValueError):
            raise HTTPException(400, "Give x and y in degrees, and z as a whole number.") from None

        def make_document(connection: Connection) -> object:
            point = DisplayGrid(release.grid).to_lonlat(x, y)
            if not all(map(math.isfinite, point)):
                return {"point": None, "answer": None}
            try:
                answer = explain_point(connection, self.catalog.store, release, point, zoom)
            except LineageError:  # The release has no tile at this point.
                answer = None
            features = answer.features if answer and answer.features else []
            histories = [
                versions_of_feature(connection, release.layer, feature.key)
                for feature in features[-_MAX_FEATURE_HISTORIES:]
            ]
            reading = answer and self._reading(connection, layer, release, answer)
            return {"point": point, "answer": answer, "histories": histories, "reading": reading}

        return await self._respond(make_document)

    def _reading(
        self, connection: Connection, layer: Layer, release: Release, answer: Explanation
    ) -> object:
        """Return the height or the classes that the tile holds at the point, if it holds either."""
        recipe = release.recipe
        if not (answer.sha256 and answer.pixel and recipe.style_name in ("terrain", "classes")):
            return None
        key, digest = bytes.fromhex(answer.work_key), bytes.fromhex(answer.sha256)
        ref = TileRef(Tile.parse(answer.tile), key, recipe.format, digest, 0)
        data = TileStore(connection, self.catalog.store, release.layer).get(ref)
        return raster_kind().reading(
            data, answer.pixel, recipe, _legend(connection, layer, release)
        )

    async def _respond(self, make_document: Callable[[Connection], object]) -> Response:
        """Call the function with a connection in a thread, and send its result as JSON."""

        def encode() -> str:
            with self.pool.connection() as connection:
                return json.dumps(make_document(connection), default=as_json)

        text = await run_in_threadpool(encode)
        return Response(text, 200, {"cache-control": "no-store"}, "application/json")


def _describe_layer(connection: Connection, layer: Layer) -> dict[str, Any]:
    state, kept = layer_state(connection, layer.name), kept_releases(connection, layer.name)
    staged_periods = layer_state(connection, layer.whole.name).staged_periods
    return {
        "name": layer.name,
        "periods": sorted({*served_periods(connection, layer.whole.name), *staged_periods}),
        "staged_periods": staged_periods,
        "release": state.release,
        "staged": state.staged,
        "held": state.held,
        "pending": state.pending,
        "watermark": state.watermark,
        "age_seconds": state.age and state.age.total_seconds(),
        "fresh": state.is_fresh(layer.settings.max_age),
        "releases": [
            {
                "release": row.number,
                "released_at": row.released_at,
                "tiles": row.tiles,
                "review": row.review,
            }
            for row in run(connection, "releases_of_layer", layer=layer.name)
            if row.number in kept
        ],
    }


def _legend(connection: Connection, layer: Layer, release: Release) -> Any:
    return (
        raster_kind().legend(connection, layer, release)
        if release.recipe.kind == "raster"
        else None
    )


def _numbers(request: Request, *names: str) -> list[float]:
    """Return the query's parameters of these names, which must be finite numbers."""
    with suppress(KeyError, ValueError):
        numbers = [float(request.query_params[name]) for name in names]
        if all(abs(number) < 1e9 for number in numbers):
            return numbers
    raise HTTPException(400, f"Give {' and '.join(names)} as numbers.")
