"""Reading a window of a scene as values and alpha."""

from collections import OrderedDict

import numpy as np
from numpy.typing import NDArray
from rasterio.errors import RasterioError

from geo_assets.errors import SourceError
from geo_assets.locations import S3Access
from geo_assets.sources.opening import OpenScene
from geo_assets.sources.scene import Scene, SceneFiles

Bytes = NDArray[np.uint8]
Span = tuple[int, int]

_KEPT_OPEN = 16
_recent = OrderedDict[tuple[SceneFiles, S3Access], OpenScene]()


def read_window(
    scene: Scene, columns: Span, rows: Span, access: S3Access
) -> tuple[Bytes, Bytes | None]:
    """Values as (row, column, channel), and alpha with 0 for invalid, or None if all opaque.

    Raises SceneChanged rather than return pixels that the scene's digest may not describe.
    """
    opened = _open(scene.files, access)
    try:
        with opened.checked():
            values, limits = _read(opened, scene, (rows, columns))
    except RasterioError as error:
        raise SourceError(
            f"{scene.files.label} is damaged or cut short.\nDeliver it again, or exclude it."
        ) from error
    if nodata := scene.raster.bands.nodata:
        differs = [values[..., channel] != value for channel, value in enumerate(nodata)]
        limits.append(np.logical_or.reduce(differs) * np.uint8(255))
    alpha = np.minimum.reduce(limits) if limits else None
    return values, None if alpha is None or alpha.min() == 255 else alpha


def _read(opened: OpenScene, scene: Scene, window: tuple[Span, Span]) -> tuple[Bytes, list[Bytes]]:
    bands, stacked = scene.raster.bands, len(scene.files.rasters) > 1
    values = np.empty((*(end - start for start, end in window), len(bands.colour)), np.uint8)
    if stacked:
        for channel, band in enumerate(bands.colour):
            values[..., channel] = opened.dataset(band - 1).read(1, window=window)
    else:
        opened.dataset().read(bands.colour, window=window, out=values.transpose(2, 0, 1))
    limits = []
    if bands.alpha:
        file, band = (bands.alpha - 1, 1) if stacked else (0, bands.alpha)
        limits.append(opened.dataset(file).read(band, window=window))
    if bands.masked:
        limits.append(opened.dataset().read_masks(bands.colour[0], window=window))
    return values, limits


def _open(files: SceneFiles, access: S3Access) -> OpenScene:
    """Kept open, so that neighbouring metatiles share decoded blocks."""
    opened = _recent.pop((files, access), None) or OpenScene(files, access)
    _recent[files, access] = opened
    if len(_recent) > _KEPT_OPEN:
        _recent.popitem(last=False)[1].close()
    return opened
