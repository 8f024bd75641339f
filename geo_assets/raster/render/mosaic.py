"""Compositing the scenes that meet in a tile.

Colour and alpha are worked out apart. Colour is a mean weighted by how much of each pixel's
kernel each scene supplies, so abutting scenes interpolate across their join as if they were one.
Alpha comes from hard coverage, so a join is not translucent and an outer edge is not feathered.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from geo_assets.core.keys import Resampling
from geo_assets.raster.render.exposure import Cover
from geo_assets.raster.render.patch import TINY, Patch, is_whole
from geo_assets.raster.render.pixels import Bytes, Floats, Mask, Pixels, as_type_of, spread
from geo_assets.raster.render.warp import Shift

# Two scenes' warps may disagree by a fraction of a pixel, leaving a hairline gap or overlap at
# their join. That catches at most one of these three samples, so their median is free of it.
_PROBES: tuple[Shift, ...] = ((0, 0), (0.17, 0.11), (-0.17, -0.11))
_NEGLIGIBLE = np.float32(1 / 4096)
_SAME_SCALE = 0.01
_KEPT_PATCHES = 4
"""Those below are read again if they are needed again, so that a deep stack fits in memory."""


@dataclass(frozen=True, slots=True)
class Mosaic:
    pixels: Pixels
    gave: Mapping[int, Mask | None]
    """For each scene that gave any pixel, which ones; None for all."""

    def within(self, kept: Mask) -> "Mosaic | None":
        """With nothing outside the mask, or None if that leaves nothing."""
        opacity = 255 if self.pixels.alpha is None else self.pixels.alpha
        alpha = (kept * opacity).astype(np.uint8)
        if not (visible := alpha > 0).any():
            return None
        gave = {scene: visible if m is None else m & visible for scene, m in self.gave.items()}
        values = self.pixels.values
        return Mosaic(
            Pixels.of(
                values if visible.all() else values * spread(visible.view(np.uint8), values), alpha
            ),
            {scene: mask for scene, mask in gave.items() if mask.any()},
        )


def composite(
    patches: Iterable[tuple[int, Patch]], resampling: Resampling, *, surface: bool = False
) -> Mosaic | None:
    """The tile from numbered scenes, top first, or None if it is empty.

    A surface's joins take more care, since shading shows the least kink in them.
    """
    blend: _Blend | None = None
    clear: list[Floats] = []
    seen: list[tuple[int, Patch]] = []
    cover, hidden = Cover(resampling), dict[Patch, Mask]()
    lacking = np.array(True)  # The pixels to which a lower scene could still add something.
    for scene, patch in patches:
        if blend is None and (values := patch.solid()) is not None:
            return Mosaic(Pixels(values), {scene: None})
        through = [1 - patch.coverage(shift) for shift in _PROBES]
        blend = blend or _Blend(through[0].shape)
        colour, opacity, weight = patch.sample((0, 0))
        # A surface is joined with its whole kernel, which reaches further than the blend does.
        support = patch.support(resampling) if surface else weight
        if clear:
            shows, reached = _shows(clear, through), lacking & (np.abs(support) > TINY)
            hidden[patch] = cover.hides(patch, reached & ~shows)
            if not (shows | (reached & ~hidden[patch])).any():
                patch.forget()
                continue
            weight = weight * ~hidden[patch]
        clear = [a * b for a, b in zip(clear, through, strict=True)] if clear else through
        blend.add(scene, colour, opacity, weight)
        seen.append((scene, patch))
        lacking = lacking & ~is_whole(support) if surface else blend.remaining >= _NEGLIGIBLE
        if not lacking.any() and not clear[0].any():
            break
        cover.add(patch)
        _spare_memory(seen, patch)
    if blend is None:
        return None

    a, b, c = clear
    median = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    alpha: Bytes = np.rint(255 - 255 * median).astype(np.uint8)
    gap = (alpha > 0) & (blend.total == 0)
    if gap.any():  # Nearest sampling finds no colour in a hairline gap; look beside it.
        blend.remaining = gap.astype(np.float32)
        for scene, patch in seen:
            blend.add(scene, *patch.sample(_PROBES[1]))
            _spare_memory(seen, patch)
        alpha[blend.total == 0] = 0
    mixed = blend.values()
    if surface and seen[1:] and resampling != "nearest":
        _join_exactly(seen, hidden, "bilinear", mixed, blend.gave)
        if resampling == "cubic":
            _join_exactly(seen, hidden, "cubic", mixed, blend.gave)
    pixels = Pixels(as_type_of(seen[0][1].planes.like, mixed), alpha)
    return Mosaic(pixels, blend.gave).within(alpha > 0)


def _shows(clear: Sequence[Floats], through: Sequence[Floats]) -> Mask:
    """Return where a scene has pixels that those over it leave clear, at most of the probes."""
    a, b, c = ((above > 0) & (own < 1) for above, own in zip(clear, through, strict=True))
    return np.asarray((a & b) | (c & (a | b)))


def _spare_memory(seen: Sequence[tuple[int, Patch]], patch: Patch) -> None:
    if all(patch is not kept for _, kept in seen[:_KEPT_PATCHES]):
        patch.forget()


def _join_exactly(
    seen: Sequence[tuple[int, Patch]],
    hidden: Mapping[Patch, Mask],
    kernel: Resampling,
    values: Floats,
    gave: dict[int, Mask],
) -> None:
    """Where a kernel can be made whole, put what one large scene would have given.

    Cells that abut each hold a part of it. Of two that share their edge, the lower holds it all.
    """
    open_, partial = np.ones(values.shape[:2], np.bool_), np.zeros(values.shape[:2], np.int32)
    totals, weights, reached = np.zeros_like(values), np.zeros(open_.shape, np.float32), []
    mended, scales = ~open_, np.zeros_like(weights)
    for scene, patch in seen:
        total, weight = patch.convolved(kernel)
        if patch in hidden:
            total[hidden[patch]], weight[hidden[patch]] = 0, 0
        _spare_memory(seen, patch)
        scales[partial == 0] = patch.scale
        # What has other pixels, or lies under a join that a wide kernel spans, is a background.
        same_pixels = np.abs(scales / patch.scale - 1) < _SAME_SCALE
        neighbour = same_pixels & ((partial < 2) | (kernel != "cubic"))
        alone = open_ & is_whole(weight) & neighbour
        totals[alone], weights[alone] = 0, 0
        totals += total
        weights += weight
        reached.append((scene, open_ & (np.abs(weight) > TINY)))
        partial += reached[-1][1]
        whole = open_ & is_whole(weights)
        values[whole] = totals[whole] / weights[whole, None]
        mended |= whole
        open_ &= ~whole & ~is_whole(weight)
    for scene, mask in reached:
        gave[scene] = (mask & mended) | gave.get(scene, False)


class _Blend:
    """Each pixel has a weight of 1 to give out, to the scenes from the top down."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.remaining: Floats = np.ones(shape, np.float32)
        self.total: Floats = np.zeros(shape, np.float32)
        self.gave: dict[int, Mask] = {}
        self._sum: Floats = np.zeros((1, 1, 1), np.float32)

    def add(self, scene: int, colour: Floats, alpha: Floats, weight: Floats) -> None:
        share = alpha * np.minimum(weight, self.remaining)
        given = share > _NEGLIGIBLE
        if given.any():
            share *= given
            self._sum = self._sum + colour * spread(share, colour)
            self.remaining -= share
            self.total += share
            self.gave[scene] = given | self.gave.get(scene, False)

    def values(self) -> Floats:
        total = spread(np.maximum(self.total, _NEGLIGIBLE), self._sum)
        return np.asarray(self._sum / total, np.float32)
