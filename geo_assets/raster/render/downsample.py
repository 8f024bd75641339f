"""Make a tile from its four children."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from geo_assets.core.styles import AnyStyle, Classes
from geo_assets.raster.render.pixels import (
    Image,
    Pixels,
    as_type_of,
    filled,
    is_one_colour,
    repeat_channels,
)


def downsample(children: Sequence[Pixels | None], style: AnyStyle) -> Pixels | None:
    """Combine four children, in the order of `Tile.children`. None stands for an empty tile."""
    plain = [child.values for child in children if child and child.alpha is None]
    if (
        len(plain) == 4
        and len({values[0, 0].tobytes() for values in plain}) == 1
        and all(map(is_one_colour, plain))
    ):
        return Pixels(filled(plain[0], len(plain[0])))
    reduce = reducer_for(style)
    halves = {index: reduce(child) for index, child in enumerate(children) if child}
    if not halves:
        return None
    first = next(iter(halves.values())).values
    half, channels = len(first), max(quarter.values.shape[2] for quarter in halves.values())
    values = np.zeros((2 * half, 2 * half, channels), first.dtype)
    alpha = np.zeros((2 * half, 2 * half), np.uint8)
    for index, quarter in halves.items():
        row, column = (half * offset for offset in divmod(index, 2))
        place = np.s_[row : row + half, column : column + half]
        values[place] = quarter.values  # A grey child of a colour tile fills all three channels.
        alpha[place] = 255 if quarter.alpha is None else quarter.alpha
    return Pixels.of(values, alpha)


def reducer_for(style: AnyStyle) -> Callable[[Pixels], Pixels]:
    """Return the function that reduces an image of this style to half its size."""
    return _commonest if isinstance(style, Classes) else halve


def halve(pixels: Pixels) -> Pixels:
    """Reduce an image to half its size by averaging."""
    if pixels.alpha is None:
        return Pixels(_means(pixels.values))
    # The mean is weighted by alpha, so that transparent pixels contribute no colour.
    weight = pixels.alpha.astype(np.float32)[..., None]
    alpha = _means(weight)
    values = _means(pixels.values * repeat_channels(weight, pixels.values))
    values /= repeat_channels(np.maximum(alpha, np.float32(0.25)), values)
    # Alpha stays at least 1, so that a tile with a valid pixel never has an empty parent.
    rounded = np.maximum(np.floor(alpha + 0.5), alpha > 0)
    return Pixels(as_type_of(pixels.values, values), rounded[..., 0].astype(np.uint8))


def _means(image: Image) -> Image:
    """Return the mean of each square of 2 × 2 pixels."""
    if image.shape[2] > 4:  # OpenCV takes at most four channels.
        return np.dstack([_means(image[..., :4]), _means(image[..., 4:])])
    return np.atleast_3d(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def _commonest(pixels: Pixels) -> Pixels:
    """Keep the most common valid RGBA colour of each 2 × 2 pixels. The first one wins a tie."""
    colours = np.ascontiguousarray(pixels.values).view(np.uint32)[..., 0]  # Invalid pixels are 0.
    four = np.array([colours[row::2, column::2] for row, column in np.ndindex(2, 2)])
    votes = (four[:, None] == four).sum(axis=1, dtype=np.uint8) * (four != 0)
    chosen = np.take_along_axis(four, votes.argmax(axis=0)[None], axis=0)[0]
    return Pixels(chosen[..., None].view(np.uint8), (chosen != 0) * np.uint8(255))
