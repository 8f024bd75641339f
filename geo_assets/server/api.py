"""Handle the web map's JSON API: each layer's state, its overlays, and the sources of a pixel."""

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
from geo_assets.ledger.periods import served_periods
from geo_assets.ledger.releases import Release, choose_release
from geo_assets.ledger.retention import kept_releases
from geo_assets.ledger.status import layer_state
from geo_assets.lineage.feature_history import versions_of_feature
from geo_assets.project import Layer
from geo_assets.publish.changes import differing
from geo_assets.publish.tilejson import metadata
from geo_assets.server.catalog import Catalog
from geo_assets.server.connections import ReadOnlyPool
from geo_assets.server.display_grid import DisplayGrid
from geo_assets.server.tiles import requested_release
from geo_assets.sql import Connection, fetch_one, run
from geo_assets.sql.addresses import address_of

_MAX_FEATURE_HISTORIES = 5
"""Only this many of the topmost features at a point are sent with their history."""
_MAX_OUTLINED_TILES = 4096
"""If more tiles than this have changed, the overlay outlines their ancestors at a lower zoom."""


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
            "grid": release.recipe.grid,
            "extra_zooms": display.extra_zooms,
            "view": view.bounds,
            "start": display.to_map(shapely.Point(start)).coords[0],
            "is_mercator": release.grid.is_web_mercator,
        }
        return await self._respond(lambda _: document)

    async def overlay(self, request: Request) -> Response:
        """Send an overlay as GeoJSON, with a `count` of the scenes, tiles or blocks in it."""
        if (make_overlay := _OVERLAYS.get(request.path_params["kind"])) is None:
            raise HTTPException(404)
        _, description, _ = await requested_release(self.catalog, request)
        return await self._respond(lambda connection: make_overlay(connection, description.release))

    async def explain(self, request: Request) -> Response:
        """Send the explanation of the pixel at the map's coordinates `x` and `y`, at zoom `z`."""
        _, description, _ = await requested_release(self.catalog, request)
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
            return {"point": point, "answer": answer, "histories": histories}

        return await self._respond(make_document)

    async def _respond(self, make_document: Callable[[Connection], object]) -> Response:
        """Call the function with a connection in a thread, and send its result as JSON."""

        def encode() -> str:
            with self.pool.connection() as connection:
                return json.dumps(make_document(connection), default=as_json)

        text = await run_in_threadpool(encode)
        return Response(text, 200, {"cache-control": "no-store"}, "application/json")


def _describe_layer(connection: Connection, layer: Layer) -> dict[str, Any]:
    state, kept = layer_state(connection, layer.name), kept_releases(connection, layer.name)
    return {
        "name": layer.name,
        "periods": served_periods(connection, layer.whole.name),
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


def _scenes_overlay(connection: Connection, release: Release) -> dict[str, Any]:
    """Return the footprint of each scene in the release."""
    rows = run(connection, "ground_of_release", layer=release.layer, release=release.number)
    footprints = [(row.name, shapely.from_wkb(row.footprint)) for row in rows]
    return {**DisplayGrid(release.grid).geojson(footprints), "count": len(footprints)}


def _changes_overlay(connection: Connection, release: Release) -> dict[str, Any]:
    """Return the outline of the tiles that differ from the previous release's."""
    numbers = (row.number for row in run(connection, "release_numbers", layer=release.layer))
    previous = max((number for number in numbers if number < release.number), default=0)
    is_same_grid = (
        not previous
        or choose_release(connection, release.layer, previous).grid.matrices
        == release.grid.matrices
    )
    outlined, zoom, max_zoom, count = set[Tile](), 0, math.inf, 0
    for tile, _, is_in_release in differing(connection, release.layer, previous, release.number):
        count += 1
        if not (is_in_release or is_same_grid):  # A removed tile has no place on a new grid.
            continue
        # The tiles arrive in order of zoom, and a higher zoom gives a more exact outline.
        if zoom < tile.z <= max_zoom:
            outlined, zoom = set(), tile.z
        outlined.add(tile.ancestor(zoom))
        while len(outlined) > _MAX_OUTLINED_TILES:
            max_zoom = zoom = zoom - 1
            outlined = {child.ancestor(zoom) for child in outlined}
    display = DisplayGrid(release.grid)
    return {**display.geojson([("", display.outline(outlined))]), "count": count}


def _pending_overlay(connection: Connection, release: Release) -> dict[str, Any]:
    """Return the outline of the blocks that are not built yet, if they lie on the same grid."""
    blocks = [*map(address_of, run(connection, "pending_blocks", layer=release.layer))]
    newest_recipe = Recipe.from_settings(
        fetch_one(connection, "head_revision", layer=release.layer).settings
    )
    display = DisplayGrid(release.grid)
    outlined = blocks if newest_recipe.load_grid().matrices == release.grid.matrices else []
    return {**display.geojson([("", display.outline(outlined))]), "count": len(blocks)}


_OVERLAYS = {"scenes": _scenes_overlay, "changes": _changes_overlay, "pending": _pending_overlay}
