"""What a reader needs to know of a release before asking for tiles."""

import math
from dataclasses import dataclass

import shapely
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.extents import bounds_of
from geo_assets.core.geometry.lonlat import WORLD, polygons_of
from geo_assets.core.grid import Bounds
from geo_assets.ledger.releases import Release
from geo_assets.sql import Connection, run

_MERCATOR_WORLD = shapely.box(-180, -85.051129, 180, 85.051129)
_DIGITS = 6


@dataclass(frozen=True, slots=True)
class Description:
    """It follows from the scenes and the recipe alone, so a clean build has the same."""

    release: Release
    bounds: Bounds
    """In degrees. If the layer crosses 180° they span the world, as TileJSON requires."""
    center: tuple[float, float, int]
    """Longitude, latitude and a zoom that shows most of it."""
    grid_bounds: Bounds
    """In the grid's CRS."""
    fields: dict[str, str]
    """Of a vector layer: the type of each property."""


def describe(connection: Connection, release: Release) -> Description:
    where = {"layer": release.layer, "release": release.number}
    rows = run(connection, "ground_of_release", **where).fetchall()
    footprints = shapely.from_wkb([row.footprint for row in rows])
    extents = shapely.from_wkb([row.extent for row in rows])[~shapely.is_empty(footprints)]
    limit: BaseGeometry = _MERCATOR_WORLD if release.grid.is_web_mercator else WORLD
    for row in run(connection, "cutline_of_release", **where):
        limit &= shapely.make_valid(shapely.from_wkb(row.extent))
    shapely.prepare(limit)
    inside, beyond = extents.copy(), ~shapely.covers(limit, extents)
    inside[beyond] = [polygons_of(shapely.make_valid(one) & limit) for one in extents[beyond]]
    west, south, east, north = bounds_of(inside) or limit.bounds

    width = east - west + 360 * (west > east)
    longitude = (west + width / 2 + 180) % 360 - 180
    left, bottom, right, top = shapely.total_bounds(footprints).tolist()
    side = max(right - left if west < east else 0, top - bottom)
    zoom, latitude = math.floor(math.log2(release.grid.span(0) / side)) + 1, (south + north) / 2
    if zoom < release.min_zoom:  # Not all of it can be seen at once, and its middle may be bare.
        middle, ground = shapely.Point(longitude, latitude), inside[~shapely.is_empty(inside)]
        if len(ground) and (distances := shapely.distance(ground, middle)).min() > 0:
            longitude, latitude = ground[distances.argmin()].point_on_surface().coords[0]
    columns = sorted(tuple(column) for row in rows for column in row.columns or ())
    west, east = (west, east) if west < east else (-180, 180)
    return Description(
        release,
        (round(west, _DIGITS), round(south, _DIGITS), round(east, _DIGITS), round(north, _DIGITS)),
        (
            round(longitude, _DIGITS),
            round(latitude, _DIGITS),
            min(max(zoom, release.min_zoom), release.top_zoom),
        ),
        (left, bottom, right, top),
        dict(columns),
    )
