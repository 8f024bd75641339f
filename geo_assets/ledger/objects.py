"""Find the stored tiles that a layer's ledger and releases need."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from geo_assets.ledger.packs.layout import PackId
from geo_assets.ledger.tile_store import Column, DamagedObject, TileRef, extras_of
from geo_assets.sql import Connection, run, scanning
from geo_assets.sql.addresses import address_of

_ROWS_AT_ONCE = 2048


@dataclass(slots=True)
class NeededTile:
    """A tile under one work key, with the reasons why the store must keep it."""

    ref: TileRef
    in_ledger: bool = False
    """Whether this is the tile's newest version."""
    releases: list[int] = field(default_factory=list)
    """The releases, among those that were asked about, that contain this version."""

    @property
    def essential(self) -> TileRef:
        """The objects whose loss counts as damage.

        A replaced version can do without its extra objects, because it is served without them
        and no build renders from it.
        """
        return self.ref if self.in_ledger else self.ref._replace(extras=())


class Damage(NamedTuple):
    """A damaged object, with the tile that needs it."""

    needed: NeededTile
    object: DamagedObject


class NeededObjects:
    """Looks up the tiles that are in a layer's ledger or in any of the given releases."""

    def __init__(self, connection: Connection, layer_name: str, releases: Collection[int]) -> None:
        self._connection, self._layer_name, self._releases = connection, layer_name, list(releases)

    def columns(self) -> list[Column]:
        """Return every column in which the layer has ever had a tile, in order."""
        return [
            (z, x) for z, x in run(self._connection, "recorded_columns", layer=self._layer_name)
        ]

    def in_column(self, column: Column) -> list[NeededTile]:
        """Return the column's needed tiles, once for each work key. Empty tiles are left out."""
        where = {"layer": self._layer_name, "releases": self._releases}
        return _needed(run(self._connection, "versions_needed", **where, z=column[0], x=column[1]))

    def batches(self, faulty: Collection[PackId] | None = None) -> Iterator[list[NeededTile]]:
        """Yield the needed tiles in batches, with those of a metatile together.

        Args:
            faulty: The packs that are missing or have the wrong size. If they are given, most
                tiles that have all their objects in other packs are left out.
        """
        where = {
            "layer": self._layer_name,
            "releases": self._releases,
            "faulty": None if faulty is None else [id_.digest for id_ in faulty],
        }
        with scanning(self._connection, "versions_to_check", **where) as rows:
            batch = list[Any]()
            for _, versions in groupby(rows, address_of):
                batch += versions
                if len(batch) >= _ROWS_AT_ONCE:
                    yield _needed(batch)
                    batch = []
            if batch:
                yield _needed(batch)


def _needed(rows: Iterable[Any]) -> list[NeededTile]:
    by_key = dict[bytes, NeededTile]()
    for row in rows:
        tile = address_of(row)
        extras = extras_of(
            tile, row.format, row.top_zoom, row.used, row.valid_px_pct, row.records_gaps
        )
        ref = TileRef(tile, row.work_key, row.format, row.sha256, row.size, extras)
        needed = by_key.setdefault(row.work_key, NeededTile(ref))
        needed.in_ledger |= row.is_newest
        needed.releases += row.releases
    return list(by_key.values())


def attribute_damage(
    needed_tiles: Iterable[NeededTile], damaged: Iterable[DamagedObject]
) -> list[Damage]:
    """Pair each damaged object with the needed tile that it belongs to."""
    by_key = {needed.ref.work_key: needed for needed in needed_tiles}
    return [Damage(by_key[object_.ref.work_key], object_) for object_ in damaged]
