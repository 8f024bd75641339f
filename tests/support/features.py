"""Vector files for tests, and their tiles as an independent reader decodes them."""

import json

import mapbox_vector_tile
import numpy as np
import pyogrio.raw
import shapely
from shapely.affinity import affine_transform
from shapely.geometry import mapping, shape

from geo_assets.grid import Tile
from tests.support.pictures import MERCATOR
from tests.support.scenes import lonlat


def in_degrees(pixels):
    """A shape that is given in pixels from the origin."""
    return shapely.transform(pixels, lambda points: np.array([lonlat(*one) for one in points]))


def square(left, top, side=100):
    return in_degrees(shapely.box(left, top, left + side, top + side))


def write_geojson(path, features):
    """Each is a shape, and its properties."""
    members = [
        {"type": "Feature", "properties": values, "geometry": None if one is None else mapping(one)}
        for one, values in features
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"type": "FeatureCollection", "features": members}))
    return path


def convert(source, target, crs=None, reverse=False, **options):
    """By GDAL, to the format that the suffix names."""
    facts, _, shapes, values = pyogrio.raw.read(source)
    order = slice(None, None, -1 if reverse else 1)
    target.parent.mkdir(parents=True, exist_ok=True)
    columns = [column[order] for column in values]
    kind = {"geometry_type": facts["geometry_type"], "crs": crs or facts["crs"]}
    pyogrio.raw.write(target, shapes[order], columns, facts["fields"], **kind | options)
    return target


def decode_tile(tile, data):
    """Each feature's shape in Web Mercator, and its properties, bottom first."""
    (layer,) = mapbox_vector_tile.decode(data).values()
    west, south, east, _ = MERCATOR.xy_bounds(tile.x, tile.y, tile.z)
    unit = (east - west) / layer["extent"]
    return [
        (
            affine_transform(shape(one["geometry"]), [unit, 0, 0, unit, west, south]),
            one["properties"],
        )
        for one in layer["features"]
    ]


def decoded(site):
    tiles = {Tile.parse(name.removesuffix(".mvt")): data for name, data in site.files().items()}
    return {tile: decode_tile(tile, data) for tile, data in tiles.items()}


def reach(tile):
    """In Web Mercator, with the buffer."""
    west, south, east, north = MERCATOR.xy_bounds(tile.x, tile.y, tile.z)
    buffer = (east - west) / 64
    return shapely.box(west - buffer, south - buffer, east + buffer, north + buffer)


def in_mercator(degrees):
    return shapely.transform(degrees, lambda points: np.array([MERCATOR.xy(*p) for p in points]))


def touched(degrees, zooms):
    """The tiles that a shape meets, by trying every one near it."""
    flat, found = in_mercator(degrees), set()
    for near in MERCATOR.tiles(*degrees.buffer(1e-6).bounds, list(zooms)):
        around = [Tile(one.z, one.x, one.y) for one in (near, *MERCATOR.neighbors(near))]
        found |= {tile for tile in around if reach(tile).intersects(flat)}
    return found
