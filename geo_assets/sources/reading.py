"""Reading a window of a scene as values and alpha."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from geo_assets.errors import SourceError
from geo_assets.sources.scene import Scene

Bytes = NDArray[np.uint8]


def read_window(
    scene: Scene, columns: tuple[int, int], rows: tuple[int, int]
) -> tuple[Bytes, Bytes | None]:
    """Values as (row, column, channel), and alpha with 0 for invalid, or None if all opaque."""
    bands, window = scene.raster.bands, (rows, columns)
    values = np.empty((rows[1] - rows[0], columns[1] - columns[0], len(bands.colour)), np.uint8)
    limits = []
    try:
        dataset = _open(scene.files.path, scene.files.signature)
        dataset.read(bands.colour, window=window, out=values.transpose(2, 0, 1))
        if bands.alpha:
            limits.append(dataset.read(bands.alpha, window=window))
        if bands.masked:
            limits.append(dataset.read_masks(bands.colour[0], window=window))
    except RasterioError as error:
        scene.files.check_unchanged()
        raise SourceError(
            f"{scene.files.path} is damaged or cut short.\nDeliver it again, or exclude it."
        ) from error
    if bands.nodata:
        differs = [values[..., channel] != value for channel, value in enumerate(bands.nodata)]
        limits.append(np.logical_or.reduce(differs) * np.uint8(255))
    alpha = np.minimum.reduce(limits) if limits else None
    return values, None if alpha is None or alpha.min() == 255 else alpha


@lru_cache(maxsize=16)
def _open(path: Path, signature: str) -> DatasetReader:
    """Kept open, so that neighbouring metatiles share decoded blocks, until the file changes."""
    return rasterio.open(path)
