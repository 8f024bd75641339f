"""Find the collar in a reduced map of a scene.

A collar is a black or white area that reaches the scene's edge. Dark or bright ground is told from
it in these ways: it does not reach the edge, it touches the edge only briefly, it is not as purely
black or white as the collar, or it joins the collar only through a thread of pixels.
"""

from collections.abc import Mapping

import cv2
import numpy as np

from geo_assets.core.collars import CollarColour
from geo_assets.raster.formats.values import Array, Raw
from geo_assets.raster.render.pixels import Bytes

_THREAD = 5
"""The collar does not spread through a gap that is narrower than this many pixels."""
_PURE, _NEAR = 0, 1
"""The levels of a pixel that has the colour almost exactly, and of one within the tolerance."""
PURE_TOLERANCE = 2
_LONG_CONTACT, _CORNER_CONTACT, _BLACK_CONTACT = 1 / 2, 1 / 8, 1 / 32
"""For how much of the scene's shorter side a collar touches the edge: any collar, one that holds a
corner, and one of pure black, which real ground seldom is.
"""
_NOISE_LEVELS = 64
"""JPEG's ringing lifts a collar's pixels by up to this many of 255 levels."""
_NOISE_REACH = 8
"""The ringing stays within one block of this many pixels."""
_BLEED = 2
"""The collar's colour bleeds into this many pixels of the picture, by resampling or compression."""


def differences(raw: Raw, colour: CollarColour, white: int) -> Array:
    """Return how far each pixel is from black or from white, in its band that is furthest."""
    values = raw.values
    if raw.palette:
        table = np.zeros((max(*raw.palette, values.max()) + 1, 3), np.uint8)
        table[list(raw.palette)] = [entry[:3] for entry in raw.palette.values()]
        values, white = table[values[..., 0]], 255
    channels = [values[..., index] for index in range(values.shape[2])]
    furthest = channels[0].copy()
    for channel in channels[1:]:
        (np.maximum if colour == "black" else np.minimum)(furthest, channel, out=furthest)
    found = np.maximum(furthest, 0) if colour == "black" else white - furthest.clip(0, white)
    return np.asarray(found)


def as_levels(difference: Array, tolerance: int) -> Bytes:
    """Convert differences to `_PURE`, `_NEAR`, or a higher level beyond the tolerance."""
    impure = (difference > min(PURE_TOLERANCE, tolerance)).view(np.uint8)
    if difference.dtype == np.uint8:
        beyond = cv2.subtract(difference, np.array([tolerance], np.float64))
    else:
        beyond = (difference.astype(np.int64) - tolerance).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.add(beyond, impure))


def find_collar(levels: Mapping[CollarColour, Bytes], cell: int, *, is_lossy: bool) -> Bytes | None:
    """Return a map that is 1 in the collar and its fringe, or None if there is no collar.

    Args:
        levels: For each colour, a map from `as_levels`.
        cell: How many of the scene's pixels lie along the side of one of the maps' cells.
        is_lossy: Whether the scene's compression leaves noise along sharp edges.
    """
    shape = next(iter(levels.values())).shape
    outer, found = np.zeros(shape, np.uint8), dict[CollarColour, Bytes]()
    near = {colour: _without_threads(_candidates(plane), cell) for colour, plane in levels.items()}
    for colour, plane in levels.items():
        if (collar := _reaching_the_edge(near[colour], plane, colour)) is not None:
            found[colour] = _with_fringe(collar, plane, cell, is_lossy)
            outer |= found[colour]
    if not found:
        return None
    # A frame of one colour may lie inside a margin of the other.
    for colour in levels.keys() - found.keys():
        if (frame := _lining(near[colour], outer)) is not None:
            outer |= _with_fringe(frame, levels[colour], cell, is_lossy)
    return outer


def _square(radius: int) -> Bytes:
    return np.ones((2 * radius + 1,) * 2, np.uint8)


def _candidates(levels: Bytes) -> Array:
    """Return the pixels that may be collar. If it is pure, ground that is merely dark is not."""
    edge, near = _edge(levels), levels <= _NEAR
    if np.count_nonzero(edge == _PURE) < 0.98 * np.count_nonzero(edge <= _NEAR):
        return near
    return near & (
        cv2.morphologyEx((levels == _PURE).view(np.uint8), cv2.MORPH_CLOSE, _square(1)) > 0
    )


def _without_threads(near: Array, cell: int) -> Bytes:
    """Remove the thin parts, except those along the edge, where a frame may be one pixel wide."""
    if not (radius := _THREAD // 2 // cell):
        return near.view(np.uint8)
    padded = np.pad(near.view(np.uint8), 2 * radius, mode="edge")
    opened = cv2.morphologyEx(padded, cv2.MORPH_OPEN, _square(radius))
    return np.ascontiguousarray(
        opened[2 * radius : -2 * radius, 2 * radius : -2 * radius], np.uint8
    )


def _reaching_the_edge(near: Bytes, levels: Bytes, colour: CollarColour) -> Bytes | None:
    """Return the areas that touch the edge for long enough."""
    if not _edge(near).any():
        return None
    count, labels = cv2.connectedComponents(near, connectivity=4)
    touching = np.bincount(_edge(labels), minlength=count)
    is_pure = 2 * np.bincount(_edge(labels), _edge(levels) == _PURE, count) > touching
    needed = np.where(is_pure & (colour == "black"), _BLACK_CONTACT, _LONG_CONTACT)
    corners = labels[[0, 0, -1, -1], [0, -1, 0, -1]].astype(np.intp)
    needed[corners] = np.where(is_pure[corners], 0, _CORNER_CONTACT)
    return _chosen(touching >= needed * min(near.shape), labels)


def _lining(near: Bytes, outer: Bytes) -> Bytes | None:
    """Return the areas that run along the outer collar for half of the scene's side."""
    if not (rim := (cv2.dilate(outer, _square(1)) > outer) & (near > 0)).any():
        return None
    count, labels = cv2.connectedComponents(near, connectivity=4)
    return _chosen(np.bincount(labels[rim], minlength=count) >= min(near.shape) / 2, labels)


def _chosen(is_chosen: Array, labels: Array) -> Bytes | None:
    is_chosen[0] = False
    # Few areas are chosen, and comparing with each is five times as fast as a lookup table.
    chosen = np.flatnonzero(is_chosen).astype(labels.dtype)
    return np.isin(labels, chosen, kind="sort").view(np.uint8) if len(chosen) else None


def may_be_collar(levels: Bytes) -> bool:
    """Return whether any pixel is within the tolerance."""
    return bool(levels.min() <= _NEAR)


def _edge(plane: Array) -> Array:
    return np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])


def _with_fringe(collar: Bytes, levels: Bytes, cell: int, is_lossy: bool) -> Bytes:
    """Add the pixels that the collar has tainted. A clean collar is left exactly as it is."""
    # The sharp tips of the collar, which were removed with the threads, come back first.
    collar = _spread(collar, (levels == _PURE).view(np.uint8), _THREAD // cell)
    if is_lossy or _has_fringe(collar, levels):
        collar = _spread(collar, (levels < _NOISE_LEVELS).view(np.uint8), _NOISE_REACH // cell)
        return np.asarray(cv2.dilate(collar, _square(-(-_BLEED // cell))), np.uint8)
    # A cell of several pixels beside the collar may hold a part of it.
    return collar if cell == 1 else np.asarray(cv2.dilate(collar, _square(1)), np.uint8)


def _spread(area: Bytes, allowed: Bytes, steps: int) -> Bytes:
    """Grow an area into the allowed cells that are connected to it, by so many steps."""
    allowed = allowed | area
    for _ in range(steps):
        area = np.asarray(cv2.dilate(area, _square(1)), np.uint8) & allowed
    return area


def _has_fringe(collar: Bytes, levels: Bytes) -> bool:
    """Return whether the picture is closer to the collar's colour beside it than further in."""
    first, deeper = (
        cv2.mean(levels, cv2.dilate(collar, _square(ring)) - cv2.dilate(collar, _square(ring - 1)))
        for ring in (1, 4)
    )
    return bool(first[0] < 0.9 * deeper[0])
