"""Read a window of a scene as values and alpha."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product

import numpy as np
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from geo_assets.core.colours import Legend
from geo_assets.core.errors import SourceError
from geo_assets.core.keys import Recipe
from geo_assets.core.locations import S3Access
from geo_assets.raster.formats.alignment import Alignment, Span, is_aligned, is_flagged
from geo_assets.raster.formats.bands import Palette, palette_of
from geo_assets.raster.formats.netcdf import is_netcdf
from geo_assets.raster.formats.opening import OpenScene
from geo_assets.raster.formats.validation import missing_support
from geo_assets.raster.formats.values import Array, Bytes, Raw, balanced, interpret
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.scene import Scene
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.scene_info import Bands

_KEPT_OPEN = 16
_SQUARE = 256
_recent = OrderedDict[tuple[SceneFiles, S3Access, str | None, tuple[int, ...] | None], OpenScene]()


@dataclass(frozen=True, slots=True)
class SceneReader:
    """Reads scenes as a layer's recipe says."""

    recipe: Recipe
    legend: Legend | None
    access: S3Access

    def read(self, scene: Scene, columns: Span, rows: Span) -> Raw:
        """Read a window as it is stored. Raises SceneChanged if the scene's files have changed."""
        opened = self._open(scene.files)
        try:
            with reading_errors(scene.files), opened.checked():
                return read_window(opened, scene.facts.bands, self.recipe, rows, columns)
        finally:
            opened.release_locks()

    def values(self, scene: Scene, raw: Raw) -> tuple[Array, Bytes | None]:
        """Return the values and the alpha of a window that was read, with the scene's balance."""
        with reading_errors(scene.files):
            values, alpha = interpret(raw, scene.facts.bands, self.recipe.style, self.legend)
        balance = scene.facts.treatment and scene.facts.treatment.balance
        return balanced(values, balance) if balance else values, alpha

    def _open(self, files: SceneFiles) -> OpenScene:
        """Return the open scene. It stays open, so that adjacent metatiles share decoded blocks."""
        key = files, self.access, self.recipe.variable, self.recipe.bands
        opened = _recent.pop(key, None) or OpenScene(*key, pixels_only=True)
        _recent[key] = opened
        if len(_recent) > _KEPT_OPEN:
            _recent.popitem(last=False)[1].close()
        return opened


@contextmanager
def reading_errors(files: SceneFiles) -> Iterator[None]:
    """Turn an error from reading a scene's pixels into a SourceError that names the scene."""
    try:
        yield
    except RasterioError as error:
        damage = "is damaged or cut short.\nDeliver it again, or exclude it."
        raise SourceError(
            f"{files.label} {missing_support(files.rasters[0], error) or damage}"
        ) from error
    except UnusableScene as error:
        raise SourceError(f"{files.label} {error}") from None


def read_window(opened: OpenScene, bands: Bands, recipe: Recipe, rows: Span, columns: Span) -> Raw:
    """Read a window of an open scene as it is stored. Call it in `checked`."""
    read = _read_squares if opened.dataset().driver == "VRT" else _read_window
    return read(opened, bands, recipe, rows, columns)


def bytes_per_pixel(bands: Bands) -> int:
    """Return about how much memory one pixel of a window takes, as it is stored."""
    return 1 + len(bands.colour) * np.dtype(bands.dtype).itemsize


def read_sample(opened: OpenScene, bands: Bands, recipe: Recipe, side: int) -> Raw:
    """Read the whole scene, reduced to at most `side` rows and columns. Call it in `checked`."""
    scene, first = opened.finest(), opened.dataset()
    shape = min(scene.height, side), min(scene.width, side)

    def read(band: int) -> Array:
        dataset, number = _locate(opened, bands, band)
        return np.asarray(dataset.read(number, out_shape=shape))

    limits = [_as_alpha(read(bands.alpha), bands)] if bands.alpha else []
    if bands.masked:
        limits.append(_as_limit(first.read_masks(bands.colour[0], out_shape=shape), opened))
    masked = None
    if bands.quality and recipe.mask:
        file, band = bands.quality
        masked = is_flagged(opened.dataset(file).read(band, out_shape=shape), recipe.mask)
    values = np.dstack([*map(read, bands.colour)]).astype(bands.dtype, copy=False)
    return Raw(values, limits, _palette(opened, bands), masked)


def _read_window(opened: OpenScene, bands: Bands, recipe: Recipe, rows: Span, columns: Span) -> Raw:
    scene, first, limits = opened.finest(), opened.dataset(), list[Bytes]()

    def aligned(dataset: DatasetReader) -> Alignment:
        return Alignment.of(dataset, scene, rows, columns)

    def read(band: int, nodata: float | None = None, *, is_smooth: bool = False) -> Array:
        dataset, number = _locate(opened, bands, band)
        if is_aligned(dataset, scene):
            return np.asarray(dataset.read(number, window=(rows, columns)))
        alignment = aligned(dataset)
        if (outside := alignment.outside()) is not None:
            limits.append(~outside * np.uint8(255))
        return alignment.interpolated(number, nodata) if is_smooth else alignment.nearest(number)

    shape = rows[1] - rows[0], columns[1] - columns[0]
    if _is_stacked(opened, bands) or len(set(first.dtypes)) > 1 or not is_aligned(first, scene):
        # The bands stay apart in memory, and are interleaved only for each tile's small window.
        values = np.empty((len(bands.colour), *shape), bands.dtype).transpose(1, 2, 0)
        is_smooth = recipe.resampling != "nearest" and not bands.palette
        for channel, band in enumerate(bands.colour):
            nodata = bands.nodata[channel] if bands.nodata else None
            values[..., channel] = read(band, nodata, is_smooth=is_smooth)
    else:
        values = np.empty((*shape, len(bands.colour)), bands.dtype)
        first.read(bands.colour, window=(rows, columns), out=values.transpose(2, 0, 1))
    if bands.alpha:
        limits.append(_as_alpha(read(bands.alpha), bands))
    if bands.masked:
        limits.append(_as_limit(aligned(first).nearest(bands.colour[0], gdal_mask=True), opened))
    masked = None
    if bands.quality and recipe.mask:
        file, band = bands.quality
        masked = aligned(opened.dataset(file)).masked(band, recipe.mask)
    return Raw(values, limits, _palette(opened, bands), masked)


def _is_stacked(opened: OpenScene, bands: Bands) -> bool:
    """Return whether the scene has a file for each band, apart from any file for its mask."""
    return len(opened.files.rasters) - bool(bands.quality and bands.quality[0]) > 1


def _locate(opened: OpenScene, bands: Bands, band: int) -> tuple[DatasetReader, int]:
    """Return the file that holds one of the scene's bands, and the band's number in it."""
    return (opened.dataset(band - 1), 1) if _is_stacked(opened, bands) else (opened.dataset(), band)


def _palette(opened: OpenScene, bands: Bands) -> Palette | None:
    return palette_of(opened.dataset(), bands.colour[0]) if bands.palette else None


def _as_alpha(stored: Array, bands: Bands) -> Bytes:
    if stored.dtype == np.uint8 and bands.opaque == 255:
        return stored
    scaled = np.nan_to_num(stored * np.float32(255 / bands.opaque))
    return np.asarray(np.rint(scaled).clip(0, 255), np.uint8)


def _as_limit(mask: Array, opened: OpenScene) -> Bytes:
    """Convert a GDAL mask to alpha. That of a NetCDF variable marks a valid pixel with 1."""
    return (mask > 0) * np.uint8(255) if is_netcdf(opened.files.rasters[0].name) else mask


def _read_squares(
    opened: OpenScene, bands: Bands, recipe: Recipe, rows: Span, columns: Span
) -> Raw:
    """Read a window of a VRT in whole squares of a fixed grid.

    If a VRT resamples or warps, a pixel's value depends on the window that is requested. Our window
    depends on the other scenes, which must not affect the value.
    """
    dataset, shape = opened.finest(), (rows[1] - rows[0], columns[1] - columns[0])
    planes: list[Array] = []
    for (down, from_rows, to_rows), (across, from_columns, to_columns) in product(
        _squares(rows, dataset.height), _squares(columns, dataset.width)
    ):
        raw = _read_window(opened, bands, recipe, down, across)
        opacity = np.minimum.reduce([np.full(raw.values.shape[:2], 255, np.uint8), *raw.limits])
        parts = [raw.values, opacity, *([] if raw.masked is None else [raw.masked])]
        planes = planes or [np.empty(shape + part.shape[2:], part.dtype) for part in parts]
        for plane, part in zip(planes, parts, strict=True):
            plane[to_rows, to_columns] = part[from_rows, from_columns]
    return Raw(planes[0], [planes[1]], raw.palette, *planes[2:])


def _squares(wanted: Span, size: int) -> Iterator[tuple[Span, slice, slice]]:
    """Yield each square along one axis, with its wanted part as a slice of it and of the window."""
    for start in range(wanted[0] // _SQUARE * _SQUARE, wanted[1], _SQUARE):
        low, high = max(start, wanted[0]), min(start + _SQUARE, wanted[1])
        square = start, min(start + _SQUARE, size)
        yield square, slice(low - start, high - start), slice(low - wanted[0], high - wanted[0])
