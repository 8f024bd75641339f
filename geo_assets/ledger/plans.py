"""The values that pass between the engine and a kind of layer while tiles are built."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from functools import reduce
from operator import xor
from typing import Any, NamedTuple, Protocol

from geo_assets.core.grid import Tile


class PlannedTile(NamedTuple):
    """The key that a tile should have, and the inputs that touch it."""

    work_key: bytes
    source_digest: bytes
    scenes: tuple[int, ...] = ()
    """The positions of the scenes that touch the tile, or of the deliveries of its features.

    Scenes are in mosaic order at the top zoom, and ordered by digest at lower zooms. In both cases
    the work key fixes the order, so renaming a scene does not change it.
    """


Plan = dict[Tile, PlannedTile]


def checksum_of(plan: Plan) -> int:
    """Combine the first 8 bytes of each work key, as the SQL function `ledger_checksum` does."""
    return reduce(
        xor, (int.from_bytes(each.work_key[:8], signed=True) for each in plan.values()), 0
    )


class Planner(Protocol):
    """Computes which tiles one revision should have, and their work keys."""

    def work(self) -> set[Tile]:
        """Return every block and overview that should have a tile."""

    def block(self, root: Tile) -> Plan:
        """Plan the tiles of one block."""

    def overviews(self, tiles: Iterable[Tile], children: Mapping[Tile, bytes]) -> Plan:
        """Plan those of the overviews that should exist, given the work keys of their children."""


class TileContent(NamedTuple):
    """What a rendered tile holds."""

    sha256: bytes | None = None
    """The digest of its bytes, or None if the tile is empty."""
    size: int = 0
    valid_percent: float = 0.0
    used: tuple[int, ...] = ()
    """The positions, among the tile's own inputs, of those that gave it a pixel."""
    left_out: int | None = None
    """How many of the features that touch a vector tile were left out of it."""


ContentOf = Callable[[Tile], TileContent]


class EncodedTile(NamedTuple):
    """A rendered tile, ready to be stored."""

    tile: Tile
    content: TileContent
    objects: list[bytes]
    """The tile's bytes, followed by its extra objects in the order of `TileRef.extras`."""


class Job(Protocol):
    """Renders the tiles of one metatile, or one tile at a lower zoom."""

    @property
    def runs_in_database(self) -> bool:
        """Whether the database does the work, so that the job needs a thread and not a process."""

    def render(self, wanted: Plan) -> Iterator[EncodedTile]:
        """Render and encode the wanted tiles."""


Submit = Callable[..., Future[Any]]
"""Runs a function with its arguments in a worker process."""
