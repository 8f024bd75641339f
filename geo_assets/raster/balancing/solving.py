"""Solve for all the scenes' gains, and then for their offsets, by weighted least squares.

Gains are solved as logarithms, so that making every scene grey is no way to make them agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from geo_assets.raster.balancing.comparison import Comparison
from geo_assets.raster.render.pixels import Mask

Numbers = NDArray[np.float64]

_MOST_GAIN = np.log(4)
_PULLS = (1e-8, 1e-4, 1e-3, 1e-2, 1e-1)
"""How strongly each scene is held at its own level. The weakest that prevents drift is used."""
_ROUNDS = 3


def solve_balance(
    comparisons: Sequence[Comparison], is_free: Mask, offsets_only: bool
) -> tuple[Numbers, Numbers]:
    """Return the gains and the offsets, of the shape (scene, band).

    A group of scenes that has no fixed one keeps its mean brightness and contrast.
    """
    sides, weights = (
        np.array(column)
        for column in zip(*((c.scenes, c.weight) for c in comparisons), strict=True)
    )
    network = _Network(sides, weights, is_free)
    means = np.array([pair.means for pair in comparisons])
    spreads = np.log([pair.spreads for pair in comparisons])
    gains, offsets = (
        np.ones((len(is_free), means.shape[2])),
        np.zeros((len(is_free), means.shape[2])),
    )
    for band in range(means.shape[2]):
        if not offsets_only:
            middle = spreads[..., band].mean(axis=1, keepdims=True)
            limited = middle + (spreads[..., band] - middle).clip(-_MOST_GAIN / 2, _MOST_GAIN / 2)
            gains[:, band] = np.exp(network.level(limited))
        # A gain is applied about the scene's mean, so that it alone changes no brightness.
        centred = network.mean_of_each(means[..., band]) * (1 - gains[:, band])
        offsets[:, band] = centred + network.level(
            means[..., band] * gains[sides, band] + centred[sides]
        )
    return gains, offsets


@dataclass(frozen=True, slots=True)
class _Network:
    """The pairs of scenes that were compared."""

    sides: NDArray[np.int64]
    """The two scenes of each pair."""
    weights: Numbers
    is_free: Mask

    def mean_of_each(self, levels: Numbers) -> Numbers:
        """Average a number that is given for both sides of each pair, by scene."""
        scenes, count = self.sides.ravel(), len(self.is_free)
        pairs = np.maximum(np.bincount(scenes, minlength=count), 1)
        return np.bincount(scenes, levels.ravel(), count) / pairs

    def level(self, levels: Numbers) -> Numbers:
        """Return what to add to each scene, so that the two levels of each pair become equal."""
        steps, used = levels[:, 1] - levels[:, 0], np.unique(self.sides)
        own = self.mean_of_each(levels)
        # If every scene is darker on one side, matching the edges would tilt the whole mosaic.
        widest = 1.25 * own[used].std() + np.sqrt((steps**2).mean())
        for pull in _PULLS:
            shifts = self._robust(steps, pull)
            if (own + shifts)[used].std() <= widest:
                break
        return shifts

    def _robust(self, steps: Numbers, pull: float) -> Numbers:
        """Solve repeatedly, each time with less weight on the pairs that contradict the rest."""
        weights, (first, second) = self.weights, self.sides.T
        for _ in range(_ROUNDS):
            shifts = self._least_squares(steps, weights, pull)
            misfits = abs(shifts[first] - shifts[second] - steps)
            usual = 2 * np.median(misfits) + abs(steps).mean() / 20 + 1e-30
            weights = self.weights / np.maximum(misfits / usual, 1) ** 2
        return shifts

    def _least_squares(self, steps: Numbers, weights: Numbers, pull: float) -> Numbers:
        """Solve the normal equations by conjugate gradients, which need no matrix."""
        first, second = np.ascontiguousarray(self.sides.T)
        count = len(self.is_free)

        def by_scene(flows: Numbers) -> Numbers:
            net = np.bincount(first, flows, count) - np.bincount(second, flows, count)
            return np.asarray(net * self.is_free)

        shifts, residual = np.zeros(count), by_scene(weights * steps)
        direction, size = residual, (residual * residual).sum()
        enough = size * 1e-14
        for _ in range(2 * count + 100):
            if size <= enough:
                break
            effect = by_scene(weights * (direction[first] - direction[second])) + pull * direction
            step = size / (direction * effect).sum()
            shifts, residual = shifts + step * direction, residual - step * effect
            size, previous = (residual * residual).sum(), size
            direction = residual + size / previous * direction
        return shifts
