"""Tile addresses, the grid that places them on the ground, and a layer's layout on it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

METATILE_LEVELS = 3
"""A metatile is 2³ × 2³ tiles at the top zoom, and the three levels over them."""

MAX_ZOOM = 24

WEB_MERCATOR = "WebMercatorQuad"
_HALF_EQUATOR = math.pi * 6378137

VECTOR_UNITS = 4096
"""Across a vector tile."""
VECTOR_BUFFER = 64
"""In those units: how far past its edges a vector tile reaches."""

Bounds = tuple[float, float, float, float]
"""West, south, east, north."""

Order = Literal["name", "newest", "finest"]
"""Which scene lies on top: the last by name, the last acquired, or the one with most detail."""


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
class Matrices:
    """A quadtree tile matrix set. It may have several tiles at zoom 0."""

    crs: str
    bounds: Bounds
    """Tiles count from its north-west corner."""
    span: float
    """The side of a tile at zoom 0, even if the set begins at a later zoom."""
    min_zoom: int
    tile_size: int


@dataclass(frozen=True, slots=True)
class Grid:
    """A tile matrix set, drawn with tiles of some size."""

    name: str
    matrices: Matrices
    tile_size: int

    @property
    def crs(self) -> str:
        return self.matrices.crs

    @property
    def left(self) -> float:
        return self.matrices.bounds[0]

    @property
    def top(self) -> float:
        return self.matrices.bounds[3]

    @property
    def srid(self) -> int | None:
        return int(self.crs.removeprefix("EPSG:")) if self.crs.startswith("EPSG:") else None

    @property
    def is_web_mercator(self) -> bool:
        """By its tiles, since a grid from a file may have any name."""
        found = -self.left, self.top, self.matrices.span / 2
        return self.srid == 3857 and all(math.isclose(one, _HALF_EQUATOR) for one in found)

    def span(self, zoom: int) -> float:
        """The side of a tile, in the units of the grid's CRS."""
        return self.matrices.span / (1 << zoom)

    def shape(self, zoom: int) -> tuple[int, int]:
        """How many columns and rows of tiles the zoom has."""
        west, south, east, north = self.matrices.bounds
        columns, rows = (
            math.ceil(side / self.span(zoom) - 1e-3) for side in (east - west, north - south)
        )
        return columns, rows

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

    def buffer(self, zoom: int) -> float:
        """Of a vector tile, in the units of the grid's CRS."""
        return self.span(zoom) * VECTOR_BUFFER / VECTOR_UNITS

    def reach(self, tile: Tile) -> Bounds:
        """Of a vector tile: its bounds with the buffer. They hold those of its children."""
        (west, south, east, north), buffer = self.bounds(tile), self.buffer(tile.z)
        return west - buffer, south - buffer, east + buffer, north + buffer

    def ranges(self, bounds: Bounds, zoom: int) -> tuple[range, range]:
        """The columns and rows of the tiles that a box reaches."""
        west, south, east, north = bounds

        def between(near: float, far: float, count: int) -> range:
            first, last = (math.floor(offset / self.span(zoom)) for offset in (near, far))
            return range(max(first, 0), min(last + 1, count))

        columns, rows = self.shape(zoom)
        return (
            between(west - self.left, east - self.left, columns),
            between(self.top - north, self.top - south, rows),
        )


@dataclass(frozen=True, slots=True)
class Layout:
    """A layer's zooms, how they are cut into blocks, and how its scenes are stacked.

    It is in no key, though the order that comes of it is.
    """

    min_zoom: int
    top_zoom: int
    block_zoom: int
    mosaic_order: Order = "name"

    @property
    def metatile_zoom(self) -> int:
        return metatile_zoom(self.top_zoom)

    def job_root(self, tile: Tile) -> Tile:
        """Return the root of the tile's metatile, or the tile itself if it is at a lower zoom."""
        return tile.ancestor(min(tile.z, self.metatile_zoom))

    def work_of(self, tile: Tile) -> Tile:
        """The block that holds a tile, or the tile itself if it is an overview."""
        return tile.ancestor(min(tile.z, self.block_zoom))

    def overviews_of(self, tile: Tile) -> Iterator[Tile]:
        """The layer's tiles over a block, or over another overview."""
        return (tile.ancestor(zoom) for zoom in range(self.min_zoom, tile.z))

    def with_overviews(self, tiles: Iterable[Tile]) -> set[Tile]:
        """Blocks or overviews, and every overview over them."""
        return {over for tile in tiles for over in (tile, *self.overviews_of(tile))}


def metatile_zoom(top_zoom: int) -> int:
    """The zoom of the metatiles' roots."""
    return max(top_zoom - METATILE_LEVELS, 0)
