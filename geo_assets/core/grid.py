"""Tile addresses, tile grids, and the division of a layer into blocks and metatiles."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

METATILE_LEVELS = 3
"""A metatile is 8 × 8 tiles at the top zoom, and their ancestors at the next three lower zooms."""

MAX_ZOOM = 24

WEB_MERCATOR = "WebMercatorQuad"
_HALF_EQUATOR = math.pi * 6378137

VECTOR_UNITS = 4096
"""The width of a vector tile in its own coordinates, which the MVT format calls its extent."""
VECTOR_BUFFER = 64
"""How far the geometry of a vector tile extends past its edges, in the same units."""

Bounds = tuple[float, float, float, float]
"""A bounding box: west, south, east and north."""

Order = Literal["name", "newest", "finest", "clearest"]
"""Which scene lies on top: the last by name, the last acquired, or the one with most detail."""


class Tile(NamedTuple):
    """The address of a tile. Rows (`y`) are counted from the north."""

    z: int
    x: int
    y: int

    def __str__(self) -> str:
        return f"{self.z}/{self.x}/{self.y}"

    @classmethod
    def parse(cls, address: str) -> "Tile":
        """Parse an address of the form `z/x/y`."""
        return cls(*map(int, address.split("/")))

    @classmethod
    def try_parse(cls, address: str) -> "Tile | None":
        """Parse an address exactly as `str` writes it, or return None for any other text."""
        is_address = re.fullmatch(r"(0|[1-9][0-9]?)(/(0|[1-9][0-9]{0,8})){2}", address)
        return cls.parse(address) if is_address else None

    def ancestor(self, zoom: int) -> "Tile":
        """Return the tile at `zoom` that covers this one. At its own zoom, that is the tile."""
        levels = self.z - zoom
        return Tile(zoom, self.x >> levels, self.y >> levels)

    def children(self) -> tuple["Tile", ...]:
        """Return the north-west, north-east, south-west and south-east children, in that order."""
        z, x, y = self.z + 1, self.x * 2, self.y * 2
        return Tile(z, x, y), Tile(z, x + 1, y), Tile(z, x, y + 1), Tile(z, x + 1, y + 1)

    def morton(self) -> int:
        """Return the tile's position on the Z-order curve, which keeps neighbours close."""
        return int(f"{self.x:b}", 4) + 2 * int(f"{self.y:b}", 4)


@dataclass(frozen=True, slots=True)
class Matrices:
    """A quadtree tile matrix set. It may have several tiles at zoom 0."""

    crs: str
    bounds: Bounds
    """The extent of the set. Tiles are counted from its north-west corner."""
    span: float
    """The width of a tile at zoom 0 in CRS units, even if the set begins at a higher zoom."""
    min_zoom: int
    tile_size: int


@dataclass(frozen=True, slots=True)
class Grid:
    """A named tile matrix set, together with the size of the layer's tiles in pixels."""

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
        """Whether the tiles are Web Mercator's. A grid from a file may have any name."""
        lengths = -self.left, self.top, self.matrices.span / 2
        return self.srid == 3857 and all(math.isclose(size, _HALF_EQUATOR) for size in lengths)

    def span(self, zoom: int) -> float:
        """Return the width of a tile, in the units of the grid's CRS."""
        return self.matrices.span / (1 << zoom)

    def shape(self, zoom: int) -> tuple[int, int]:
        """Return the number of columns and the number of rows of tiles at a zoom."""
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
        """Return the width of a vector tile's buffer, in the units of the grid's CRS."""
        return self.span(zoom) * VECTOR_BUFFER / VECTOR_UNITS

    def reach(self, tile: Tile) -> Bounds:
        """Return a vector tile's bounds with its buffer. They contain those of its children."""
        (west, south, east, north), buffer = self.bounds(tile), self.buffer(tile.z)
        return west - buffer, south - buffer, east + buffer, north + buffer

    def ranges(self, bounds: Bounds, zoom: int) -> tuple[range, range]:
        """Return the columns and the rows of the tiles that intersect a bounding box."""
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
    """A layer's zoom range, its division into blocks, and the rule that orders its scenes.

    No work key covers the layout itself. The keys do cover the resulting order of the scenes.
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
        """Return the block that contains a tile, or the tile itself if it is an overview."""
        return tile.ancestor(min(tile.z, self.block_zoom))

    def overviews_of(self, tile: Tile) -> Iterator[Tile]:
        """Return the ancestors of a block or an overview, down to the layer's lowest zoom."""
        return (tile.ancestor(zoom) for zoom in range(self.min_zoom, tile.z))

    def with_overviews(self, tiles: Iterable[Tile]) -> set[Tile]:
        """Return the given blocks or overviews together with all their ancestors."""
        return {above for tile in tiles for above in (tile, *self.overviews_of(tile))}


def metatile_zoom(top_zoom: int) -> int:
    """Return the zoom at which one tile covers a whole metatile."""
    return max(top_zoom - METATILE_LEVELS, 0)
