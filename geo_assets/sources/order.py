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
        key=lambda scene: height_of(
            order, scene.name, scene.acquired_at, scene.facts.ground_size, scene.facts.cloud_cover
        ),
    )


def height_of(
    order: Order,
    name: str,
    acquired_at: datetime | None,
    ground_size: float,
    cloud_cover: float | None,
) -> tuple[float, float, str]:
    """Return a scene's sort key. The scene with the greater key is drawn on top."""
    time = acquired_at.timestamp() if acquired_at else 0
    if order == "newest":
        return time, 0, name
    if order == "clearest":
        return -(cloud_cover or 0), time, name
    if order == "finest":
        return -round(_STEPS_PER_DOUBLING * math.log2(ground_size)), 0, name
    return 0, 0, name
