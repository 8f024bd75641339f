"""Sort scenes into mosaic order, which decides which scene is on top where they overlap."""

import math
from collections.abc import Iterable
from datetime import datetime

from geo_assets.core.grid import Order
from geo_assets.sources.scene import InfoT, Scene

_STEPS_PER_DOUBLING = 8
"""Pixel sizes are compared in steps of 9%. Scenes in the same step are ordered by name, so that
small differences between the sheets of one survey do not decide their order."""


def in_mosaic_order(scenes: Iterable[Scene[InfoT]], order: Order) -> list[Scene[InfoT]]:
    """Return the scenes from the bottom of the mosaic to the top."""
    return sorted(
        scenes,
        key=lambda scene: height_of(order, scene.name, scene.acquired_at, scene.facts.ground_size),
    )


def height_of(
    order: Order, name: str, acquired_at: datetime | None, ground_size: float
) -> tuple[float, str]:
    """Return a scene's sort key. The scene with the greater key is drawn on top."""
    if order == "newest" and acquired_at:
        return acquired_at.timestamp(), name
    if order == "finest":
        return -round(_STEPS_PER_DOUBLING * math.log2(ground_size)), name
    return 0, name
