"""A tileset of parcels, buildings and addresses, and its tiles as an outside decoder reads them."""

import gzip

import mapbox_vector_tile
import shapely

from geo_assets.core.grid import Tile
from tests.support.features import in_degrees, square

PARCELS = [
    (square(20, 20, 300), {"id": 1, "use": "farm", "area": 900, "number": "12/1"}),
    (square(700, 20, 60), {"id": 2, "use": "house", "area": 36, "number": "12/2"}),
    (square(20, 700, 60), {"id": 3, "use": "house", "area": 36, "number": "13"}),
]
BUILDINGS = [
    (square(30, 30, 20), {"id": 1, "floors": 2}),
    (square(710, 30, 20), {"id": 9, "floors": 1}),
]
ADDRESSES = [(in_degrees(shapely.Point(40, 40)), {"code": "007", "street": "Mill Lane"})]


def layers_by_tile(files):
    """Return the features of each layer of each tile."""
    return {Tile.parse(name.removesuffix(".mvt")): layers_of(data) for name, data in files.items()}


def layers_of(data):
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    return {name: layer["features"] for name, layer in mapbox_vector_tile.decode(data).items()}


def with_values(features, position, **changes):
    """Return the features, with other properties for one of them."""
    return [
        (shape, values | changes if at == position else values)
        for at, (shape, values) in enumerate(features)
    ]
