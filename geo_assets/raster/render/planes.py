"""Read a window of a scene as premultiplied values and weights, and reduce it if it is large."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from geo_assets.raster.render.pixels import Bytes, Floats, Image, Pixels, repeat_channels
from geo_assets.raster.render.window import Window

_PIECE_SIDE = 1024
"""At most the square of this many pixels is read at once, however large the window is."""


class Source(NamedTuple):
    """Gives access to one scene's pixels."""

    pixels: Window
    read: Callable[[Window], Pixels]
    striped: bool
    """Whether its file is decoded a whole row at a time."""
    read_masked: Callable[[Window], Bytes] | None = None
    """Returns 1 where the layer's mask applies. It is None unless the recipe records gaps."""


class Planes(NamedTuple):
    """A window of a scene in the form that resampling needs."""

    weighted: Floats
    """The values times alpha."""
    alpha: Floats
    valid: Floats
    """The validity mask. It is the same array as `alpha` when that is binary."""
    like: Image
    """An empty array of the data type that was read."""


def planes_of(pixels: Pixels, inside: Window, window: Window) -> Planes:
    """Convert pixels that were read from `inside` to planes of `window`, padded with zeros."""
    place, like = inside.within(window), np.empty(0, pixels.values.dtype)
    weighted = np.zeros((*window.shape, pixels.values.shape[2]), np.float32)
    valid = np.zeros((*window.shape, 1), np.float32)
    if pixels.alpha is None:
        weighted[place], valid[place] = pixels.values, 1
        return Planes(weighted, valid, valid, like)
    alpha = np.zeros_like(valid)
    alpha[place] = pixels.alpha[..., None] / np.float32(255)
    weighted[place], valid[place] = (
        pixels.values * repeat_channels(alpha[place], pixels.values),
        alpha[place] > 0,
    )
    return Planes(weighted, valid if np.array_equal(alpha, valid) else alpha, valid, like)


def averaged(source: Source, window: Window, factors: tuple[int, int]) -> Planes:
    """Read a window, and keep the mean of each cell of `factors` columns and rows."""
    totals: list[NDArray[np.float64]] = []
    for piece, cells in _pieces(source, window, factors):
        planes = planes_of(source.read(piece), piece, piece)
        totals = totals or [np.zeros(_shape(window, factors, plane)) for plane in planes[:3]]
        columns, rows = _edges(piece, factors)
        for total, plane in zip(totals, planes[:3], strict=True):
            corners = np.atleast_3d(cv2.integral(plane, sdepth=cv2.CV_64F))[np.ix_(rows, columns)]
            total[cells] += np.diff(np.diff(corners, axis=0), axis=1)
    weighted, alpha, valid = (
        np.asarray(total / (factors[0] * factors[1]), np.float32) for total in totals
    )
    return Planes(weighted, valid if np.array_equal(alpha, valid) else alpha, valid, planes.like)


def thinned(source: Source, window: Window, factors: tuple[int, int]) -> Planes:
    """Read a window, and keep the middle pixel of each cell, so that no new value arises."""
    kept: list[Floats] = []
    for piece, cells in _pieces(source, window, factors):
        pixels, (columns, rows) = source.read(piece), _edges(piece, factors)
        middles = np.ix_((rows[:-1] + rows[1:]) // 2, (columns[:-1] + columns[1:]) // 2)
        alpha = None if pixels.alpha is None else pixels.alpha[middles]
        reduced = Window(0, 0, len(columns) - 1, len(rows) - 1)
        planes = planes_of(Pixels(pixels.values[middles], alpha), reduced, reduced)
        kept = kept or [
            np.zeros(_shape(window, factors, plane), np.float32) for plane in planes[:3]
        ]
        for whole, plane in zip(kept, planes[:3], strict=True):
            whole[cells] = plane
    return Planes(kept[0], kept[1], kept[2], planes.like)


def _shape(window: Window, factors: tuple[int, int], plane: Floats) -> tuple[int, int, int]:
    return window.shape[0] // factors[1], window.shape[1] // factors[0], plane.shape[2]


def _pieces(
    source: Source, window: Window, factors: tuple[int, int]
) -> Iterator[tuple[Window, tuple[slice, slice]]]:
    """Yield each piece to read, with the cells of the reduced window that it overlaps."""
    inside, (across, down) = window & source.pixels, factors
    width = source.pixels.right if source.striped else _PIECE_SIDE
    height = max(_PIECE_SIDE**2 // min(width, inside.shape[1]), 1)
    for top in range(inside.top // height * height, inside.bottom, height):
        for left in range(inside.left // width * width, inside.right, width):
            piece = inside & Window(left, top, left + width, top + height)
            rows, columns = piece.within(window)
            yield (
                piece,
                np.s_[
                    rows.start // down : -(-rows.stop // down),
                    columns.start // across : -(-columns.stop // across),
                ],
            )


def _edges(piece: Window, factors: tuple[int, int]) -> list[NDArray[np.int64]]:
    """Return the cells' boundaries among the piece's columns, and among its rows."""
    return [
        np.arange(start // factor * factor, stop + factor, factor).clip(start, stop) - start
        for start, stop, factor in zip(piece[:2], piece[2:], factors, strict=True)
    ]
