"""Write a release as z/x/y files, changing only the files that differ."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from geo_assets.core.errors import StoreError
from geo_assets.core.files import replacing
from geo_assets.core.formats import Format
from geo_assets.core.grid import Tile
from geo_assets.core.locations import is_s3
from geo_assets.core.progress import Task
from geo_assets.ledger.serving import TouchedTile, tiles_touched
from geo_assets.ledger.tile_store import TileStore
from geo_assets.publish.marking import begin_update, finish_update
from geo_assets.publish.repair import check_unmarked, refuse_another_project, repair_tree
from geo_assets.publish.target import Target, file_name
from geo_assets.publish.writers import WriteRequest
from geo_assets.sql import fetch_one, run
from geo_assets.sql.addresses import address_of, as_columns

T = TypeVar("T")

_ROWS_AT_ONCE = 2048
_SMALL_TILE_BYTES = 4096
"""Tiles up to this size are cached while publishing, because many are equal, as over the sea."""


class TreeWriter:
    """The `Writer` for a folder or a bucket."""

    def write(self, request: WriteRequest) -> int:
        target, store, release, state = (
            request.target,
            request.store,
            request.release,
            request.state,
        )
        if state.marker and state.has_unknown_tiles:
            if state.origin == "another project":
                refuse_another_project(target, state.marker)
            repair_tree(target, store, release, state.marker.scope)
            return 0
        if state.origin == "no marker":
            agrees, scope = check_unmarked(target, state)
            if not agrees:
                repair_tree(target, store, release, scope)
                return 0
        if state.low == state.high == release:  # Only the marker or the TileJSON is out of date.
            begun = begin_update(target, release, release)
            target.backend.remove_drafts()
            finish_update(target, release, begun)
            return 0
        tiles, format_ = TileStore(store, target.layer.name), target.format(release)
        return _Update(
            target, tiles, release, format_, state.low, state.high, request.just_built
        ).run()


WRITER = TreeWriter()


class _Survey(NamedTuple):
    """What an update found in the tree before it changed anything."""

    foreign: set[Tile]
    """The addresses that have someone else's file, which must not be deleted."""
    altered: list[str]
    """The names of our files that someone has changed since they were published."""
    needs_writing: bool
    """Whether any file may differ from the release."""


@dataclass(frozen=True, slots=True)
class _Update:
    """Brings a tree whose files are from releases `low` to `high` to one release."""

    target: Target
    tiles: TileStore
    release: int
    format: Format
    low: int
    high: int
    just_built: bool

    @property
    def span(self) -> tuple[int, int]:
        """The oldest and newest release that a file may be from while the update runs."""
        return min(self.low, self.release), max(self.high, self.release)

    def run(self) -> int:
        """Update the tree. If this is its first filling, return the number of foreign tiles."""
        target, is_new = self.target, self.target.backend.is_empty()
        survey = _Survey(set(), [], True) if is_new else self._survey()
        begun = begin_update(target, *self.span)
        for name in survey.altered:
            target.set_aside(name)
        if self.low != self.high or not self.low:
            target.backend.remove_drafts()
        foreign = 0 if self.low else len(survey.foreign) + self._clear_other_layers()
        if survey.needs_writing:  # After `recover` this is usually false, which saves hashing.
            self._write_and_delete(survey.foreign, is_new)
        if not is_new:
            self._clear_other_formats()
        finish_update(target, self.release, begun)
        return foreign

    def _survey(self) -> _Survey:
        """Look at the files that may change. Raise StoreError if a foreign file is in the way."""
        target, foreign, altered, needs_writing = self.target, set(), [], False

        def classify(row: TouchedTile) -> Literal["right", "outdated", "unknown"]:
            size = target.backend.size(name := file_name(address_of(row), self.format))
            if size is None and not row.sha256:
                return "right"
            if size is None or size in row.other_sizes:
                return "outdated"
            ref = row.ref(self.format)
            return "right" if ref and target.holds(name, ref.size, ref.sha256) else "unknown"

        for rows in self._map_touched(classify, {self.low, self.high} - {0}):
            needs_writing |= any(verdict != "right" for _, verdict in rows)
            for row in (row for row, verdict in rows if verdict == "unknown"):
                if target.is_ours(tile := address_of(row), name := file_name(tile, self.format)):
                    continue
                if row.other_sizes:
                    altered.append(name)
                elif row.sha256:
                    remedy = (
                        "have `geo-assets verify --repair` move" if target.is_published else "move"
                    )
                    raise StoreError(
                        f"{target.backend.location(name)} is in the way of a tile of "
                        f"{target.layer.name}, and this project did not write it. Nothing was "
                        f"published there.\nChoose another folder, or {remedy} such files aside."
                    )
                else:
                    foreign.add(tile)
        return _Survey(foreign, altered, needs_writing)

    def _clear_other_layers(self) -> int:
        """Delete tiles that another layer of this project left, for example before a rename.

        Returns:
            The number of tiles outside the layer that this project did not make. They are kept.
        """
        target, foreign = self.target, 0
        for column in target.columns():
            present = {
                tile for tile, name, _ in target.files_in(column) if self._has_format(tile, name)
            }
            where = {"layer": target.layer.name, "release": self.span[1], **as_columns(present)}
            outside = [*map(address_of, run(target.connection, "addresses_outside_layer", **where))]
            names = ((tile, file_name(tile, self.format)) for tile in outside)
            ours = [name for tile, name in names if target.is_ours(tile, name)]
            target.backend.delete(ours)
            foreign += len(outside) - len(ours)
        return foreign

    def _clear_other_formats(self) -> None:
        """Delete our tiles from before a change of format, if there may be any."""
        target, (low, high) = self.target, self.span
        between = {"layer": target.layer.name, "low": low, "high": high}
        if low and fetch_one(target.connection, "count_formats", **between).formats == 1:
            return
        for column in target.columns():
            target.backend.delete(
                [
                    name
                    for tile, name, _ in target.files_in(column)
                    if not self._has_format(tile, name) and target.is_ours(tile, name)
                ]
            )

    def _has_format(self, tile: Tile, name: str) -> bool:
        """Return whether a tile's file has the extension of the release's format."""
        return name == file_name(tile, self.format)

    def _write_and_delete(self, foreign: Collection[Tile], is_new: bool) -> None:
        """Write the tiles that differ, and delete those that the release no longer has."""
        target, layer_name = self.target, self.target.layer.name
        between = {"layer": layer_name, "after": self.span[0], "until": self.span[1]}
        total = fetch_one(target.connection, "count_tiles_touched", **between).tiles
        task = Task(f"Publishing {layer_name}", total)
        small_tiles = dict[bytes, bytes]()
        # Hashing every tile again would slow a first build.
        copies_unchecked = self.just_built and not is_s3(target.location)

        def write(row: TouchedTile) -> None:
            if not (ref := row.ref(self.format)):
                return
            name = file_name(ref.tile, self.format)
            if not is_new and target.holds(name, ref.size, ref.sha256):
                return
            if copies_unchecked and ref.size > _SMALL_TILE_BYTES:
                with replacing(Path(target.backend.location(name))) as draft:
                    self.tiles.copy_to(ref, draft)
                return
            data = small_tiles.get(ref.sha256) or self.tiles.get(ref)
            if ref.size <= _SMALL_TILE_BYTES:
                small_tiles[ref.sha256] = data
            target.backend.write(name, data, target.label(ref.sha256, self.format))

        with ThreadPoolExecutor(1) as background:
            flushes = []
            for rows in self._map_touched(write):
                gone = {address_of(row) for row, _ in rows if not row.sha256 and not is_new}
                target.backend.delete([file_name(tile, self.format) for tile in gone - {*foreign}])
                task.advance(len(rows))
                small_tiles.clear()
                # Flush this batch to the disk while the next is being copied.
                flushes.append(background.submit(target.backend.flush))
            for flush in flushes:
                flush.result()

    def _map_touched(
        self, function: Callable[[TouchedTile], T], others: Collection[int] = ()
    ) -> Iterator[list[tuple[TouchedTile, T]]]:
        """Call a function in threads on each tile that may differ, and yield batches of results.

        Args:
            others: The releases whose tile sizes the function needs in `TouchedTile.other_sizes`.
        """
        connection, layer_name = self.target.connection, self.target.layer.name
        threads = max(self.tiles.store.concurrency, self.target.backend.concurrency)
        with (
            tiles_touched(connection, layer_name, self.release, self.span, others) as touched,
            ThreadPoolExecutor(threads) as pool,
        ):
            while rows := touched.fetchmany(_ROWS_AT_ONCE):
                # Each thread takes consecutive tiles, so that two seldom write to the same folder.
                length = min(-(-len(rows) // threads), 128)
                chunks = (rows[start : start + length] for start in range(0, len(rows), length))
                results = pool.map(lambda chunk: [(row, function(row)) for row in chunk], chunks)
                yield [pair for chunk in results for pair in chunk]
