"""Resample an image at a tile's pixels, with the same kernels as GDAL's warper."""

import math
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from geo_assets.core.keys import Resampling
from geo_assets.raster.render.pixels import Floats, Image, as_type_of
from geo_assets.raster.render.window import Window

Shift = tuple[float, float]
Matrix = NDArray[np.float64]

MAX_PLAIN_REDUCTION = 1.05
"""Beyond this reduction the kernel must be widened, or the tile shows aliasing."""

_EXACT_CHANNELS = (1, 3, 4)
"""With any other number of channels, OpenCV rounds positions to 1/32 of a pixel."""
_TIE = 1e-3
"""This offset assigns a point between two pixels to the later one, wherever the window begins."""
_SECOND_DIFFERENCE, _SAME = np.array([1, -2, 1], np.float32), np.ones(1, np.float32)


class Warp:
    """Maps an image to a square of `size` pixels. Pixel corners lie at whole coordinates."""

    def __init__(self, mapping: Matrix, size: int, reduction: tuple[float, float]) -> None:
        """Create a warp.

        Args:
            mapping: Where each pixel's centre falls in the image. It is either an affine matrix of
                the shape (2, 3), or positions of the shape (2, size, size).
            reduction: The number of image pixels per output pixel, across and down.
        """
        self._mapping, self._size, self._reduction = mapping, size, reduction
        self.square = Window(0, 0, size, size)
        self.part = self.square
        """The part of the square that a call returns."""

    def cropped(self, rows: int, columns: int) -> "Warp":
        """Return a warp of only those output pixels that an image of this shape can reach."""
        warp = Warp(self._mapping, self._size, self._reduction)
        if self._mapping.ndim == 2:
            (a, b, left), (c, d, top) = self._mapping.tolist()
            corners = [(x - left, y - top) for x in (-1, columns + 1) for y in (-1, rows + 1)]
            across = [(d * x - b * y) / (a * d - b * c) for x, y in corners]
            down = [(a * y - c * x) / (a * d - b * c) for x, y in corners]
            first = (math.floor(min(along)) - 1 for along in (across, down))
            last = (math.ceil(max(along)) + 1 for along in (across, down))
            # OpenCV cannot make an empty image, so the part has at least one pixel.
            warp.part = (Window(*first, *last) & self.square) or Window(0, 0, 1, 1)
        return warp

    def __call__(self, image: Image, resampling: Resampling, shift: Shift = (0, 0), /) -> Image:
        """Resample the image, which is 0 outside its edges. `shift` is in output pixels."""
        if resampling == "nearest":
            return self._sample(image, cv2.INTER_NEAREST, shift)
        source = image.astype(np.float32, copy=False) if resampling == "cubic" else image
        if max(self._reduction) > MAX_PLAIN_REDUCTION:
            source = _filtered(
                source, *(_widening(resampling, factor) for factor in self._reduction)
            )
        if resampling == "bilinear":
            return self._sample(source, cv2.INTER_LINEAR, shift)
        return as_type_of(image, self._cubic(source, shift))

    @property
    def magnification(self) -> float:
        """The long side of one of the image's pixels, in the square's pixels."""
        return 1 / min(self._reduction)

    def look_up(self, plane: Image, pixels: NDArray[np.intp], shifts: Floats) -> Image:
        """Return a plane's nearest values for a few of the square's pixels, as (shift, pixel).

        `pixels` are flat indices, and `shifts` is (n, 2). Beyond the plane its edge is repeated.
        """
        rows, columns = np.divmod(pixels, self._size)
        if self._mapping.ndim == 2:
            across, down, origin = self._mapping.T[..., None]
            centres = across * (columns + 0.5) + down * (rows + 0.5) + origin
        else:
            down, across = (steps[:, rows, columns] for steps in self._steps)
            centres = self._mapping[:, rows, columns]
        right, below = shifts.T[:, :, None]
        x, y = (centres[:, None] + across[:, None] * right + down[:, None] * below).astype(np.intp)
        return np.asarray(plane[y.clip(0, len(plane) - 1), x.clip(0, plane.shape[1] - 1)])

    def _cubic(self, image: Floats, shift: Shift) -> Floats:
        """Compute Catmull-Rom as a correction to bilinear, because OpenCV's cubic is sharper."""
        across = _filtered(image, _SECOND_DIFFERENCE, _SAME)
        down, both = (_filtered(plane, _SAME, _SECOND_DIFFERENCE) for plane in (image, across))
        plain, across, down, both = (
            self._sample(plane, cv2.INTER_LINEAR, shift) for plane in (image, across, down, both)
        )
        positions = self._shifted(shift)
        fractions = (positions - np.floor(positions))[..., None]
        x, y = fractions * (fractions - 1) / 2
        return np.asarray(plain + x * across + y * (down + x * both), np.float32)

    def _sample(self, image: Image, interpolation: int, shift: Shift) -> Image:
        if image.shape[2] not in _EXACT_CHANNELS:
            channels = np.split(image, image.shape[2], axis=2)
            return np.dstack(
                [self._sample(plane.copy(), interpolation, shift) for plane in channels]
            )
        tie = _TIE if interpolation == cv2.INTER_NEAREST else 0
        if self._mapping.ndim == 3:
            columns, rows = self._shifted(shift) + np.float32(tie)
            return np.atleast_3d(cv2.remap(image, columns, rows, interpolation))
        matrix = self._mapping.copy()
        # OpenCV puts a pixel's centre at whole numbers.
        matrix[:, 2] += matrix[:, :2] @ (np.add(shift, self.part[:2]) + 0.5) - 0.5 + tie
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return np.atleast_3d(cv2.warpAffine(image, matrix, self.part.shape[::-1], flags=flags))

    def _shifted(self, shift: Shift) -> Floats:
        if shift == (0, 0):
            return self._positions
        down, across = self._steps
        return np.asarray(self._positions + shift[0] * across + shift[1] * down, np.float32)

    @cached_property
    def _positions(self) -> Floats:
        """The position of each output pixel's centre, in OpenCV's coordinates."""
        positions = self._mapping
        if positions.ndim == 2:
            rows, columns = (axis + 0.5 for axis in np.ogrid[self.part.within(self.square)])
            across, down, origin = positions.T[..., None, None]
            positions = across * columns + (down * rows + origin)
        return (positions - 0.5).astype(np.float32)

    @cached_property
    def _steps(self) -> tuple[Floats, Floats]:
        """The change of position from each pixel to the next row, and to the next column."""
        return _shorter_step(self._positions, 1), _shorter_step(self._positions, 2)


def _shorter_step(positions: Floats, axis: int) -> Floats:
    """Return the shorter of each pixel's two steps, because one may cross the antimeridian."""
    before = np.diff(positions, axis=axis, prepend=np.float32(np.inf))
    after = np.diff(positions, axis=axis, append=np.float32(np.inf))
    return np.where(np.abs(before) < np.abs(after), before, after)


def _filtered(image: Image, across: Floats, down: Floats) -> Image:
    return np.atleast_3d(cv2.sepFilter2D(image, -1, across, down, borderType=cv2.BORDER_CONSTANT))


def _widening(resampling: Resampling, reduction: float) -> Floats:
    """Return the filter that makes the plain kernel act as if it were `reduction` times as wide."""
    if reduction <= MAX_PLAIN_REDUCTION:
        return _SAME
    if resampling == "cubic":
        reach = math.ceil(2 * reduction) - 1
        x = np.abs(np.arange(-reach, reach + 1)) / reduction
        taps = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
        return np.asarray(taps / taps.sum(), np.float32)
    # A tent filter is exact for a whole reduction. Otherwise two are mixed to match the variance.
    narrow = math.ceil(reduction) - 1
    distance = np.abs(np.arange(-narrow, narrow + 1))
    lower, upper = ((width - distance) / width**2 for width in (narrow, narrow + 1))
    share = (reduction**2 - narrow**2) / (2 * narrow + 1)
    return np.asarray(lower + share * (upper - lower), np.float32)
