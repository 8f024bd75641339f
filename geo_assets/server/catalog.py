"""Find the layers, releases and tiles that requests ask for, and cache the database's answers."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from geo_assets.core.errors import LineageError, ProjectError
from geo_assets.core.grid import Bounds, Tile
from geo_assets.core.periods import pyramid_name
from geo_assets.ledger.releases import Release, choose_release
from geo_assets.ledger.tile_store import TileObject, TileRef, TileStore
from geo_assets.project import Layer, Project, load_project
from geo_assets.publish.description import Description, describe
from geo_assets.server.connections import ReadOnlyPool
from geo_assets.sql import Connection, run
from geo_assets.storage.store import Store

K = TypeVar("K")
V = TypeVar("V")

_Square: TypeAlias = dict[Tile, TileObject]
"""The tiles of a square that are not empty."""

_REFRESH_SECONDS = 0.05
"""How long the list of served releases is cached.

A command takes longer than this to exit, so a request that follows it sees its new release.
"""
_SQUARE_SIDE = 16
"""Tiles are looked up in squares with this many on a side, because maps ask for neighbours."""
_CACHED_SQUARES = 512
_CACHED_RELEASES = 4096


class ProjectFile:
    """The last valid version of a project file that may be edited, and the store that it names."""

    def __init__(self, project: Project, store_of: Callable[[Project], Store]) -> None:
        self.project, self.store = project, store_of(project)
        self._store_of, self._edited_at = store_of, 0

    def refresh(self) -> None:
        """Read the file again if it has changed. A missing or invalid file is ignored."""
        with suppress(OSError, ProjectError):
            if (edited_at := self.project.path.stat().st_mtime_ns) != self._edited_at:
                project = load_project(self.project.path)
                self.project, self.store = project, self._store_of(project)
                self._edited_at = edited_at


@dataclass(slots=True)
class Catalog:
    """A cached view of the project's releases.

    Call the public methods from the event loop. They run their queries in threads.
    """

    project_file: ProjectFile
    pool: ReadOnlyPool
    is_public: bool = False
    """Whether only the served releases may be found."""
    _served: dict[str, int] = field(default_factory=dict)
    _layers: dict[str, Layer] = field(default_factory=dict)
    """The layers and periods that are served, which are too slow to make for each request."""
    _layers_made_for: object = None
    _expired: set[tuple[str, int]] = field(default_factory=set)
    _refreshed_at: float = -1
    _refresh_lock: threading.Lock = field(default_factory=threading.Lock)
    _last_record: Any = None
    _generation: int = 0
    """A counter in every cache key, which rises when the project's journal is replaced."""
    _releases: OrderedDict[tuple[int, str, int], Description] = field(default_factory=OrderedDict)
    _squares: OrderedDict[tuple[int, str, int, Tile], _Square] = field(default_factory=OrderedDict)

    @property
    def project(self) -> Project:
        return self.project_file.project

    @property
    def store(self) -> Store:
        return self.project_file.store

    async def served_releases(self) -> dict[str, int]:
        """Return the number of the served release of each layer and period that has one."""
        if (now := time.monotonic()) - self._refreshed_at > _REFRESH_SECONDS:
            await run_in_threadpool(self._refresh, now)
        return self._served

    def periods(self, layer_name: str) -> list[str]:
        """Return a layer's periods in order, as `served_releases` last found them."""
        prefix = pyramid_name(layer_name, "")
        return sorted(name.removeprefix(prefix) for name in self._served if name.startswith(prefix))

    async def describe_whole(self, layer_name: str) -> Description:
        """Describe a layer's newest period, with bounds that cover all those that are served."""
        names = [pyramid_name(layer_name, period) for period in self.periods(layer_name)]
        parts = [(await self.find_release(name))[1] for name in names]
        return replace(
            parts[-1],
            bounds=_around([part.bounds for part in parts]),
            grid_bounds=_around([part.grid_bounds for part in parts]),
        )

    async def find_release(
        self, layer_name: str, number: int | None = None
    ) -> tuple[Layer, Description]:
        """Return a layer and the description of one of its releases, by default the served one.

        The name may be that of a period. For a layer with periods, the default is the newest.

        Raises:
            HTTPException: With status 404, if there is no such layer or release, or it has expired.
        """
        served = await self.served_releases()
        if layer_name not in served and number is None and (periods := self.periods(layer_name)):
            layer_name = pyramid_name(layer_name, periods[-1])
        layer = self._layers.get(layer_name) if layer_name in served else None
        if not (layer or number is None or self.is_public):  # Its first release may be staged.
            layer = self.project.find(layer_name)
        if layer is None or (layer_name not in served and layer.settings.period):
            raise HTTPException(404, "There is no such layer or period, or it has no release yet.")
        if self.is_public and number not in (None, served[layer_name]):
            raise HTTPException(404, "Only the current release is served. Leave out the number.")
        number = served[layer_name] if number is None else number
        if (layer_name, number) in self._expired:
            raise HTTPException(404, f"Release {number} has expired. Ask for a later release.")
        key = self._generation, layer_name, number
        if (description := self._releases.get(key)) is None:
            description = await run_in_threadpool(self._describe, layer_name, number)
        _cache(self._releases, key, description, _CACHED_RELEASES)
        return layer, description

    async def find_tile(
        self, release: Release, tile: Tile, *, again: bool = False
    ) -> TileObject | None:
        """Locate a tile, or return None if it is empty or absent. With `again`, skip the cache."""
        corner = Tile(tile.z, tile.x - tile.x % _SQUARE_SIDE, tile.y - tile.y % _SQUARE_SIDE)
        key = self._generation, release.layer, release.number, corner
        if again or (square := self._squares.get(key)) is None:
            square = await run_in_threadpool(self._read_square, release, corner)
        _cache(self._squares, key, square, _CACHED_SQUARES)
        return square.get(tile)

    def _refresh(self, requested_at: float) -> None:
        """Read the project file, and the served and expired releases, again."""
        with self._refresh_lock:
            if requested_at < self._refreshed_at:  # Another thread has just done so.
                return
            self.project_file.refresh()
            with self.pool.connection() as connection:
                started = time.monotonic()
                last_record = self._last_record
                self._detect_replaced_journal(connection)
                rows = run(connection, "served_releases").fetchall()
                if self._last_record != last_record:
                    self._expired = set(run(connection, "expired_releases"))
            if (self.project, [row.name for row in rows]) != self._layers_made_for:
                found = ((row.name, self.project.find(row.name)) for row in rows)
                self._layers = {name: layer for name, layer in found if layer}
                self._layers_made_for = self.project, [row.name for row in rows]
            self._served = {row.name: row.release for row in rows if row.name in self._layers}
            self._refreshed_at = started

    def _detect_replaced_journal(self, connection: Connection) -> None:
        """Invalidate the caches if the journal no longer has the last record that was seen.

        A project that was restored, or built again from nothing, reuses release numbers.
        """
        if previous := self._last_record:
            current = run(connection, "record_hash", number=previous.number).fetchone()
            if current is None or current.hash != previous.hash:
                self._generation += 1
        self._last_record = run(connection, "last_record").fetchone()

    def _describe(self, layer_name: str, number: int) -> Description:
        with self.pool.connection() as connection:
            try:
                return describe(connection, choose_release(connection, layer_name, number))
            except LineageError as error:
                raise HTTPException(404, str(error)) from None

    def _read_square(self, release: Release, corner: Tile) -> _Square:
        where = {"layer": release.layer, "release": release.number, **corner._asdict()}
        with self.pool.connection() as connection:
            rows = run(connection, "stored_tiles_in_square", side=_SQUARE_SIDE, **where)
            refs = [
                TileRef(Tile(corner.z, x, y), work_key, release.recipe.format, digest, size)
                for x, y, work_key, digest, size in rows
            ]
            located = TileStore(connection, self.store, release.layer).locate(refs)
        return {found.ref.tile: found for found in located}


def _around(boxes: list[Bounds]) -> Bounds:
    west, south, east, north = zip(*boxes, strict=True)
    return min(west), min(south), max(east), max(north)


def _cache(cache: OrderedDict[K, V], key: K, value: V, capacity: int) -> None:
    """Store or refresh an entry, and drop the least recently used one if the cache is too large."""
    cache[key] = value
    cache.move_to_end(key)
    if len(cache) > capacity:
        cache.popitem(last=False)
