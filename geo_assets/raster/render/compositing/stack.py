"""Resample every scene over a tile, for the rules that compare a pixel's values across scenes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from geo_assets.raster.render.mosaic import Mosaic
from geo_assets.raster.render.patch import PROBES, Patch
from geo_assets.raster.render.pixels import Bytes, Floats, Image, Mask, Pixels, as_type_of


class Observation(NamedTuple):
    """One scene's values on the tile's pixels."""

    scene: int
    values: Floats
    """The values, which mean nothing where they are not valid."""
    valid: Mask


class Stack:
    """Yields the observations of a tile one at a time, and makes the mosaic of a rule's result."""

    def __init__(self, patches: Iterable[tuple[int, Patch]]) -> None:
        self._patches = list(patches)
        self._alpha: Bytes = np.zeros((1, 1), np.uint8)
        self._like: Image = np.empty(0, np.float32)
        self.valid: dict[int, Mask] = {}
        """For each scene that has been observed, the pixels at which it has data."""

    def __len__(self) -> int:
        """Return the most observations that any pixel can have."""
        return len(self._patches)

    def __iter__(self) -> Iterator[Observation]:
        """Yield the observations that have any valid pixel, top scene first. It can be repeated."""
        self._alpha, self.valid = np.zeros((1, 1), np.uint8), {}
        for scene, patch in self._patches:
            if observation := self._observe(scene, patch, (0, 0), np.array(True)):
                yield observation
        edges = [(scene, patch) for scene, patch in self._patches if patch.crosses_edge]
        if edges[1:] and not self._alpha.all():
            yield from self._fill_hairline_gaps(edges)

    def mosaic(self, values: Floats, contributions: dict[int, Mask]) -> Mosaic | None:
        """Return the mosaic of a rule's values, which may be anything where no scene has data."""
        if not (visible := self._alpha > 0).any():
            return None
        if not visible.all():
            values[~visible] = 0
        shown = {scene: mask for scene, mask in contributions.items() if mask.any()}
        return Mosaic(Pixels.of(as_type_of(self._like, values), self._alpha), shown)

    def _observe(
        self, scene: int, patch: Patch, shift: tuple[float, float], wanted: Mask
    ) -> Observation | None:
        alpha = patch.alpha(shift) * wanted
        if scene in self.valid:  # A scene that meets itself at the antimeridian counts once.
            alpha *= ~self.valid[scene]
        observation = None
        if (valid := alpha > 0).any():
            observation = Observation(scene, patch.values(shift), valid)
            self._alpha, self._like = np.maximum(self._alpha, alpha), patch.like
            self.valid[scene] = valid | self.valid.get(scene, False)
        patch.free_memory()
        return observation

    def _fill_hairline_gaps(self, edges: list[tuple[int, Patch]]) -> Iterator[Observation]:
        """Sample beside the pixels whose centres fall between the warps of two adjacent scenes."""
        sides = [np.array(False), np.array(False)]
        for _, patch in edges:
            beside = (patch.alpha(shift) > 0 for shift in PROBES[1:])
            sides = [side | covered for side, covered in zip(sides, beside, strict=True)]
            patch.free_memory()
        gap = (self._alpha == 0) & sides[0] & sides[1]
        for scene, patch in edges if gap.any() else ():
            if observation := self._observe(scene, patch, PROBES[1], gap):
                yield observation
