"""What the server has to offer. What is learnt of a release is kept while the history lasts."""

import time
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from geo_assets.core.errors import LineageError
from geo_assets.core.grid import Tile
from geo_assets.ledger.releases import choose_release
from geo_assets.project import Layer, Project
from geo_assets.publish.description import Description, describe
from geo_assets.server.line import Line
from geo_assets.server.project_file import ProjectFile
from geo_assets.sql import Connection, run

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

    file: ProjectFile
    line: Line
    _served: dict[str, int] = field(default_factory=dict)
    _expired: set[tuple[str, int]] = field(default_factory=set)
    _looked_at: float = -1
    _last_record: Any = None
    _history: int = 0
    """Part of every cache key. It goes up when the journal is replaced by another."""
    _releases: OrderedDict[tuple[int, str, int], Description] = field(default_factory=OrderedDict)
    _squares: OrderedDict[tuple[int, str, int, Tile], dict[tuple[int, int], Stored]] = field(
        default_factory=OrderedDict
    )

    @property
    def project(self) -> Project:
        return self.file.project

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
        key = self._history, name, served[name] if number is None else number
        if key[1:] in self._expired:
            raise HTTPException(404, f"Release {number} has expired.")
        if (found := self._releases.get(key)) is None:
            found = await run_in_threadpool(self._describe, *key[1:])
        _remember(self._releases, key, found, _KEPT_RELEASES)
        return layer, found

    async def look_up(self, layer: str, release: int, tile: Tile) -> Stored | None:
        corner = Tile(tile.z, tile.x - tile.x % _SIDE, tile.y - tile.y % _SIDE)
        key = self._history, layer, release, corner
        if (square := self._squares.get(key)) is None:
            square = await run_in_threadpool(self._read_square, *key[1:])
        _remember(self._squares, key, square, _KEPT_SQUARES)
        return square.get((tile.x, tile.y))

    def _look(self, asked_at: float) -> None:
        self.file.refresh()
        with self.line.take() as connection:
            if asked_at < self._looked_at:  # Another thread has looked meanwhile.
                return
            started = time.monotonic()
            self._follow_history(connection)
            rows = run(connection, "served_releases").fetchall()
            self._expired = {(row.name, number) for row in rows for number in row.expired}
            self._served = {
                row.name: row.release for row in rows if row.name in self.project.layers
            }
            self._looked_at = started

    def _follow_history(self, connection: Connection) -> None:
        """Notice a project that was restored or built again, and so reuses release numbers."""
        if seen := self._last_record:
            now = run(connection, "record_hash", number=seen.number).fetchone()
            self._history += now is None or now.hash != seen.hash
        self._last_record = run(connection, "last_record").fetchone()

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
