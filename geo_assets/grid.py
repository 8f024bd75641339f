"""Tile addresses, the grid that places them on the ground, and a layer's layout on it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

METATILE_LEVELS = 3
"""A metatile is 2³ × 2³ tiles at the top zoom, and the three levels over them."""

MAX_ZOOM = 24

Bounds = tuple[float, float, float, float]
"""West, south, east, north."""


class Tile(NamedTuple):
    """An address in the pyramid; `y` counts from the north."""

    z: int
    x: int
    y: int

    def __str__(self) -> str:
        return f"{self.z}/{self.x}/{self.y}"

    @classmethod
    def parse(cls, address: str) -> "Tile":
        return cls(*map(int, address.split("/")))

    def ancestor(self, zoom: int) -> "Tile":
        """The tile at `zoom` that covers this one; itself at its own zoom."""
        levels = self.z - zoom
        return Tile(zoom, self.x >> levels, self.y >> levels)

    def children(self) -> tuple["Tile", ...]:
        """North-west, north-east, south-west, south-east."""
        z, x, y = self.z + 1, self.x * 2, self.y * 2
        return Tile(z, x, y), Tile(z, x + 1, y), Tile(z, x, y + 1), Tile(z, x + 1, y + 1)

    def morton(self) -> int:
        """The position on the Z-order curve of its zoom, on which neighbours stay close."""
        return int(f"{self.x:b}", 4) + 2 * int(f"{self.y:b}", 4)


@dataclass(frozen=True, slots=True)
class Grid:
    """A quadtree tile matrix set with one tile at zoom 0."""

    name: str
    crs: str
    left: float
    top: float
    width: float
    tile_size: int
    geographic_bounds: Bounds

    @property
    def srid(self) -> int:
        return int(self.crs.removeprefix("EPSG:"))

    def span(self, zoom: int) -> float:
        """The side of a tile, in the units of the grid's CRS."""
        return self.width / (1 << zoom)

    def pixel_size(self, zoom: int) -> float:
        return self.span(zoom) / self.tile_size

    def bounds(self, tile: Tile) -> Bounds:
        span = self.span(tile.z)
        return (
            self.left + tile.x * span,
            self.top - (tile.y + 1) * span,
            self.left + (tile.x + 1) * span,
            self.top - tile.y * span,
        )

    def ranges(self, bounds: Bounds, zoom: int) -> tuple[range, range]:
        """The columns and rows of the tiles that a box reaches."""
        west, south, east, north = bounds

        def between(near: float, far: float) -> range:
            first, last = (math.floor(offset / self.span(zoom)) for offset in (near, far))
            return range(max(first, 0), min(last + 1, 1 << zoom))

        return between(west - self.left, east - self.left), between(
            self.top - north, self.top - south
        )


@cache
def load_grid(name: str, tile_size: int) -> Grid:
    """The grid that morecantile knows by this name."""
    import morecantile  # Slow to import, and an idle build needs no geometry.

    matrices = morecantile.tms.get(name)
    left, _, right, top = matrices.xy_bounds(morecantile.Tile(0, 0, 0))
    west, south, east, north = (round(degrees, 9) for degrees in matrices.bbox)
    crs = f"EPSG:{matrices.crs.to_epsg()}"
    return Grid(name, crs, left, top, right - left, tile_size, (west, south, east, north))


@dataclass(frozen=True, slots=True)
class Layout:
    """Which zooms a layer has, and how they are cut into blocks. It is in no key."""

    min_zoom: int
    top_zoom: int
    block_zoom: int

    @property
    def metatile_zoom(self) -> int:
        return metatile_zoom(self.top_zoom)

    def work_of(self, tile: Tile) -> Tile:
        """The block that holds a tile, or the tile itself if it is an overview."""
        return tile.ancestor(min(tile.z, self.block_zoom))

    def overviews_of(self, tile: Tile) -> Iterator[Tile]:
        """The layer's tiles over a block, or over another overview."""
        return (tile.ancestor(zoom) for zoom in range(self.min_zoom, tile.z))


def metatile_zoom(top_zoom: int) -> int:
    """The zoom of the metatiles' roots."""
    return max(top_zoom - METATILE_LEVELS, 0)
