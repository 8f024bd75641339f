"""What is asked of a tile, and what its work key turned out to hold."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol

from geo_assets.core.grid import Tile


class PlannedTile(NamedTuple):
    work_key: bytes
    source_digest: bytes
    scenes: tuple[int, ...] = ()
    """In a block, the positions of the scenes that touch it: in mosaic order at the top zoom,
    and by digest above. Either way the work key fixes the order, whatever the scenes' names.

    For a vector tile, those of its features' deliveries."""


Plan = dict[Tile, PlannedTile]


class Planner(Protocol):
    """One half of a kind of layer: each tile's key, for one revision."""

    def work(self) -> set[Tile]:
        """Every block and overview that is to have a tile."""

    def block(self, root: Tile) -> Plan: ...

    def overviews(self, tiles: Iterable[Tile], children: Mapping[Tile, bytes]) -> Plan:
        """Those of the tiles that should exist, given the work keys of their children."""


class TileContent(NamedTuple):
    sha256: bytes | None = None
    """None if the tile is empty."""
    size: int = 0
    valid_percent: float = 0.0
    used: tuple[int, ...] = ()
    """Which of the tile's own inputs gave it a pixel, by position, which no renaming disturbs."""
    left_out: int | None = None
    """Of the features that touch a vector tile."""


class EncodedTile(NamedTuple):
    tile: Tile
    content: TileContent
    data: list[bytes]
    """Of its objects, in the order of their names."""


class Job(Protocol):
    """The other half: the bytes of a metatile's tiles, or of one over them."""

    @property
    def waits(self) -> bool:
        """Whether the database does the work, so that it needs a thread and no process."""

    def make(self, wanted: Plan) -> Iterator[EncodedTile]: ...
