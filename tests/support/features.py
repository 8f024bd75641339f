"""Vector files for tests, and their tiles as an independent reader decodes them."""

import json
from collections import namedtuple

import mapbox_vector_tile
import numpy as np
import pyogrio.raw
import pytest
import shapely
from shapely.affinity import affine_transform
from shapely.geometry import mapping, shape

from geo_assets.core.errors import GeoAssetsError
from geo_assets.core.grid import Tile
from geo_assets.sources.cutline import load_cutline
from geo_assets.sources.listing import list_scenes
from geo_assets.vector.index import ROW
from geo_assets.vector.survey import compare_delivery
from tests.support.pictures import MERCATOR, layer_of
from tests.support.scenes import lonlat

Feature = namedtuple("Feature", "key digest properties shape min_zoom")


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


def write_column(path, column, shapes=None, nulls=None, **options):
    """Write one column, named v, by GDAL. The shapes are WKB, or else points along a parallel."""
    if shapes is None:
        shapes = shapely.to_wkb([shapely.Point(15 + row / 10, 48) for row in range(len(column))])
    options = {"crs": "EPSG:4326", "geometry_type": "Unknown", **options}
    mask = None if nulls is None else [np.array(nulls, bool)]
    column = np.array(column, object if isinstance(column[0], str) else None)
    pyogrio.raw.write(path, np.array(shapes, object), [column], ["v"], field_mask=mask, **options)
    return path


def cutline_area(path):
    """The area that the file encloses as a cutline, in square degrees."""
    layer = layer_of(path.parent / "scenes", cutline=str(path))
    return load_cutline(layer.references["cutline"], layer.recipe.load_grid()).extent.area


def read(source, **settings):
    return features_of(layer_of(source, format="mvt", **settings))


def features_of(layer):
    """The features by key, and the last file's facts."""
    listing, nothing = list_scenes(layer), np.empty(0, ROW)
    scenes, comparer, _ = compare_delivery(
        None, layer.resolve(), listing, None, nothing, rehash=False
    )
    features = (Feature(*row) for chunk in comparer.spool for row in zip(*chunk, strict=True))
    return {one.key: one for one in features}, scenes[-1].facts


def refusal(source, **settings):
    with pytest.raises(GeoAssetsError) as caught:
        read(source, **settings)
    return str(caught.value)


def values(source, column, **settings):
    return {json.loads(one.properties).get(column) for one in read(source, **settings)[0].values()}


def shapes(source, **settings):
    return [shapely.from_wkb(one.shape) for one in read(source, **settings)[0].values()]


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
