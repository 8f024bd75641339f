"""Compositing the scenes that meet in a tile.

Colour and alpha are worked out apart. Colour is a mean weighted by how much of each pixel's
kernel each scene supplies, so abutting scenes interpolate across their join as if they were one.
Alpha comes from hard coverage, so a join is not translucent and an outer edge is not feathered.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from geo_assets.keys import Resampling
from geo_assets.render.patch import Patch
from geo_assets.render.pixels import Bytes, Floats, Mask, Pixels
from geo_assets.render.warp import Shift

# Two scenes' warps may disagree by a fraction of a pixel, leaving a hairline gap or overlap at
# their join. That catches at most one of these three samples, so their median is free of it.
_PROBES: tuple[Shift, ...] = ((0, 0), (0.17, 0.11), (-0.17, -0.11))
_NEGLIGIBLE = np.float32(1 / 4096)


@dataclass(frozen=True, slots=True)
class Mosaic:
    pixels: Pixels
    gave: Mapping[int, Mask | None]
    """For each scene that gave any pixel, which ones; None for all."""


def composite(patches: Iterable[tuple[int, Patch]], resampling: Resampling) -> Mosaic | None:
    """The tile from numbered scenes, top first, or None if it is empty."""
    blend: _Blend | None = None
    clear: list[Floats] = []
    seen = []
    for scene, patch in patches:
        if blend is None and (values := patch.solid(resampling)) is not None:
            return Mosaic(Pixels(values), {scene: None})
        seen.append((scene, patch))
        through = [1 - patch.coverage(shift) for shift in _PROBES]
        clear = [a * b for a, b in zip(clear, through, strict=True)] if clear else through
        blend = blend or _Blend(through[0].shape)
        blend.add(scene, *patch.sample(resampling, (0, 0)))
        if blend.remaining.max() < _NEGLIGIBLE and not clear[0].any():
            break
    if blend is None:
        return None

    a, b, c = clear
    median = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    alpha: Bytes = np.rint(255 - 255 * median).astype(np.uint8)
    gap = (alpha > 0) & (blend.total == 0)
    if gap.any():  # Nearest sampling finds no colour in a hairline gap; look beside it.
        blend.remaining = gap.astype(np.float32)
        for scene, patch in seen:
            blend.add(scene, *patch.sample(resampling, _PROBES[1]))
        alpha[blend.total == 0] = 0
    if not alpha.any():
        return None
    visible = alpha > 0
    gave = {scene: mask & visible for scene, mask in blend.gave.items()}
    return Mosaic(
        Pixels.of(blend.values(visible), alpha),
        {scene: mask for scene, mask in gave.items() if mask.any()},
    )


class _Blend:
    """Each pixel has a weight of 1 to give out, to the scenes from the top down."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.remaining: Floats = np.ones(shape, np.float32)
        self.total: Floats = np.zeros(shape, np.float32)
        self.gave: dict[int, Mask] = {}
        self._sum: Floats = np.zeros((*shape, 1), np.float32)

    def add(self, scene: int, colour: Floats, alpha: Floats, weight: Floats) -> None:
        share = alpha * np.minimum(weight, self.remaining)
        given = share > _NEGLIGIBLE
        if given.any():
            share *= given
            self._sum = self._sum + colour * share[..., None]
            self.remaining -= share
            self.total += share
            self.gave[scene] = given | self.gave.get(scene, False)

    def values(self, visible: Mask) -> Bytes:
        scale = visible / np.maximum(self.total, _NEGLIGIBLE)
        values: Bytes = np.rint(self._sum * scale[..., None]).clip(0, 255).astype(np.uint8)
        return values
