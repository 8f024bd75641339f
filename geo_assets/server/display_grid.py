"""Place any tile grid on a web map that supports only Web Mercator.

The grid is scaled onto the Mercator square so that its tiles line up with Mercator's tiles. The
page and the server then exchange "map degrees", the coordinates that the map believes it is
showing. They are true longitudes and latitudes only if the grid is Web Mercator.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.lonlat import LONLAT, Coordinates, polygons_of, transformer
from geo_assets.core.geometry.scale import ground_scales
from geo_assets.core.grid import Grid, Tile


@dataclass(frozen=True, slots=True)
class DisplayGrid:
    """Converts between the coordinates of a grid and map degrees."""

    grid: Grid

    @property
    def extra_zooms(self) -> int:
        """The difference between the map's zoom and the grid's.

        It is above zero if the grid has several tiles at zoom 0, which must all fit in the square.
        """
        return math.ceil(math.log2(max(self.grid.shape(0))))

    def to_map(self, geometry: BaseGeometry) -> BaseGeometry:
        """Convert a geometry from the grid's CRS to map degrees."""

        def to_degrees(points: Coordinates) -> Coordinates:
            across, down = ((points - (self.grid.left, self.grid.top)) / self._side).T
            latitudes = np.degrees(np.arctan(np.sinh(np.pi * (1 + 2 * down))))
            return np.column_stack([360 * across - 180, latitudes]).round(9)

        return shapely.transform(geometry, to_degrees)

    def to_lonlat(self, longitude: float, latitude: float) -> tuple[float, float]:
        """Convert a point in map degrees to longitude and latitude, or to NaN off the grid."""
        x, y = self.to_grid(longitude, latitude)
        west, south, east, north = self.grid.matrices.bounds
        if not (west <= x <= east and south <= y <= north):
            return math.nan, math.nan
        lonlat = transformer(self.grid.crs, LONLAT).transform(x, y)
        return lonlat[0], lonlat[1]

    def to_grid(self, longitude: float, latitude: float) -> tuple[float, float]:
        """Convert a point in map degrees to the grid's CRS."""
        down = math.asinh(math.tan(math.radians(latitude))) / math.tau - 0.5
        x = self.grid.left + (longitude + 180) % 360 / 360 * self._side
        return x, self.grid.top + down * self._side

    def camera_from(
        self, other: "DisplayGrid", x: float, y: float, zoom: float
    ) -> tuple[float, float, float] | None:
        """Return the centre and zoom that show the same ground as they do on another grid."""
        theirs = other.to_grid(x, y)
        ours = transformer(other.grid.crs, self.grid.crs).transform(*theirs)
        if not shapely.intersects_xy(shapely.box(*self.grid.matrices.bounds), *ours):
            return None
        ours_wide, theirs_wide = (
            display._side * math.sqrt(ground_scales(display.grid.crs, *np.array([point]).T).prod())
            for display, point in ((self, ours), (other, theirs))
        )
        x, y = self.to_map(shapely.Point(ours)).coords[0]
        return x, y, zoom + math.log2(ours_wide / theirs_wide)

    def geojson(self, areas: Iterable[tuple[str, BaseGeometry]]) -> dict[str, Any]:
        """Convert named areas in the grid's CRS to a FeatureCollection in map degrees."""
        features = [
            {
                "type": "Feature",
                "properties": {"name": name},
                "geometry": self.to_map(area).__geo_interface__,
            }
            for name, area in areas
            if not area.is_empty
        ]
        return {"type": "FeatureCollection", "features": features}

    def outline(self, tiles: Iterable[Tile]) -> BaseGeometry:
        """Return the union of tiles of one zoom, in the grid's CRS."""
        boxes = [shapely.box(*self.grid.bounds(tile)) for tile in tiles]
        return polygons_of(shapely.make_valid(shapely.coverage_union_all(boxes)).simplify(0))

    @property
    def _side(self) -> float:
        """The length of the Mercator square's side, in the units of the grid's CRS."""
        return self.grid.span(0) * (1 << self.extra_zooms)
