"""Work out the bounds, centre and fields of a release, for TileJSON, WMTS and archives."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import shapely
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.extents import bounds_of
from geo_assets.core.geometry.lonlat import WORLD, polygons_of
from geo_assets.core.grid import Bounds
from geo_assets.ledger.releases import Release
from geo_assets.sql import Connection, fetch_one, run

_MERCATOR_WORLD = shapely.box(-180, -85.051129, 180, 85.051129)
_DIGITS = 6


@dataclass(frozen=True, slots=True)
class Description:
    """What a client needs to know about a release before it asks for tiles.

    It depends only on the scenes and the recipe, so a clean build has the same description.
    """

    release: Release
    bounds: Bounds
    """The bounds in degrees. If the layer crosses 180° they span the world, as TileJSON requires.
    """
    center: tuple[float, float, int]
    """A longitude, a latitude and a zoom at which most of the layer is in view."""
    grid_bounds: Bounds
    """The bounds in the grid's coordinate system."""
    fields: dict[str | None, dict[str, str]]
    """The type of each property, for each layer inside a vector tile."""


def describe(connection: Connection, release: Release) -> Description:
    """Describe a release from the extents of its scenes, clipped to its cutline and its grid."""
    # A period that has lost all its scenes is described by the ground that it last covered.
    for number in range(release.number, 0, -1):
        where = {"layer": release.layer, "release": number}
        if rows := run(connection, "ground_of_release", **where).fetchall():
            break
    footprints = shapely.from_wkb([row.footprint for row in rows])
    extents = shapely.from_wkb([row.extent for row in rows])[~shapely.is_empty(footprints)]
    limit: BaseGeometry = _MERCATOR_WORLD if release.grid.is_web_mercator else WORLD
    if "cutline" in (release.recipe.references or ()):  # Format version 1 did not cut the extents.
        cutline = fetch_one(connection, "cutline_of_release", **where).extent
        limit &= shapely.make_valid(shapely.from_wkb(cutline))
    shapely.prepare(limit)
    inside, beyond = extents.copy(), ~shapely.covers(limit, extents)
    inside[beyond] = [polygons_of(shapely.make_valid(extent) & limit) for extent in extents[beyond]]
    west, south, east, north = bounds_of(inside) or limit.bounds

    width = east - west + 360 * (west > east)
    longitude = (west + width / 2 + 180) % 360 - 180
    left, bottom, right, top = shapely.total_bounds(footprints).tolist()
    side = max(right - left if west < east else 0, top - bottom)
    zoom, latitude = math.floor(math.log2(release.grid.span(0) / side)) + 1, (south + north) / 2
    if zoom < release.min_zoom:  # Only a part is in view, so centre the map on some data.
        middle, covered = shapely.Point(longitude, latitude), inside[~shapely.is_empty(inside)]
        if len(covered) and (distances := shapely.distance(covered, middle)).min() > 0:
            longitude, latitude = covered[distances.argmin()].point_on_surface().coords[0]
    fields = defaultdict[str | None, list[Any]](list)
    for row in rows:
        fields[row.sublayer or release.recipe.name] += row.columns or ()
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
        {name: dict(sorted(columns)) for name, columns in fields.items()},
    )
