"""Read a window of a scene as values and alpha."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from rasterio.errors import RasterioError

from geo_assets.core.colours import Legend
from geo_assets.core.errors import SourceError
from geo_assets.core.keys import Recipe
from geo_assets.core.locations import S3Access
from geo_assets.core.styles import Rgb
from geo_assets.raster.formats.bands import palette_of
from geo_assets.raster.formats.netcdf import is_netcdf
from geo_assets.raster.formats.opening import OpenScene
from geo_assets.raster.formats.validation import missing_support
from geo_assets.raster.formats.values import Array, Bytes, Raw, interpret
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.scene import Scene
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.scene_info import Bands

Span = tuple[int, int]

_KEPT_OPEN = 16
_SQUARE = 256
_recent = OrderedDict[tuple[SceneFiles, S3Access, str | None, tuple[int, ...] | None], OpenScene]()


@dataclass(frozen=True, slots=True)
class SceneReader:
    """Reads scenes as a layer's recipe says."""

    recipe: Recipe
    legend: Legend | None
    access: S3Access

    def read(self, scene: Scene, columns: Span, rows: Span) -> tuple[Array, Bytes | None]:
        """Return the values and the alpha of a window, in the form that `interpret` gives.

        Raises SceneChanged if the scene's files no longer match its digest.
        """
        opened, bands = self._open(scene.files), scene.facts.bands
        shape = rows[1] - rows[0], columns[1] - columns[0]
        try:
            with opened.checked():
                if opened.dataset().driver == "VRT":
                    raw = _read_squares(opened, bands, rows, columns)
                else:
                    raw = read_raw(opened, bands, shape, (rows, columns))
            return interpret(raw, bands, self.recipe.style, self.legend)
        except RasterioError as error:
            damage = "is damaged or cut short.\nDeliver it again, or exclude it."
            cause = missing_support(scene.files.rasters[0], error) or damage
            raise SourceError(f"{scene.files.label} {cause}") from error
        except UnusableScene as error:
            raise SourceError(f"{scene.files.label} {error}") from None
        finally:
            opened.release_locks()

    def bytes_per_pixel(self, scene: Scene) -> int:
        """Return how much memory one pixel of the result of `read` takes."""
        style = self.recipe.style
        plain = isinstance(style, Rgb) and not style.stretch
        return 1 + scene.facts.bands.channels * (1 if plain else 4)

    def _open(self, files: SceneFiles) -> OpenScene:
        """Return the open scene. It stays open, so that adjacent metatiles share decoded blocks."""
        key = files, self.access, self.recipe.variable, self.recipe.bands
        opened = _recent.pop(key, None) or OpenScene(*key)
        _recent[key] = opened
        if len(_recent) > _KEPT_OPEN:
            _recent.popitem(last=False)[1].close()
        return opened


def read_raw(
    opened: OpenScene, bands: Bands, shape: Span, window: tuple[Span, Span] | None = None
) -> Raw:
    """Read a window, or else the whole scene reduced to `shape`. Call it inside `checked`."""
    stacked, first = len(opened.files.rasters) > 1, opened.dataset()

    def read_band(band: int, **into: Any) -> Any:
        dataset, number = (opened.dataset(band - 1), 1) if stacked else (first, band)
        return dataset.read(number, window=window, **into)

    values = np.empty((*shape, len(bands.colour)), bands.dtype)
    if stacked or len(set(first.dtypes)) > 1:
        for channel, band in enumerate(bands.colour):
            values[..., channel] = read_band(band, out_shape=shape)
    else:
        first.read(bands.colour, window=window, out=values.transpose(2, 0, 1))
    limits = []
    if bands.alpha:
        alpha = read_band(bands.alpha, out_shape=shape)
        if (alpha.dtype, bands.opaque) != (np.uint8, 255):
            scaled = np.nan_to_num(alpha * np.float32(255 / bands.opaque))
            alpha = np.rint(scaled).clip(0, 255).astype(np.uint8)
        limits.append(alpha)
    if bands.masked:
        mask = first.read_masks(bands.colour[0], window=window, out_shape=shape)
        # The mask of a NetCDF variable marks a valid pixel with 1, not with 255.
        is_binary = is_netcdf(opened.files.rasters[0].name)
        limits.append((mask > 0) * np.uint8(255) if is_binary else mask)
    return Raw(values, limits, palette_of(first, bands.colour[0]) if bands.palette else None)


def _read_squares(opened: OpenScene, bands: Bands, rows: Span, columns: Span) -> Raw:
    """Read a window of a VRT in whole squares of a fixed grid.

    If a VRT resamples or warps, a pixel's value depends on the window that is requested. Our window
    depends on the other scenes, which must not affect the value.
    """
    dataset, shape = opened.dataset(), (rows[1] - rows[0], columns[1] - columns[0])
    planes: list[Array] = []
    for (down, from_rows, to_rows), (across, from_columns, to_columns) in product(
        _squares(rows, dataset.height), _squares(columns, dataset.width)
    ):
        raw = read_raw(opened, bands, (down[1] - down[0], across[1] - across[0]), (down, across))
        parts = [raw.values, *raw.limits]
        planes = planes or [np.empty(shape + part.shape[2:], part.dtype) for part in parts]
        for plane, part in zip(planes, parts, strict=True):
            plane[to_rows, to_columns] = part[from_rows, from_columns]
    return Raw(planes[0], planes[1:], raw.palette)


def _squares(wanted: Span, size: int) -> Iterator[tuple[Span, slice, slice]]:
    """Yield each square along one axis, with its wanted part as a slice of it and of the window."""
    for start in range(wanted[0] // _SQUARE * _SQUARE, wanted[1], _SQUARE):
        low, high = max(start, wanted[0]), min(start + _SQUARE, wanted[1])
        square = start, min(start + _SQUARE, size)
        yield square, slice(low - start, high - start), slice(low - wanted[0], high - wanted[0])
