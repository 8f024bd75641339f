"""Publishing a release as a folder of z/x/y files."""

import os
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geo_assets.delivery.target import Target, copy_out, holds, targets_of
from geo_assets.errors import StoreError
from geo_assets.files import flush_file_system, remove_if_empty
from geo_assets.grid import Tile
from geo_assets.progress import Task
from geo_assets.project import Layer
from geo_assets.sql import Connection, one, run
from geo_assets.sql.addresses import address_of, as_columns
from geo_assets.sql.locks import holding, objects_lock, sharing
from geo_assets.state.serving import tiles_touched
from geo_assets.state.status import standing_of
from geo_assets.store import Store, tile_name

_ROWS_AT_ONCE = 2048


def publish(connection: Connection, store: Store, layer: Layer) -> int:
    """Bring each target to the served release, touching only the files that differ.

    Returns how many tiles it found, on first filling one, that this project did not make.
    """
    with publishing(connection, layer):
        return sum(_publish(target, store) for target in targets_of(connection, layer))


@contextmanager
def publishing(connection: Connection, layer: Layer) -> Iterator[None]:
    """Held from before the pointer moves, so that `verify` never meets a target that lags."""
    with sharing(connection, objects_lock(layer.name)), ExitStack() as locks:
        for lock in sorted(target.lock for target in targets_of(connection, layer)):
            locks.enter_context(holding(connection, lock))
        yield


def _publish(target: Target, store: Store) -> int:
    release, (low, high) = standing_of(target.connection, target.layer).release, target.span()
    if release is None or low == high == release:
        return 0
    update = _Update(target, release, target.extension(release), low, high)
    try:
        target.folder.mkdir(parents=True, exist_ok=True)
        spared, altered = update.strangers() if any(target.folder.iterdir()) else (set(), [])
        target.record_span(*update.span)  # So that the next run finishes, whatever it serves.
        for path in altered:
            target.set_aside(path)
        if low != high or not low:
            remove_if_empty(target.remove_drafts())
        update.clear_other_formats()
        foreign = 0 if low else len(spared) + update.clear_other_layers()
        update.apply(store, spared)
        flush_file_system(target.folder)
    except OSError as error:
        raise StoreError(
            f"Release {release} of {target.layer} cannot be published to {target.folder}: "
            f"{error}.\nFree some space or correct the folder's rights, and build again."
        ) from error
    target.record_span(release, release)
    return foreign


@dataclass(frozen=True, slots=True)
class _Update:
    """Of a folder whose files are from releases `low` to `high`, to one release."""

    target: Target
    release: int
    extension: str
    low: int
    high: int

    @property
    def span(self) -> tuple[int, int]:
        return min(self.low, self.release), max(self.high, self.release)

    def strangers(self) -> tuple[set[Tile], list[Path]]:
        """The addresses at which someone else's file stands, refused if a tile belongs there; and
        the files that we published and someone has altered, going by their sizes."""
        found, altered = set(), []
        with self._touched(published=[self.low, self.high]) as rows:
            for row in rows:
                path = self.target.path(tile := address_of(row), self.extension)
                if not os.path.lexists(path) or path.lstat().st_size in row.other_sizes:
                    continue
                if holds(path, row.size, row.sha256) or self.target.is_ours(tile, path):
                    continue
                if row.other_sizes:
                    altered.append(path)
                elif row.sha256:
                    raise StoreError(
                        f"{path} is in the way of a tile of {self.target.layer}, and this project "
                        "did not write it. Nothing was published there.\nPublish to another "
                        "folder, or have `geo-assets verify --repair` move such files aside."
                    )
                else:
                    found.add(tile)
        return found, altered

    def clear_other_formats(self) -> None:
        """Remove our tiles from before a change of format, if there may be any."""
        target, (low, high) = self.target, self.span
        between = {"layer": target.layer, "low": low, "high": high}
        if low and one(target.connection, "count_formats", **between).formats == 1:
            return
        for column in list(target.columns()):
            for _, path in target.ours_in_other_formats(column, self.extension):
                path.unlink()
                remove_if_empty(path.parents[:2])

    def clear_other_layers(self) -> int:
        """Remove what another layer of the project left, as under an old name. Counts the rest."""
        target, foreign = self.target, 0
        for column in list(target.columns()):
            present = as_columns(target.tiles_in(column, self.extension))
            where = {"layer": target.layer, "release": self.span[1], **present}
            for tile in [*map(address_of, run(target.connection, "strangers_to_layer", **where))]:
                if target.is_ours(tile, path := target.path(tile, self.extension)):
                    path.unlink()
                    remove_if_empty(path.parents[:2])
                else:
                    foreign += 1
        return foreign

    def apply(self, store: Store, spared: Collection[Tile]) -> None:
        layer, folder, thinned, flushes = self.target.layer, self.target.folder, set[Path](), []
        between = {"layer": layer, "after": self.span[0], "until": self.span[1]}
        total = one(self.target.connection, "count_tiles_touched", **between).tiles
        task = Task(f"Publishing {layer}", total)

        def write(rows: list[Any]) -> None:
            for row in rows:
                path = self.target.path(tile := address_of(row), self.extension)
                if row.sha256 and not holds(path, row.size, row.sha256):
                    name = tile_name(layer, tile, row.work_key, self.extension)
                    # A first filling is not checked, since hashing would slow a first build.
                    copy_out(store, name, path, row.sha256 if self.low else None)
                elif not row.sha256 and tile not in spared:
                    path.unlink(missing_ok=True)
                    thinned.update(path.parents[:2])

        with self._touched() as touched, ThreadPoolExecutor(store.concurrency) as pool:
            while rows := touched.fetchmany(_ROWS_AT_ONCE):
                # In runs, so that the threads seldom write to the same folder.
                list(pool.map(write, (rows[at : at + 128] for at in range(0, len(rows), 128))))
                task.advance(len(rows))
                flushes.append(pool.submit(flush_file_system, folder))  # While the next are copied.
            for flush in flushes:
                flush.result()
        remove_if_empty(thinned)

    def _touched(self, published: Collection[int] = ()) -> AbstractContextManager[Any]:
        target, others = self.target, set(published) - {0}
        return tiles_touched(target.connection, target.layer, self.release, self.span, others)
