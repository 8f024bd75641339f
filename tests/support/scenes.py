"""Scenes for tests. By default they lie on the pixels of zoom 10, so arithmetic places them."""

import math
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
from affine import Affine

from geo_assets.core.grid import Tile

HALF_WORLD = math.pi * 6378137
ZOOM = 10
ORIGIN = Tile(ZOOM, 544, 320)
"""The north-west corner of a tile of zoom 5."""
PIXEL = 2 * HALF_WORLD / 2**ZOOM / 256

RED, GREEN, BLUE = (200, 0, 0), (0, 200, 0), (0, 0, 200)


def public_file(name):
    path = Path(__file__).resolve().parents[3] / "shared/data" / name
    if not path.exists():
        pytest.skip(f"the public file {name} is not beside the checkout")
    return path


def public_data(name):
    return public_file(f"raster/{name}")


def tile_at(right=0, down=0, zoom=ZOOM):
    """The tile that lies so many tiles from the origin, or its ancestor."""
    return Tile(ZOOM, ORIGIN.x + right, ORIGIN.y + down).ancestor(zoom)


def placed(left=0.0, top=0.0, scale=1.0):
    """The transform of a scene whose corner lies so many pixels from the origin's."""
    west = -HALF_WORLD + (ORIGIN.x * 256 + left) * PIXEL
    north = HALF_WORLD - (ORIGIN.y * 256 + top) * PIXEL
    return Affine(PIXEL * scale, 0, west, 0, -PIXEL * scale, north)


def flat(colour, width=100, height=100):
    return np.full((height, width, len(colour)), colour, np.uint8)


def texture(seed, width=100, height=100, grain=8):
    """Smooth, with no zeros."""
    shape = (height // grain + 2, width // grain + 2, 3)
    coarse = np.random.default_rng(seed).integers(20, 236, shape, np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)


def write_scene(path, pixels, transform=None, crs="EPSG:3857", mask=None, **profile):
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width, count = pixels.shape
    profile = {"driver": "GTiff", "count": count, "dtype": pixels.dtype, **profile}
    with rasterio.open(
        path, "w", width=width, height=height, crs=crs, transform=transform or placed(), **profile
    ) as scene:
        scene.write(pixels.transpose(2, 0, 1))
        if mask is not None:
            scene.write_mask(mask)
    return path


def write_world_file(path, transform):
    centre = transform @ Affine.translation(0.5, 0.5)
    path.write_text("".join(f"{getattr(centre, term):.9f}\n" for term in "adbecf"))


def write_vrt(path, members):
    """Of three bands, with members of 100 × 100 pixels side by side from the origin."""
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}">'
        + "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">{member}</SourceFilename>'
            f'<SourceBand>{band}</SourceBand><SrcRect xOff="0" yOff="0" xSize="100" ySize="100"/>'
            f'<DstRect xOff="{100 * at}" yOff="0" xSize="100" ySize="100"/></SimpleSource>'
            for at, member in enumerate(members)
        )
        + "</VRTRasterBand>"
        for band in (1, 2, 3)
    )
    path.write_text(
        f'<VRTDataset rasterXSize="{100 * len(members)}" rasterYSize="100"><SRS>EPSG:3857</SRS>'
        f"<GeoTransform>{str(placed().to_gdal())[1:-1]}</GeoTransform>{bands}</VRTDataset>"
    )


def with_ancestors(tiles, lowest):
    return {tile.ancestor(zoom) for tile in tiles for zoom in range(lowest, tile.z + 1)}


def lonlat(left, top):
    """Of the place that lies so many pixels from the origin's corner."""
    x, y = placed() @ (left, top)
    return 180 * x / HALF_WORLD, math.degrees(math.atan(math.sinh(math.pi * y / HALF_WORLD)))
