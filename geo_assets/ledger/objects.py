"""Which objects the ledger and the kept releases need, one column of tiles at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from geo_assets.core.grid import Tile
from geo_assets.ledger.tile_store import TileRef, TileStore, extras_of
from geo_assets.sql import Connection, run

Column = tuple[int, int]
"""The `z` and `x` of its tiles."""


@dataclass(slots=True)
class NeededTile:
    """A tile under one work key."""

    ref: TileRef
    in_ledger: bool = False
    releases: list[int] = field(default_factory=list)

    @property
    def essential(self) -> TileRef:
        """The tile with the extras that are still needed. Only a build reads those."""
        return self.ref if self.in_ledger else self.ref._replace(extras=())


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
            tile = Tile(z, x, row.y)
            extras = extras_of(tile, row.format, row.top_zoom, len(row.used), row.valid_px_pct)
            ref = TileRef(tile, row.work_key, row.format, row.sha256, row.size, extras)
            needed = found.setdefault(row.work_key, NeededTile(ref))
            needed.in_ledger |= row.is_newest
            needed.releases += row.releases
        return list(found.values())


def damage_among(tiles: TileStore, column: Collection[NeededTile]) -> Iterator[Damage]:
    """Yield the damage that a listing shows: missing or empty objects, and wrong sizes."""
    names = [(needed, tiles.names(needed.essential)) for needed in column]
    folders = {name.rpartition("/")[0] for _, own in names for name in own}
    sizes = {
        name: found.size
        for folder in folders
        for name, found in tiles.store.listing(folder).items()
    }
    for needed, own in names:
        for name in own:
            size = sizes.get(name)
            if not size or (name == own[0] and size != needed.ref.size):
                yield Damage(needed, name, missing=size is None)
