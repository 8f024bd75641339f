"""Showing any grid on a map that knows only Web Mercator.

The grid is laid on the Mercator square so that its tiles fall on Mercator's. The page then speaks
in the degrees that the map believes it is showing, which for Web Mercator are the true ones.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.lonlat import LONLAT, Coordinates, polygons_of, transformer
from geo_assets.core.grid import Grid, Tile


@dataclass(frozen=True, slots=True)
class Sheet:
    grid: Grid

    @property
    def extra_zooms(self) -> int:
        """How much further the map must zoom, for the square to hold every tile of zoom 0."""
        return math.ceil(math.log2(max(self.grid.shape(0))))

    def shown(self, area: BaseGeometry) -> BaseGeometry:
        """From the grid's CRS."""

        def to_degrees(points: Coordinates) -> Coordinates:
            across, down = ((points - (self.grid.left, self.grid.top)) / self._side).T
            latitudes = np.degrees(np.arctan(np.sinh(np.pi * (1 + 2 * down))))
            return np.column_stack([360 * across - 180, latitudes]).round(9)

        return shapely.transform(area, to_degrees)

    def place(self, longitude: float, latitude: float) -> tuple[float, float]:
        """The true longitude and latitude of a point on the map."""
        down = math.asinh(math.tan(math.radians(latitude))) / math.tau - 0.5
        x = self.grid.left + (longitude + 180) % 360 / 360 * self._side
        found = transformer(self.grid.crs, LONLAT).transform(x, self.grid.top + down * self._side)
        return found[0], found[1]

    def features(self, areas: Iterable[tuple[str, BaseGeometry]]) -> dict[str, Any]:
        """GeoJSON of named areas in the grid's CRS."""
        features = [
            {
                "type": "Feature",
                "properties": {"name": name},
                "geometry": self.shown(area).__geo_interface__,
            }
            for name, area in areas
            if not area.is_empty
        ]
        return {"type": "FeatureCollection", "features": features}

    def outline(self, tiles: Iterable[Tile]) -> BaseGeometry:
        """Of tiles of one zoom, in the grid's CRS."""
        boxes = [shapely.box(*self.grid.bounds(tile)) for tile in tiles]
        return polygons_of(shapely.make_valid(shapely.coverage_union_all(boxes)).simplify(0))

    @property
    def _side(self) -> float:
        return self.grid.span(0) * (1 << self.extra_zooms)
