"""Compare two scenes' values at the same places, leaving out what changed on the ground."""

from typing import NamedTuple

import numpy as np

from geo_assets.raster.formats.values import Array

_FEWEST_POINTS, _SHARES = 32, 16
_TRIED_GAINS = np.geomspace(0.4, 2.5, 9)[:, None, None]
_CUTS = (1.5, 2.5, 4.5)
"""In each round, a point is left out if it disagrees this many times as much as the median one."""
_SIGNIFICANT = 3.0
"""A difference of fewer standard errors than this is taken for none."""
_SLIGHT_GAIN = 0.05
"""Up to this, a difference in contrast is taken for none if the pictures differ by more."""


class Comparison(NamedTuple):
    """The statistics of two scenes where they meet. Arrays have the shape (scene, band)."""

    scenes: tuple[int, int]
    means: Array
    spreads: Array
    weight: float
    """How far the statistics can be trusted, which is most if the two show the same picture."""
    profiles: Array
    """The means of equal shares of the sorted values, of the shape (scene, share, band)."""
    points: int
    is_bytes: bool


def compare(
    scenes: tuple[int, int], first: Array, second: Array, channels: int
) -> Comparison | None:
    """Compare two arrays of the shape (point, band). Return None if there are too few points."""
    if len(first) < _FEWEST_POINTS:
        return None
    is_bytes, sides = first.dtype == np.uint8, (first, second)
    if first.shape != second.shape:  # A grey scene is compared with a colour one by brightness.
        sides = first.mean(axis=1, keepdims=True), second.mean(axis=1, keepdims=True)
    values = np.broadcast_to(
        np.array(sides, np.float64).transpose(0, 2, 1), (2, channels, len(first))
    )
    values = np.ascontiguousarray(values)
    if is_bytes:  # A value at either end of the range may have been clipped.
        unclipped = ((values > 0) & (values < 255)).all(axis=(0, 1))
        values = values[..., unclipped] if unclipped.sum() >= _FEWEST_POINTS else values
    noise = 0.5 if is_bytes else 1e-3 * abs(values).mean() + 1e-30
    kept = _unchanged(values, noise)
    profiles = _share_means(np.sort(kept), _SHARES)
    means, spreads = kept.mean(axis=2), np.hypot(kept.std(axis=2), noise)
    scores = (kept - means[..., None]) / spreads[..., None]
    differences, count = scores[0] - scores[1], kept.shape[2]
    # Sheets that already agree must not be pulled apart by the chance of sampling. The error is
    # measured between runs of points, because neighbouring points along an edge are alike.
    runs = _share_means(differences, _SHARES)
    error = _SIGNIFICANT * runs.std(axis=1) / np.sqrt(runs.shape[1])
    slight = np.maximum(error, differences.std(axis=1).clip(max=_SLIGHT_GAIN))
    if (abs(np.log(spreads[0] / spreads[1])) <= slight).all():
        spreads[:] = spreads.mean(axis=0)
        if (abs(means[0] - means[1]) <= error * spreads[0]).all():
            means[:] = means.mean(axis=0)
    unlike = 3 * differences.var(axis=1).mean()
    # If the pictures are unlike, a separate gain for each band would tint the highlights by chance.
    ratios = np.log(spreads[0] / spreads[1])
    spreads[1] *= np.exp((ratios - ratios.mean()) * unlike**2 / (1 + unlike**2))
    weight = count / 2000 / (0.1 + unlike)
    return Comparison(
        scenes, means, spreads, weight, profiles.transpose(0, 2, 1), len(first), is_bytes
    )


def _share_means(values: Array, shares: int) -> Array:
    """Divide the last axis into equal shares, and return the mean of each."""
    starts = np.linspace(0, values.shape[-1], shares + 1).astype(int)
    return np.asarray(np.add.reduceat(values, starts[:-1], axis=-1) / np.diff(starts))


def _unchanged(values: Array, noise: float) -> Array:
    """Return the points at which one scene is about a gain and an offset away from the other."""
    first, second = values

    def distances(gain: Array, offset: Array) -> Array:
        return np.asarray((abs(first - gain * second - offset) / np.sqrt(gain)).max(axis=0))

    # The search starts from the gain that fits the closer half of the points best, because a cloud
    # would pull a fit to all of them its way.
    few = values[..., :: max(values.shape[2] // 256, 1)]
    residuals = np.sort(few[0] - _TRIED_GAINS * few[1])
    half = residuals.shape[2] // 2
    widths = (residuals[..., half:] - residuals[..., : residuals.shape[2] - half]) / np.sqrt(
        _TRIED_GAINS
    )
    best = widths.min(axis=2).sum(axis=1).argmin()
    middles = residuals[best, np.arange(len(first)), widths[best].argmin(axis=1) + half // 2]
    found = distances(_TRIED_GAINS[best], middles[:, None])
    for cut in _CUTS:
        kept = values.compress(found <= cut * np.median(found) + noise, axis=2)
        means = kept.mean(axis=2, keepdims=True)
        spreads = np.hypot(kept.std(axis=2, keepdims=True), noise)
        gain = spreads[0] / spreads[1]
        found = distances(gain, means[0] - gain * means[1])
    return kept
