"""Publishing a release as z/x/y files, touching only those that differ."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from geo_assets.core.errors import StoreError
from geo_assets.core.formats import EXTENSIONS, Format
from geo_assets.core.grid import Tile
from geo_assets.core.progress import Task
from geo_assets.ledger.serving import tiles_touched
from geo_assets.publish.marking import begin_update, finish_update
from geo_assets.publish.repair import check_unmarked, refuse_another_project, repair_tree
from geo_assets.publish.target import Target, file_name
from geo_assets.publish.target_state import TargetState
from geo_assets.sql import fetch_one, run
from geo_assets.sql.addresses import address_of, as_columns
from geo_assets.storage.store import Store, check_digest, tile_name

T = TypeVar("T")

_ROWS_AT_ONCE = 2048
_SMALL = 4096
"""In bytes. Such a tile is often one of many alike, as over the sea, so it is kept a while."""


def update_tree(
    target: Target, store: Store, release: int, holding: TargetState, *, just_built: bool
) -> int:
    """Returns how many tiles it found, on first filling the tree, that the project did not make."""
    if holding.marker and holding.has_unknown_tiles:
        if holding.origin == "another project":
            refuse_another_project(target, holding.marker)
        repair_tree(target, store, release, holding.marker.scope)
        return 0
    if holding.origin == "no marker":
        agrees, scope = check_unmarked(target, holding)
        if not agrees:
            repair_tree(target, store, release, scope)
            return 0
    if holding.low == holding.high == release:
        begun = begin_update(target, release, release)
        target.destination.remove_drafts()
        finish_update(target, release, begun)
        return 0
    format_ = target.format(release)
    return _Update(target, store, release, format_, holding.low, holding.high, just_built).run()


class _Survey(NamedTuple):
    spared: set[Tile]
    """The addresses at which someone else's file stands."""
    altered: list[str]
    """The files of ours that someone has altered, going by their sizes."""
    is_due: bool
    """Whether any file may differ from the release."""


@dataclass(frozen=True, slots=True)
class _Update:
    """Of a tree whose files are from releases `low` to `high`, to one release."""

    target: Target
    store: Store
    release: int
    format: Format
    low: int
    high: int
    just_built: bool

    @property
    def span(self) -> tuple[int, int]:
        return min(self.low, self.release), max(self.high, self.release)

    def run(self) -> int:
        target, is_new = self.target, self.target.destination.is_empty()
        spared, altered, is_due = _Survey(set(), [], True) if is_new else self._survey()
        begun = begin_update(target, *self.span)
        for name in altered:
            target.set_aside(name)
        if self.low != self.high or not self.low:
            target.destination.remove_drafts()
        foreign = 0 if self.low else len(spared) + self._clear_other_layers()
        if is_due:  # After `recover` it seldom is, and each file need not be hashed again.
            self._apply(spared, is_new)
        if not is_new:
            self._clear_other_formats()
        finish_update(target, self.release, begun)
        return foreign

    def _survey(self) -> _Survey:
        """Refuses someone else's file where a tile belongs."""
        target, found, altered, is_due = self.target, set(), [], False

        def judge(row: Any) -> Literal["right", "expected", "odd"]:
            size = target.destination.size(name := file_name(address_of(row), self.format))
            if size is None and not row.sha256:
                return "right"
            if size is None or size in row.other_sizes:
                return "expected"
            return "right" if target.holds(name, row.size, row.sha256) else "odd"

        for rows in self._each(judge, {self.low, self.high} - {0}):
            is_due |= any(verdict != "right" for _, verdict in rows)
            for row in (row for row, verdict in rows if verdict == "odd"):
                if target.is_ours(tile := address_of(row), name := file_name(tile, self.format)):
                    continue
                if row.other_sizes:
                    altered.append(name)
                elif row.sha256:
                    remedy = (
                        "have `geo-assets verify --repair` move" if target.is_published else "move"
                    )
                    raise StoreError(
                        f"{target.destination.location(name)} is in the way of a tile of "
                        f"{target.layer.name}, and this project did not write it. Nothing was "
                        f"published there.\nChoose another folder, or {remedy} such files aside."
                    )
                else:
                    found.add(tile)
        return _Survey(found, altered, is_due)

    def _clear_other_layers(self) -> int:
        """Remove what another layer of the project left, as under an old name. Counts the rest."""
        target, foreign = self.target, 0
        for column in target.columns():
            present = {
                tile for tile, name, _ in target.files_in(column) if self._is_named(tile, name)
            }
            where = {"layer": target.layer.name, "release": self.span[1], **as_columns(present)}
            strangers = [*map(address_of, run(target.connection, "strangers_to_layer", **where))]
            names = ((tile, file_name(tile, self.format)) for tile in strangers)
            ours = [name for tile, name in names if target.is_ours(tile, name)]
            target.destination.delete(ours)
            foreign += len(strangers) - len(ours)
        return foreign

    def _clear_other_formats(self) -> None:
        """Remove our tiles from before a change of format, if there may be any."""
        target, (low, high) = self.target, self.span
        between = {"layer": target.layer.name, "low": low, "high": high}
        if low and fetch_one(target.connection, "count_formats", **between).formats == 1:
            return
        for column in target.columns():
            others = (file[:2] for file in target.files_in(column) if not self._is_named(*file[:2]))
            target.destination.delete([name for tile, name in others if target.is_ours(tile, name)])

    def _is_named(self, tile: Tile, name: str) -> bool:
        return name == file_name(tile, self.format)

    def _apply(self, spared: Collection[Tile], is_new: bool) -> None:
        target, store, layer = self.target, self.store, self.target.layer.name
        between = {"layer": layer, "after": self.span[0], "until": self.span[1]}
        task = Task(
            f"Publishing {layer}", fetch_one(target.connection, "count_tiles_touched", **between)[0]
        )

        small = dict[bytes, bytes]()

        def write(row: Any) -> None:
            name = file_name(tile := address_of(row), self.format)
            if not row.sha256 or (not is_new and target.holds(name, row.size, row.sha256)):
                return
            stored = tile_name(layer, tile, row.work_key, EXTENSIONS[self.format])
            label = target.label(row.sha256, self.format)
            if not self.just_built or row.size <= _SMALL:
                if (data := small.get(row.sha256)) is None:
                    data = check_digest(store, stored, store.get(stored), row.sha256)
                if row.size <= _SMALL:
                    small[row.sha256] = data
                target.destination.write(name, data, label)
            else:  # Hashing would slow a first build.
                target.destination.copy_in(store, stored, name, label)

        with ThreadPoolExecutor(1) as meanwhile:
            flushes = []
            for rows in self._each(write):
                gone = {address_of(row) for row, _ in rows if not row.sha256 and not is_new}
                target.destination.delete(
                    [file_name(tile, self.format) for tile in gone - {*spared}]
                )
                task.advance(len(rows))
                small.clear()
                flushes.append(
                    meanwhile.submit(target.destination.flush)
                )  # While the next are copied.
            for flush in flushes:
                flush.result()

    def _each(
        self, work: Callable[[Any], T], others: Collection[int] = ()
    ) -> Iterator[list[tuple[Any, T]]]:
        """Some at a time, the tiles that may differ, with what the work made of each."""
        target, threads = (
            self.target,
            max(self.store.concurrency, self.target.destination.concurrency),
        )
        with (
            tiles_touched(
                target.connection, target.layer.name, self.release, self.span, others
            ) as touched,
            ThreadPoolExecutor(threads) as pool,
        ):
            while rows := touched.fetchmany(_ROWS_AT_ONCE):
                # In runs, so that the threads seldom write to the same folder.
                length = min(-(-len(rows) // threads), 128)
                runs = (rows[at : at + length] for at in range(0, len(rows), length))
                done = pool.map(lambda some: [(row, work(row)) for row in some], runs)
                yield [pair for some in done for pair in some]
