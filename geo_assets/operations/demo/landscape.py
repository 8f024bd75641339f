"""Generate the demo's scenes, which are map sheets of an imaginary landscape."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
import rasterio
from affine import Affine
from numpy.typing import NDArray

from geo_assets.core.files import replacing

SHEETS = 3
"""The number of sheets along each side of the landscape."""

_PIXELS, _METRES = 768, 3.0
_CRS, _WEST, _NORTH = "EPSG:32633", 395_000, 5_270_000
_COLOUR_BY_HEIGHT = {
    -1.6: (24, 62, 104),
    -0.72: (66, 128, 160),
    -0.68: (206, 196, 150),
    -0.55: (122, 164, 86),
    0.4: (54, 108, 60),
    1.3: (132, 120, 100),
    2.1: (244, 244, 248),
}


def sheet_name(row: int, column: int) -> str:
    return f"sheet_{'abc'[row]}{column + 1}.tif"


def write_sheet(folder: Path, row: int, column: int, *, cloudy: bool = False) -> None:
    """Write one sheet as a GeoTIFF in the folder, with a cloud in its middle if `cloudy`."""
    top, left = row * _PIXELS, column * _PIXELS
    pixels = _paint_sheet(top, left)
    if cloudy:
        y, x = np.mgrid[-1 : 1 : _PIXELS * 1j, -1 : 1 : _PIXELS * 1j]
        cover = np.clip(2.2 - 4 * np.hypot(x, y) + 0.4 * _noise(_PIXELS, seed=2), 0, 1)
        pixels = pixels + (250 - pixels) * cover
    transform = Affine(_METRES, 0, _WEST + left * _METRES, 0, -_METRES, _NORTH - top * _METRES)
    layout = {"width": _PIXELS, "height": _PIXELS, "count": 3, "dtype": "uint8", "tiled": True}
    with (
        replacing(folder / sheet_name(row, column)) as draft,
        rasterio.open(draft, "w", "GTiff", crs=_CRS, transform=transform, **layout) as sheet,
    ):
        sheet.write(pixels.astype(np.uint8))


def _paint_sheet(top: int, left: int) -> NDArray[np.float64]:
    """Return the RGB bands of the sheet at this offset, coloured by height and hillshaded."""
    height = _noise(SHEETS * _PIXELS, seed=7)[top : top + _PIXELS, left : left + _PIXELS]
    levels, colours = list(_COLOUR_BY_HEIGHT), np.array(list(_COLOUR_BY_HEIGHT.values()))
    down, across = np.gradient(np.maximum(height, levels[1]))
    light = np.clip(1 + 14 * (down + across), 0.55, 1.3)
    return np.array([np.interp(height, levels, band) * light for band in colours.T]).clip(0, 255)


@cache
def _noise(side: int, seed: int) -> NDArray[np.float32]:
    """Return a square of fractal noise, with a mean of 0 and a standard deviation of 1."""
    random, field = np.random.default_rng(seed), np.zeros((side, side), np.float32)
    for cells in (4, 8, 16, 32, 64, 128, 256):
        coarse = random.standard_normal((cells, cells)) / cells**1.1
        field += cv2.resize(coarse.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
    field -= field.mean()
    field /= field.std()
    return field
