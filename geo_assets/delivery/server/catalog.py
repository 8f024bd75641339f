"""What the server has to offer. A release never changes, so what is learnt of one is kept."""

import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from geo_assets.delivery.description import Description, describe
from geo_assets.delivery.server.line import Line
from geo_assets.errors import LineageError, ProjectError
from geo_assets.grid import Tile
from geo_assets.lineage.releases import choose_release
from geo_assets.project import Layer, Project, load_project
from geo_assets.sql import run

K = TypeVar("K")
V = TypeVar("V")

_LOOK_EVERY = 0.05
"""In seconds, at the served releases: less than a command takes to end after moving one."""
_SIDE = 16
"""Of the squares of tiles that are looked up together."""
_KEPT_SQUARES = 1024
_KEPT_RELEASES = 64


class Stored(NamedTuple):
    work_key: bytes
    sha256: bytes


@dataclass(slots=True)
class Catalog:
    """Its methods are for the event loop. They leave the database to threads."""

    project: Project
    line: Line
    _served: dict[str, int] = field(default_factory=dict)
    _expired: set[tuple[str, int]] = field(default_factory=set)
    _looked_at: float = -1
    _edited_at: int = 0
    _releases: OrderedDict[tuple[str, int], Description] = field(default_factory=OrderedDict)
    _squares: OrderedDict[tuple[str, int, Tile], dict[tuple[int, int], Stored]] = field(
        default_factory=OrderedDict
    )

    async def served(self) -> dict[str, int]:
        """The release of each of the project's layers that has one."""
        if (now := time.monotonic()) - self._looked_at > _LOOK_EVERY:
            await run_in_threadpool(self._look, now)
        return self._served

    async def find(self, name: str, number: int | None = None) -> tuple[Layer, Description]:
        """The layer at that release, or at the served one. Raises a 404."""
        served = await self.served()
        if name not in served or (layer := self.project.layers.get(name)) is None:
            raise HTTPException(404, "There is no such layer, or it has no release yet.")
        key = name, served[name] if number is None else number
        if key in self._expired:
            raise HTTPException(404, f"Release {number} has expired.")
        if (found := self._releases.get(key)) is None:
            found = await run_in_threadpool(self._describe, *key)
        _remember(self._releases, key, found, _KEPT_RELEASES)
        return layer, found

    async def look_up(self, layer: str, release: int, tile: Tile) -> Stored | None:
        key = layer, release, Tile(tile.z, tile.x - tile.x % _SIDE, tile.y - tile.y % _SIDE)
        if (square := self._squares.get(key)) is None:
            square = await run_in_threadpool(self._read_square, *key)
        _remember(self._squares, key, square, _KEPT_SQUARES)
        return square.get((tile.x, tile.y))

    def _look(self, asked_at: float) -> None:
        with self.line.take() as connection:
            if asked_at < self._looked_at:  # Another thread has looked meanwhile.
                return
            started = time.monotonic()
            self._follow_edits()
            rows = run(connection, "served_releases").fetchall()
            self._expired = {(row.name, number) for row in rows for number in row.expired}
            self._served = {
                row.name: row.release for row in rows if row.name in self.project.layers
            }
            self._looked_at = started

    def _follow_edits(self) -> None:
        """While the project file is unsound, the last that was sound stands."""
        with suppress(OSError, ProjectError):
            if (edited_at := self.project.path.stat().st_mtime_ns) != self._edited_at:
                self._edited_at, self.project = edited_at, load_project(self.project.path)

    def _describe(self, layer: str, number: int) -> Description:
        with self.line.take() as connection:
            try:
                return describe(connection, choose_release(connection, layer, number))
            except LineageError as error:
                raise HTTPException(404, str(error)) from None

    def _read_square(self, layer: str, release: int, corner: Tile) -> dict[tuple[int, int], Stored]:
        where = {"layer": layer, "release": release, "side": _SIDE, **corner._asdict()}
        with self.line.take() as connection:
            return {
                row[:2]: Stored(*row[2:]) for row in run(connection, "tiles_in_square", **where)
            }


def _remember(kept: OrderedDict[K, V], key: K, value: V, most: int) -> None:
    kept[key] = value
    kept.move_to_end(key)
    if len(kept) > most:
        kept.popitem(last=False)
