"""Find the gains and offsets that make neighbouring scenes agree in colour."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from geo_assets.project import ResolvedLayer
from geo_assets.raster.balancing.comparison import Comparison
from geo_assets.raster.balancing.contacts import find_contacts
from geo_assets.raster.balancing.sampling import compare_scenes
from geo_assets.raster.balancing.solving import Numbers, solve_balance
from geo_assets.raster.render.relief import is_elevation
from geo_assets.sources.scene import Scene
from geo_assets.sources.scene_info import Balance


class Balancing(NamedTuple):
    """The result of `balance_scenes`. `operations.balance.LayerBalance` describes the figures."""

    balances: dict[str, Balance]
    unmatched: list[str]
    pairs: int
    before: float | None
    after: float | None


def balance_scenes(
    layer: ResolvedLayer, scenes: Sequence[Scene], fixed: Mapping[str, Balance | None]
) -> Balancing:
    """Match the scenes to each other, and to those in `fixed`, which keep the balances given there.

    Raises:
        SourceError: If a scene cannot be read.
    """
    is_free = np.array([scene.name not in fixed for scene in scenes])
    contacts = find_contacts(scenes, is_free, layer.settings.period)
    comparisons = compare_scenes(layer, scenes, contacts, fixed)
    shape = len(scenes), max(scene.facts.bands.channels for scene in scenes)
    gains, offsets = np.ones(shape), np.zeros(shape)
    before = _difference(comparisons, gains, offsets)
    if comparisons:
        gains, offsets = solve_balance(comparisons, is_free, is_elevation(layer.recipe.style))
    if layer.recipe.expression_ranks:  # The last channel only chooses the scene.
        gains[:, -1], offsets[:, -1] = 1, 0
    # An offset is rounded to a ten-thousandth of a typical value.
    typical = np.mean([abs(pair.profiles).mean() for pair in comparisons] or [1]) or 1
    digits = max(4 - int(np.log10(typical)), 2)
    balances = {
        scene.name: Balance(_rounded(gain, scene, 4), _rounded(offset, scene, digits))
        for scene, gain, offset, free in zip(scenes, gains, offsets, is_free, strict=True)
        if free
    }
    matched = {scenes[number].name for pair in comparisons for number in pair.scenes}
    after = _difference(comparisons, gains, offsets)
    return Balancing(balances, sorted(balances.keys() - matched), len(comparisons), before, after)


def _rounded(numbers: Numbers, scene: Scene, digits: int) -> tuple[float, ...]:
    """Round one number for each band. A grey scene among colour ones gets their mean."""
    own = numbers if scene.facts.bands.channels > 1 else [numbers.mean()]
    return tuple(round(float(number), digits) + 0.0 for number in own)


def _difference(
    comparisons: Sequence[Comparison], gains: Numbers, offsets: Numbers
) -> float | None:
    """Return by how much two neighbours' mean values differ, averaged over all pairs and bands."""
    if not comparisons:
        return None
    sides = np.array([pair.scenes for pair in comparisons])
    profiles = np.array([pair.profiles for pair in comparisons])
    corrected = profiles * gains[sides][:, :, None] + offsets[sides][:, :, None]
    means = (corrected.clip(0, 255) if comparisons[0].is_bytes else corrected).mean(axis=2)
    differences = abs(means[:, 0] - means[:, 1]).mean(axis=1)
    return float(f"{np.average(differences, weights=[pair.points for pair in comparisons]):.4g}")
