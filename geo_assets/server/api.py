"""What the map asks: each layer's state, its overlays, and what a pixel came from."""

import json
import math
from collections.abc import Callable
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
from geo_assets.core.keys import Recipe
from geo_assets.engine.explain import explain_point
from geo_assets.ledger.releases import Release, choose_release
from geo_assets.ledger.retention import kept_releases
from geo_assets.ledger.status import layer_state
from geo_assets.lineage.feature_history import versions_of_feature
from geo_assets.project import Layer
from geo_assets.publish.changes import differing
from geo_assets.publish.tilejson import metadata
from geo_assets.server.catalog import Catalog
from geo_assets.server.display_grid import Sheet
from geo_assets.server.line import Line
from geo_assets.server.tiles import named_release
from geo_assets.sql import Connection, fetch_one, run
from geo_assets.sql.addresses import address_of

_MOST_FEATURES = 5
"""At a point, whose histories are given."""
_MOST_SQUARES = 4096
"""Beyond this many, changed tiles are shown by their ancestors."""


@dataclass(frozen=True, slots=True)
class ApiRoutes:
    catalog: Catalog
    line: Line
    """Of its own, so that a slow answer holds up no tile."""

    async def layers(self, request: Request) -> Response:
        await self.catalog.served()
        layers = list(self.catalog.project.layers.values())
        return await self._answer(lambda connection: [_state(connection, one) for one in layers])

    async def release(self, request: Request) -> Response:
        layer, description, _ = await named_release(self.catalog, request)
        release, sheet = description.release, Sheet(description.release.grid)
        view = sheet.shown(shapely.box(*description.grid_bounds))
        start = transformer(LONLAT, release.grid.crs).transform(*description.center[:2])
        document = {
            **metadata(description, layer.settings.attribution),
            "release": release.number,
            "style": release.recipe.style_name,
            "key": release.recipe.key,
            "grid": release.recipe.grid,
            "extra_zooms": sheet.extra_zooms,
            "view": view.bounds,
            "start": sheet.shown(shapely.Point(start)).coords[0],
            "is_mercator": release.grid.is_web_mercator,
        }
        return await self._answer(lambda _: document)

    async def overlay(self, request: Request) -> Response:
        draw = {"scenes": _scenes, "changes": _changes, "pending": _pending}
        if (kind := request.path_params["kind"]) not in draw:
            raise HTTPException(404)
        _, description, _ = await named_release(self.catalog, request)
        return await self._answer(lambda connection: draw[kind](connection, description.release))

    async def explain(self, request: Request) -> Response:
        _, description, _ = await named_release(self.catalog, request)
        release = description.release
        try:
            x, y = (float(request.query_params[axis]) for axis in "xy")
            zoom = int(request.query_params.get("z", release.top_zoom))
            if not (math.isfinite(x) and abs(y) < 90):
                raise ValueError(y)
        except (KeyError, ValueError):
            raise HTTPException(400, "Give x and y, in degrees.") from None

        def ask(connection: Connection) -> object:
            point = Sheet(release.grid).place(x, y)
            if not all(map(math.isfinite, point)):
                return {"point": None, "answer": None}
            try:
                answer = explain_point(connection, self.catalog.file.store, release, point, zoom)
            except LineageError:  # No scene is near.
                answer = None
            features = answer.features[-_MOST_FEATURES:] if answer and answer.features else []
            histories = [
                versions_of_feature(connection, release.layer, one.key) for one in features
            ]
            return {"point": point, "answer": answer, "histories": histories}

        return await self._answer(ask)

    async def _answer(self, ask: Callable[[Connection], object]) -> Response:
        def work() -> str:
            with self.line.take() as connection:
                return json.dumps(ask(connection), default=as_json)

        text = await run_in_threadpool(work)
        return Response(text, 200, {"cache-control": "no-store"}, "application/json")


def _state(connection: Connection, layer: Layer) -> dict[str, Any]:
    state, kept = layer_state(connection, layer.name), kept_releases(connection, layer.name)
    return {
        "name": layer.name,
        "release": state.release,
        "held": state.held,
        "pending": state.pending,
        "watermark": state.watermark,
        "age_seconds": state.age and state.age.total_seconds(),
        "fresh": state.is_fresh(layer.settings.max_age),
        "releases": [
            {"release": row.number, "released_at": row.released_at, "tiles": row.tiles}
            for row in run(connection, "releases_of_layer", layer=layer.name)
            if row.number in kept
        ],
    }


def _scenes(connection: Connection, release: Release) -> dict[str, Any]:
    rows = run(connection, "ground_of_release", layer=release.layer, release=release.number)
    areas = [(row.name, shapely.from_wkb(row.footprint)) for row in rows]
    return {**Sheet(release.grid).features(areas), "count": len(areas)}


def _changes(connection: Connection, release: Release) -> dict[str, Any]:
    """Since the release before it."""
    numbers = (row.number for row in run(connection, "release_numbers", layer=release.layer))
    since = max((number for number in numbers if number < release.number), default=0)
    # After a change of grid, what was removed lay somewhere else.
    same = (
        not since
        or choose_release(connection, release.layer, since).grid.matrices == release.grid.matrices
    )
    squares, zoom, limit, count = set[Tile](), 0, math.inf, 0
    for tile, _, is_there in differing(connection, release.layer, since, release.number):
        count += 1
        if not (is_there or same):
            continue
        if zoom < tile.z <= limit:  # They come by zoom, and the deepest say most.
            squares, zoom = set(), tile.z
        squares.add(tile.ancestor(zoom))
        while len(squares) > _MOST_SQUARES:
            limit = zoom = zoom - 1
            squares = {square.ancestor(zoom) for square in squares}
    sheet = Sheet(release.grid)
    return {**sheet.features([("", sheet.outline(squares))]), "count": count}


def _pending(connection: Connection, release: Release) -> dict[str, Any]:
    blocks = [*map(address_of, run(connection, "pending_blocks", layer=release.layer))]
    head = Recipe.from_settings(
        fetch_one(connection, "head_revision", layer=release.layer).settings
    )
    sheet = Sheet(release.grid)
    placed = blocks if head.load_grid().matrices == release.grid.matrices else []
    return {**sheet.features([("", sheet.outline(placed))]), "count": len(blocks)}
