"""Which objects the ledger and the kept releases need, one column of tiles at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from geo_assets.core.grid import Tile
from geo_assets.core.keys import EXTENSIONS
from geo_assets.sql import Connection, run
from geo_assets.storage.store import Store, has_map, objects_of

Column = tuple[int, int]
"""The `z` and `x` of its tiles."""


@dataclass(slots=True)
class NeededTile:
    """A tile under one work key."""

    tile: Tile
    sha256: bytes
    size: int
    names: list[str]
    """Of its objects; its picture's is first."""
    in_ledger: bool = False
    releases: list[int] = field(default_factory=list)

    @property
    def essential(self) -> list[str]:
        """Only the ledger's tiles are built upon; of a release's, the picture is enough."""
        return self.names if self.in_ledger else self.names[:1]


class Damage(NamedTuple):
    needed: NeededTile
    name: str
    missing: bool
    """Otherwise it is there, with the wrong bytes."""


class NeededObjects:
    """Those of a layer's ledger, and of some of its releases."""

    def __init__(self, connection: Connection, layer: str, releases: Collection[int]) -> None:
        self._connection, self._layer, self._releases = connection, layer, list(releases)

    def columns(self) -> list[Column]:
        return [*map(tuple, run(self._connection, "recorded_columns", layer=self._layer))]

    def in_column(self, column: Column) -> list[NeededTile]:
        (z, x), found = column, dict[bytes, NeededTile]()
        where = {"layer": self._layer, "releases": self._releases, "z": z, "x": x}
        for row in run(self._connection, "versions_needed", **where):
            tile, mapped = Tile(z, x, row.y), has_map(len(row.used), row.valid_px_pct)
            extension = EXTENSIONS[row.format]
            names = objects_of(self._layer, tile, row.work_key, extension, row.top_zoom, mapped)
            needed = found.setdefault(row.work_key, NeededTile(tile, row.sha256, row.size, names))
            needed.in_ledger |= row.is_newest
            needed.releases += row.releases
        return list(found.values())


def damage_among(store: Store, column: Collection[NeededTile]) -> Iterator[Damage]:
    """As far as a listing shows it: what is missing or empty, and pictures of the wrong size."""
    folders = {name.rpartition("/")[0] for needed in column for name in needed.essential}
    sizes = {name: one.size for folder in folders for name, one in store.listing(folder).items()}
    for needed in column:
        for name in needed.essential:
            size = sizes.get(name)
            if not size or (name == needed.names[0] and size != needed.size):
                yield Damage(needed, name, missing=size is None)
