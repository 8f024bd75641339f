"""Find the scenes that overlap or abut, and the points at which to compare them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.lonlat import Coordinates, polygons_of
from geo_assets.core.periods import PeriodUnit, period_of
from geo_assets.raster.render.pixels import Mask
from geo_assets.sources.scene import Scene

_MOST_NEIGHBOURS = 24
"""In a deep stack, a scene is compared with about this many others."""
_POINTS = 2048
_CELL, _MOST_CELLS = 256, 64
"""The points lie in at most so many squares of so many pixels, so that little has to be read."""
_GAP = 2
"""Scenes abut if they come within this many pixels, and overlap if by more than twice as many."""


@dataclass(frozen=True, slots=True)
class Contact:
    """Two scenes that overlap or abut."""

    scenes: tuple[int, int]
    outlines: tuple[BaseGeometry, BaseGeometry]
    pixels: tuple[float, float]
    """The size of each one's pixels, in the grid's units."""

    def points(self) -> list[Coordinates]:
        """Return for each scene an array of points on the grid. Equal positions belong together."""
        first, second = self.outlines
        pixel, overlap = max(self.pixels), polygons_of(first & second)
        if overlap.area > _GAP * pixel * overlap.length:
            return [_thinned(_inside(overlap, pixel), pixel)] * 2
        edge = first.boundary & second.buffer(_GAP * pixel, join_style="mitre")
        count = min(int(edge.length / pixel), 16 * _POINTS)
        lines = shapely.MultiLineString([part for part in shapely.get_parts(edge) if part.length])
        along = shapely.line_interpolate_point(lines, np.linspace(0, 1, count), normalized=True)
        points = shapely.points(_thinned(shapely.get_coordinates(along), pixel))
        # Each scene is read at its own outermost pixels, between which the ground differs least.
        inner = (
            area.buffer(-size / 2) for area, size in zip(self.outlines, self.pixels, strict=True)
        )
        return [shapely.get_coordinates(shapely.shortest_line(area, points))[::2] for area in inner]


def find_contacts(
    scenes: Sequence[Scene], is_free: Mask, period: PeriodUnit | None
) -> list[Contact]:
    """Return the contacts that involve a free scene. Scenes of different periods have none."""
    outlines = shapely.from_wkb([*map(_outline_of, scenes)])
    pixels = np.array([scene.facts.pixel_size for scene in scenes])
    times = (scene.acquired_at for scene in scenes)
    periods = np.array([period_of(time, period) if period and time else "" for time in times])
    index, pairs, taken = shapely.STRtree(outlines), set[tuple[int, int]](), Counter[int]()
    for number in np.flatnonzero(is_free).tolist():
        near = index.query(outlines[number], "dwithin", _GAP * pixels[number])
        near = np.sort(near[(near != number) & (periods[near] == periods[number])])
        if len(near) > _MOST_NEIGHBOURS:  # Prefer those that few others were paired with.
            near = np.array(sorted(near, key=lambda other: (is_free[other], taken[other])))
        chosen = near[:_MOST_NEIGHBOURS].tolist()
        taken.update(chosen)
        pairs.update((min(number, other), max(number, other)) for other in chosen)
    return [
        Contact((a, b), (outlines[a], outlines[b]), (pixels[a], pixels[b]))
        for a, b in sorted(pairs)
    ]


def _outline_of(scene: Scene) -> str:
    """Return the area inside the collar. What a cutline hides can still be compared."""
    if not (treatment := scene.facts.treatment):
        return scene.facts.footprint
    return (treatment.tracing and treatment.tracing.picture_on_grid) or treatment.whole


def _inside(area: BaseGeometry, pixel: float) -> Coordinates:
    """Return points that are spread evenly over an area, and are the same each time."""
    pixels = area.area / pixel**2
    count = int(min(pixels, _POINTS * np.clip(pixels / _CELL**2 / _MOST_CELLS, 1, 100)))
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(area))
    corners, sizes = shapely.get_coordinates(triangles).reshape(-1, 4, 2), shapely.area(triangles)
    random = np.random.default_rng(0)
    chosen = corners[random.choice(len(sizes), count, p=sizes / sizes.sum()), :3]
    return np.asarray((chosen * random.dirichlet([1, 1, 1], count)[..., None]).sum(axis=1))


def _thinned(points: Coordinates, pixel: float) -> Coordinates:
    """Keep the points in a limited number of squares, and no more than `_POINTS` of them."""
    column, row = np.floor(points / (_CELL * pixel)).T
    cells, cell = np.unique(column + 1j * row, return_inverse=True)
    kept = points[np.random.default_rng(0).permutation(len(cells))[cell] < _MOST_CELLS]
    return kept[:: max(-(-len(kept) // _POINTS), 1)]
