"""The `top` compositing rule: each pixel shows the top scene that has data there.

Colour and alpha are computed separately. Colour is a mean, weighted by the share of the pixel's
resampling kernel that each scene fills, so adjacent scenes are interpolated across their seam as
if they were one raster. Alpha comes from nearest-neighbour coverage, so a seam is not translucent
and the mosaic's outer edge stays sharp.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from geo_assets.core.keys import Recipe, Resampling
from geo_assets.raster.render.compositing.occlusion import Occlusion
from geo_assets.raster.render.mosaic import Mosaic
from geo_assets.raster.render.patch import PROBES, TINY, Patch, is_complete
from geo_assets.raster.render.pixels import (
    Bytes,
    Floats,
    Mask,
    Pixels,
    as_bytes,
    as_type_of,
    repeat_channels,
)
from geo_assets.raster.render.relief import is_elevation

_Part = tuple[slice, slice]

_NEGLIGIBLE = np.float32(1 / 4096)
"""A scene whose share of a pixel is no larger than this does not contribute to the pixel."""
_SAME_SCALE = 0.01
"""Two scenes have the same resolution if their pixel sizes differ by less than this fraction."""
_KEPT_PATCHES = 4
"""How many of the top patches stay in memory. Lower ones are read again when they are needed."""


@dataclass(frozen=True, slots=True)
class Top:
    """Draws higher scenes over lower ones. See `Compositor`."""

    recipe: Recipe
    pixel_size: float
    margin = 0
    reads_every_scene = False

    def combine(self, patches: Iterable[tuple[int, Patch]]) -> Mosaic | None:
        """Blend the patches from the top down, and stop once no lower scene can show."""
        resampling, elevation = self.recipe.resampling, is_elevation(self.recipe.style)
        blend: _Blend | None = None
        blended: list[tuple[int, Patch]] = []
        occlusion, hidden = Occlusion(resampling), dict[Patch, Mask]()
        for scene, patch in patches:
            if blend is None and (values := patch.opaque_values()) is not None:
                return Mosaic(Pixels(values), {scene: None})
            blend = blend or _Blend(patch.size)
            part, cropped = patch.cropped()
            transparency = [1 - cropped.coverage(shift) for shift in PROBES]
            colour, opacity, weight = cropped.sample()
            # The blend is at most bilinear, but the seams of elevation are interpolated again with
            # the layer's own kernel, which may reach further.
            support = cropped.support(resampling) if elevation else weight
            above, unfinished = blend.transparency[:, *part], blend.unfinished[part]
            if blended:
                visible = _visible(above, transparency)
                reached = unfinished & (np.abs(support) > TINY)
                doubtful = blend.mask_of(part, reached & ~visible)
                hidden[patch] = occlusion.hidden_pixels(patch, doubtful)
                if not (visible | (reached & ~hidden[patch][part])).any():
                    patch.free_memory()
                    continue
                weight = weight * ~hidden[patch][part]
            for plane, own in zip(above, transparency, strict=True):
                plane *= own
            blend.add(scene, colour, opacity, weight, part)
            blended.append((scene, patch))
            unfinished &= (
                ~is_complete(support) if elevation else blend.remaining[part] >= _NEGLIGIBLE
            )
            if not blend.unfinished.any() and not blend.transparency[0].any():
                break
            occlusion.add(patch)
            _free_if_deep(blended, patch)
        if blend is None:
            return None

        alpha = as_bytes(255 - 255 * _median(*blend.transparency))
        _fill_hairline_gaps(blended, blend, alpha)
        mixed = blend.values()
        # Shading reveals the slightest kink in the heights, so their seams must be exact.
        if elevation and blended[1:] and resampling != "nearest":
            _interpolate_seams(blended, hidden, "bilinear", mixed, blend.contributions)
            if resampling == "cubic":
                _interpolate_seams(blended, hidden, "cubic", mixed, blend.contributions)
        pixels = Pixels(as_type_of(blended[0][1].planes.like, mixed), alpha)
        return Mosaic(pixels, blend.contributions).masked(alpha > 0)


class _Blend:
    """A running weighted mean. Each pixel has a weight of 1 to share out, from the top down."""

    def __init__(self, size: int) -> None:
        self.remaining: Floats = np.ones((size, size), np.float32)
        """The weight that is still available to lower scenes."""
        self.total: Floats = np.zeros((size, size), np.float32)
        """The weight that scenes have taken so far."""
        self.transparency: Floats = np.ones((len(PROBES), size, size), np.float32)
        """The transparency of the scenes that have been blended so far, at each probe."""
        self.unfinished: Mask = np.ones((size, size), np.bool_)
        """The pixels to which a lower scene could still contribute."""
        self.contributions: dict[int, Mask] = {}
        self._sum: Floats = np.zeros((size, size, 1), np.float32)

    def add(
        self, scene: int, colour: Floats, alpha: Floats, weight: Floats, part: _Part = np.s_[:, :]
    ) -> None:
        """Blend in a scene that lies below all the scenes added so far."""
        share = alpha * np.minimum(weight, self.remaining[part])
        contributes = share > _NEGLIGIBLE
        if contributes.any():
            share *= contributes
            if self._sum.shape[2] < colour.shape[2]:  # This is the first scene in colour.
                self._sum = repeat_channels(self._sum, colour)
            self._sum[part] += colour * repeat_channels(share, colour)
            self.remaining[part] -= share
            self.total[part] += share
            earlier = self.contributions.get(scene, False)
            self.contributions[scene] = self.mask_of(part, contributes) | earlier

    def mask_of(self, part: _Part, inside: Mask) -> Mask:
        """Return a mask of the whole tile that is false outside a part."""
        mask = np.zeros_like(self.unfinished)
        mask[part] = inside
        return mask

    def values(self) -> Floats:
        """Return the weighted mean, which is 0 where no scene has contributed."""
        total = repeat_channels(np.maximum(self.total, _NEGLIGIBLE), self._sum)
        return np.asarray(self._sum / total, np.float32)


def _median(a: Floats, b: Floats, c: Floats) -> Floats:
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def _visible(above: Floats, own: Sequence[Floats]) -> Mask:
    """Return where a scene shows through the scenes above it, at two or more of the probes.

    The arguments hold, for each probe, the transparency of the scenes above and of the scene.
    """
    a, b, c = ((upper > 0) & (lower < 1) for upper, lower in zip(above, own, strict=True))
    return np.asarray((a & b) | (c & (a | b)))


def _free_if_deep(blended: Sequence[tuple[int, Patch]], patch: Patch) -> None:
    """Free a patch's arrays unless it is one of the top few, so that many scenes fit in memory."""
    if all(patch is not kept for _, kept in blended[:_KEPT_PATCHES]):
        patch.free_memory()


def _fill_hairline_gaps(blended: Sequence[tuple[int, Patch]], blend: _Blend, alpha: Bytes) -> None:
    """Find a colour for the visible pixels that have none. Updates `blend` and `alpha` in place.

    Nearest-neighbour sampling finds no colour if a pixel's centre falls in a hairline gap between
    two scenes. Such a pixel is sampled again beside its centre, and is made transparent if that
    finds no colour either.
    """
    gap = (alpha > 0) & (blend.total == 0)
    if gap.any():
        blend.remaining = gap.astype(np.float32)
        for scene, patch in blended:
            blend.add(scene, *patch.sample(PROBES[1]))
            _free_if_deep(blended, patch)
        alpha[blend.total == 0] = 0


def _interpolate_seams(
    blended: Sequence[tuple[int, Patch]],
    hidden: Mapping[Patch, Mask],
    kernel: Resampling,
    values: Floats,
    contributions: dict[int, Mask],
) -> None:
    """Interpolate across seams as if the elevation models were one raster.

    Adjacent scenes each fill a part of a kernel that spans their seam, so their sums are added.
    If the scenes overlap, the lower one may fill the whole kernel, and then it is used alone.
    Where a kernel ends up complete, `values` and `contributions` are updated in place.
    """
    pending = np.ones(values.shape[:2], np.bool_)
    scene_counts = np.zeros(pending.shape, np.int32)
    totals, weights = np.zeros_like(values), np.zeros(pending.shape, np.float32)
    interpolated, top_scales = ~pending, np.zeros_like(weights)
    reached = []
    for scene, patch in blended:
        total, weight = patch.convolved(kernel)
        if patch in hidden:
            total[hidden[patch]], weight[hidden[patch]] = 0, 0
        _free_if_deep(blended, patch)
        top_scales[scene_counts == 0] = patch.scale
        # A background must not replace the scenes above it. A scene counts as a background if it
        # has another resolution, or if it lies under a seam that the cubic kernel already spans.
        same_resolution = np.abs(top_scales / patch.scale - 1) < _SAME_SCALE
        is_neighbour = same_resolution & ((scene_counts < 2) | (kernel != "cubic"))
        alone = pending & is_complete(weight) & is_neighbour
        totals[alone], weights[alone] = 0, 0
        totals += total
        weights += weight
        reached.append((scene, pending & (np.abs(weight) > TINY)))
        scene_counts += reached[-1][1]
        complete = pending & is_complete(weights)
        values[complete] = totals[complete] / weights[complete, None]
        interpolated |= complete
        pending &= ~complete & ~is_complete(weight)
    for scene, mask in reached:
        contributions[scene] = (mask & interpolated) | contributions.get(scene, False)
