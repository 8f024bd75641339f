"""The mosaic order: which scene lies over which."""

import math
from collections.abc import Iterable
from datetime import datetime

from geo_assets.core.grid import Order
from geo_assets.sources.scene import G, Scene

_STEPS_PER_DOUBLING = 8
"""Pixel sizes within one step count as equal, so that sheets of one survey go by name."""


def in_mosaic_order(scenes: Iterable[Scene[G]], order: Order) -> list[Scene[G]]:
    """Bottom first."""
    return sorted(
        scenes, key=lambda one: height_of(order, one.name, one.acquired_at, one.facts.ground_size)
    )


def height_of(
    order: Order, name: str, acquired_at: datetime | None, ground_size: float
) -> tuple[float, str]:
    """The greater lies on top."""
    if order == "newest" and acquired_at:
        return acquired_at.timestamp(), name
    if order == "finest":
        return -round(_STEPS_PER_DOUBLING * math.log2(ground_size)), name
    return 0, name
