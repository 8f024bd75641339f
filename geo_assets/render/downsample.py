"""A tile from its four children."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from geo_assets.render.pixels import Pixels


def downsample(children: Sequence[Pixels | None]) -> Pixels | None:
    """Children in the order of `Tile.children`; None stands for an empty tile."""
    halves = {index: halve(child) for index, child in enumerate(children) if child}
    if not halves:
        return None
    half, _, channels = max(quarter.values.shape for quarter in halves.values())
    values = np.zeros((2 * half, 2 * half, channels), np.uint8)
    alpha = np.zeros((2 * half, 2 * half), np.uint8)
    for index, quarter in halves.items():
        row, column = (half * offset for offset in divmod(index, 2))
        place = np.s_[row : row + half, column : column + half]
        values[place] = quarter.values
        alpha[place] = 255 if quarter.alpha is None else quarter.alpha
    return Pixels.of(values, alpha)


def halve(pixels: Pixels) -> Pixels:
    if pixels.alpha is None:
        return Pixels(_means(pixels.values))
    # Weighted by alpha, so that what is transparent lends no colour.
    weight = pixels.alpha.astype(np.float32)[..., None]
    alpha = _means(weight)
    values = _means(pixels.values * weight) / np.maximum(alpha, 0.25)
    # At least 1: a tile with any valid pixel has a parent that is not empty.
    rounded = np.maximum(np.floor(alpha + 0.5), alpha > 0)
    return Pixels(np.rint(values).astype(np.uint8), rounded[..., 0].astype(np.uint8))


def _means(image: NDArray[Any]) -> NDArray[Any]:
    """Of each 2 × 2 pixels."""
    return np.atleast_3d(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
