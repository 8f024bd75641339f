"""Make a small image of a layer, for Dagster's UI."""

from collections import defaultdict

import numpy as np

from geo_assets.core.formats import FORMATS
from geo_assets.core.grid import MAX_ZOOM, Tile
from geo_assets.ledger.tile_store import TileRef, TileStore
from geo_assets.raster.render.downsample import halve
from geo_assets.raster.render.encoding import decode
from geo_assets.raster.render.pixels import Pixels
from geo_assets.raster.render.png import encode_png
from geo_assets.sql import Connection, run
from geo_assets.sql.addresses import address_of, as_columns
from geo_assets.storage.store import Store

_TILES_ACROSS = 3
_LARGEST = 256


def preview(connection: Connection, store: Store, layer_name: str) -> bytes | None:
    """Return a PNG of the whole layer or, if even its lowest zoom is too large, of one corner."""
    images = {}
    for row in run(
        connection, "images_at", layer=layer_name, **as_columns(_choose(connection, layer_name))
    ):
        if not FORMATS[row.format].is_image:  # A newer revision has changed the kind of layer.
            return None
        ref = TileRef(address_of(row), row.work_key, row.format, row.sha256, row.size)
        images[ref.tile] = decode(TileStore(connection, store, layer_name).get(ref)).rgba()
    if not any(image[..., 3].any() for image in images.values()):
        return None
    size = len(next(iter(images.values())))
    left, top = min(tile.x for tile in images), min(tile.y for tile in images)
    canvas = np.zeros((_TILES_ACROSS * size, _TILES_ACROSS * size, 4), np.uint8)
    for tile, image in images.items():
        row, column = size * (tile.y - top), size * (tile.x - left)
        canvas[row : row + size, column : column + size] = image

    rows, columns = np.nonzero(canvas[..., 3])
    canvas = canvas[
        rows.min() & ~3 : (rows.max() | 3) + 1, columns.min() & ~3 : (columns.max() | 3) + 1
    ]
    pixels = Pixels(canvas[..., :3], canvas[..., 3])
    while max(pixels.values.shape) > _LARGEST:
        pixels = halve(pixels)
    return encode_png(pixels)


def _choose(connection: Connection, layer_name: str) -> list[Tile]:
    """Return the tiles of the highest zoom at which the whole layer fits in the preview."""
    levels = defaultdict(list)
    for row in run(
        connection, "preview_tiles", layer=layer_name, deepest=MAX_ZOOM, most=_TILES_ACROSS**2
    ):
        levels[row.z].append(address_of(row))
    whole = [zoom for zoom, tiles in levels.items() if _corner(tiles) == tiles]
    return _corner(levels[max(whole, default=min(levels))]) if levels else []


def _corner(tiles: list[Tile]) -> list[Tile]:
    """Return the tiles at the top left that fit in the preview."""
    near = [tile for tile in tiles if tile.x - tiles[0].x < _TILES_ACROSS]
    top = min(tile.y for tile in near)
    return [tile for tile in near if tile.y - top < _TILES_ACROSS]
