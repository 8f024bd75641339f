"""Make the files at some of a tree's addresses match a release."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from geo_assets.core.errors import StoreError
from geo_assets.core.formats import Format
from geo_assets.core.grid import Tile
from geo_assets.core.locations import is_s3
from geo_assets.ledger.serving import Subtree, TouchedTile, tiles_touched
from geo_assets.ledger.tile_store import TileObject, TileStore, by_pack, read_checked
from geo_assets.publish.target import Target, file_name
from geo_assets.sql.addresses import address_of
from geo_assets.storage.store import Store

_MOST_REMEMBERED = 1 << 19
"""A survey lists at most this many right files. Any others are written again."""


class Survey(NamedTuple):
    """What was found at the addresses before anything was changed."""

    foreign: Collection[Tile] = ()
    """The addresses that have someone else's file, which must not be deleted."""
    altered: Sequence[str] = ()
    """The names of our files that someone has changed since they were published."""
    right: Collection[Tile] = ()
    """The addresses that need no writing."""


@dataclass(frozen=True)
class TileCopy:
    """Brings files that are from releases `low` to `high` to one release."""

    target: Target
    store: Store
    release: int
    low: int
    high: int
    within: Sequence[Subtree] | None = None
    """The only addresses to look at. By default, all those are that may differ."""

    @property
    def span(self) -> tuple[int, int]:
        """The oldest and newest release that a file may be from while the update runs."""
        return min(self.low, self.release), max(self.high, self.release)

    @cached_property
    def format(self) -> Format:
        return self.target.format(self.release)

    def survey(self) -> Survey:
        """Look at the files that may change. Raise StoreError if a foreign file is in the way."""
        target, format_ = self.target, self.format
        foreign, altered, right = set[Tile](), list[str](), set[Tile]()

        def classify(row: TouchedTile) -> Literal["right", "outdated", "unknown"]:
            size = target.backend.size(name := file_name(address_of(row), format_))
            if size is None and not row.sha256:
                return "right"
            if not size:  # A power cut can leave an empty file.
                return "outdated"
            if row.sha256 and size == row.size and target.holds(name, size, row.sha256):
                return "right"
            return "outdated" if size in row.other_sizes else "unknown"

        with ThreadPoolExecutor(target.backend.concurrency) as pool:
            for rows in self._batches({self.low, self.high} - {0}):
                for row, verdict in zip(rows, pool.map(classify, rows), strict=True):
                    name = file_name(tile := address_of(row), format_)
                    if verdict == "right" and len(right) < _MOST_REMEMBERED:
                        right.add(tile)
                    if verdict != "unknown" or target.is_ours(tile, name):
                        continue
                    if row.other_sizes:
                        altered.append(name)
                    elif row.sha256:
                        raise self._in_the_way(name)
                    else:
                        foreign.add(tile)
        return Survey(foreign, altered, right)

    def write(self, survey: Survey | None, advance: Callable[[float], None]) -> None:
        """Write the tiles that differ, delete those that have gone, and flush the target.

        Args:
            survey: None if the target was empty.
        """
        target, backend, format_ = self.target, self.target.backend, self.format
        foreign, altered, right = survey or Survey()
        for name in altered:
            target.set_aside(name)
        tiles = TileStore(target.connection, self.store, target.layer.name)

        def write_tile(found: TileObject, data: bytes) -> None:
            name = file_name(found.ref.tile, format_)
            backend.write(name, data, target.label(found.ref.sha256, format_))

        def copy_pack(objects: list[TileObject]) -> None:
            each = uploads.map if is_s3(target.location) else map
            list(each(write_tile, objects, read_checked(self.store, objects)))

        with (
            ThreadPoolExecutor(1) as background,
            ThreadPoolExecutor(backend.concurrency) as uploads,
            ThreadPoolExecutor(self.store.concurrency) as pool,
        ):
            flushes = []
            for rows in self._batches():
                wanted = [row for row in rows if address_of(row) not in right]
                refs = [ref for row in wanted if (ref := row.ref(format_))]
                list(pool.map(copy_pack, by_pack(tiles.locate(refs))))
                gone = (address_of(row) for row in wanted if survey and not row.sha256)
                backend.delete([file_name(tile, format_) for tile in gone if tile not in foreign])
                advance(len(rows))
                # Flush this batch to the disk while the next is being copied.
                flushes.append(background.submit(backend.flush))
            for flush in flushes:
                flush.result()

    def _batches(self, others: Collection[int] = ()) -> Iterator[list[TouchedTile]]:
        connection, name = self.target.connection, self.target.layer.name
        return tiles_touched(connection, name, self.release, self.span, others, self.within)

    def _in_the_way(self, name: str) -> StoreError:
        target = self.target
        remedy = "have `geo-assets verify --repair` move" if target.is_published else "move"
        outcome = "It was left alone" if self.within else "Nothing was published there"
        return StoreError(
            f"{target.backend.location(name)} is in the way of a tile of {target.layer.name}, and "
            f"this project did not write it. {outcome}.\n"
            f"Choose another folder, or {remedy} such files aside."
        )
