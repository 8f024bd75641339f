"""A small picture of a layer."""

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


def preview(connection: Connection, store: Store, layer: str) -> bytes | None:
    """A PNG of the whole layer or, if its lowest zoom is too large, of one corner."""
    pictures = {}
    for row in run(
        connection, "pictures_at", layer=layer, **as_columns(_choose(connection, layer))
    ):
        if not FORMATS[row.format].is_image:  # A newer revision has changed the kind of layer.
            return None
        ref = TileRef(address_of(row), row.work_key, row.format, row.sha256, row.size)
        pictures[ref.tile] = decode(TileStore(store, layer).get(ref)).rgba()
    if not any(picture[..., 3].any() for picture in pictures.values()):
        return None
    size = len(next(iter(pictures.values())))
    left, top = min(tile.x for tile in pictures), min(tile.y for tile in pictures)
    canvas = np.zeros((_TILES_ACROSS * size, _TILES_ACROSS * size, 4), np.uint8)
    for tile, picture in pictures.items():
        row, column = size * (tile.y - top), size * (tile.x - left)
        canvas[row : row + size, column : column + size] = picture

    rows, columns = np.nonzero(canvas[..., 3])
    canvas = canvas[
        rows.min() & ~3 : (rows.max() | 3) + 1, columns.min() & ~3 : (columns.max() | 3) + 1
    ]
    pixels = Pixels(canvas[..., :3], canvas[..., 3])
    while max(pixels.values.shape) > _LARGEST:
        pixels = halve(pixels)
    return encode_png(pixels)


def _choose(connection: Connection, layer: str) -> list[Tile]:
    levels = defaultdict(list)
    for row in run(
        connection, "preview_tiles", layer=layer, deepest=MAX_ZOOM, most=_TILES_ACROSS**2
    ):
        levels[row.z].append(address_of(row))
    whole = [zoom for zoom, tiles in levels.items() if _corner(tiles) == tiles]
    return _corner(levels[max(whole, default=min(levels))]) if levels else []


def _corner(tiles: list[Tile]) -> list[Tile]:
    near = [tile for tile in tiles if tile.x - tiles[0].x < _TILES_ACROSS]
    top = min(tile.y for tile in near)
    return [tile for tile in near if tile.y - top < _TILES_ACROSS]
