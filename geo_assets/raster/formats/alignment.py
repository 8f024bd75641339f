"""Read a band on its scene's pixels, although its file has other pixels, and apply a quality band.

A value depends only on its position in the scene, and never on the window that is being read.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.io import DatasetReader

from geo_assets.core.masks import SceneMask

Array = NDArray[Any]
Span = tuple[int, int]


class _Axis(NamedTuple):
    """Where the centres of a window's rows, or of its columns, fall in a file."""

    positions: Array
    size: int

    def indices(self, offset: float = 0) -> NDArray[np.intp]:
        return np.floor(self.positions + offset).astype(np.intp).clip(0, self.size - 1)

    def span(self, margin: int) -> Span:
        """Return the part of the file that holds the positions, with a margin."""
        ends = self.indices()[[0, -1]]
        return max(int(ends.min()) - margin, 0), min(int(ends.max()) + 1 + margin, self.size)


def is_aligned(dataset: DatasetReader, scene: DatasetReader) -> bool:
    """Return whether a file has exactly the scene's pixels."""
    return bool((dataset.transform, dataset.shape) == (scene.transform, scene.shape))


def can_align(dataset: DatasetReader, scene: DatasetReader) -> bool:
    """Return whether a file differs from the scene only in the size and extent of its pixels."""
    if dataset.crs != scene.crs or is_aligned(dataset, scene):
        return bool(dataset.crs == scene.crs)
    if any(
        raster.transform.is_identity or raster.transform.is_degenerate
        for raster in (dataset, scene)
    ):
        return False
    relative = ~dataset.transform @ scene.transform
    return bool(abs(relative.b) * scene.height + abs(relative.d) * scene.width < 0.01)


def overlaps(dataset: DatasetReader, scene: DatasetReader) -> bool:
    """Return whether a file that can be aligned covers any of the scene's pixels."""
    whole = Alignment.of(dataset, scene, (0, scene.height), (0, scene.width))
    return all(((at >= 0) & (at < size)).any() for at, size in (whole.rows, whole.columns))


@dataclass(frozen=True, slots=True)
class Alignment:
    """Reads one window of a scene from one of its files."""

    dataset: DatasetReader
    rows: _Axis
    columns: _Axis

    @classmethod
    def of(
        cls, dataset: DatasetReader, scene: DatasetReader, rows: Span, columns: Span
    ) -> "Alignment":
        y, x = np.arange(*rows) + 0.5, np.arange(*columns) + 0.5
        if not is_aligned(dataset, scene):
            relative = ~dataset.transform @ scene.transform
            y, x = y * relative.e + relative.f, x * relative.a + relative.c
        return cls(dataset, _Axis(y, dataset.height), _Axis(x, dataset.width))

    def outside(self) -> NDArray[np.bool_] | None:
        """Return a mask of the pixels that the file does not cover, or None if it covers all."""
        rows, columns = (
            (axis.positions < 0) | (axis.positions >= axis.size)
            for axis in (self.rows, self.columns)
        )
        return np.logical_or.outer(rows, columns) if rows.any() or columns.any() else None

    def nearest(self, band: int, *, gdal_mask: bool = False) -> Array:
        """Read a band, or its GDAL mask, without interpolating it."""
        window = self.rows.span(0), self.columns.span(0)
        read = self.dataset.read_masks if gdal_mask else self.dataset.read
        return self._pick(read(band, window=window), window)

    def interpolated(self, band: int, nodata: float | None) -> Array:
        """Read a band bilinearly. Beside an invalid pixel, the nearest value is taken instead."""
        window = self.rows.span(1), self.columns.span(1)
        stored = self.dataset.read(band, window=window)
        values = stored.astype(np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            values[(stored == nodata) | (np.abs(values) > 1e30)] = np.nan
            for number, axis in ((1, self.columns), (0, self.rows)):
                before, after = (
                    values.take(axis.indices(side) - window[number][0], number)
                    for side in (-0.5, 0.5)
                )
                share = np.expand_dims((axis.positions - 0.5) % 1, 1 - number).astype(np.float32)
                values = before + (after - before) * share
        values = values if stored.dtype.kind == "f" else np.rint(values)
        is_unusable = np.isnan(values) | (values == nodata)
        return np.where(is_unusable, self._pick(stored, window), values).astype(stored.dtype)

    def masked(self, band: int, mask: SceneMask) -> NDArray[np.bool_]:
        """Return the pixels that a quality band leaves out, or does not cover."""
        window = self.rows.span(mask.grow), self.columns.span(mask.grow)
        flagged: Array = is_flagged(self.dataset.read(band, window=window), mask).view(np.uint8)
        if mask.grow:
            flagged = cv2.dilate(flagged, np.ones((2 * mask.grow + 1,) * 2, np.uint8))
        masked, outside = self._pick(flagged, window).view(np.bool_), self.outside()
        return masked if outside is None else masked | outside

    def _pick(self, plane: Array, window: tuple[Span, Span]) -> Array:
        """Take the nearest value for each of the scene's pixels from a window of the file."""
        (top, _), (left, _) = window
        return plane.take(self.columns.indices() - left, 1).take(self.rows.indices() - top, 0)


def is_flagged(quality: Array, mask: SceneMask) -> NDArray[np.bool_]:
    """Return which values of a quality band the mask leaves out, before it is grown."""
    if quality.dtype in (np.uint8, np.uint16):  # A table is several times quicker than the tests.
        return is_flagged(np.arange(int(quality.max()) + 1), mask).take(quality)
    if mask.bits:
        numbers = np.nan_to_num(quality, nan=-1, posinf=-1, neginf=-1).astype(np.int64)
        return np.asarray(numbers & sum(1 << bit for bit in mask.bits) != 0)
    return np.isin(quality, mask.keep or mask.drop or [], invert=bool(mask.keep))
