"""A published folder, against its release."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from geo_assets.delivery.target import Target, holds
from geo_assets.grid import Tile
from geo_assets.lineage.releases import choose_release
from geo_assets.progress import Task
from geo_assets.state.objects import Needed, Needs
from geo_assets.state.status import standing_of
from geo_assets.upkeep.findings import Kind


class FaultyFile(NamedTuple):
    kind: Kind
    tile: Tile
    path: Path
    needed: Needed | None = None


def faulty_files(target: Target, *, deep: bool) -> Iterator[FaultyFile]:
    """Against the served release.

    Only what is named like a tile counts, and outside the layer's zooms only if it is ours.
    """
    connection, layer = target.connection, target.layer
    if not (number := standing_of(connection, layer).release):
        return
    release, needs = choose_release(connection, layer, number), Needs(connection, layer, [number])
    extension, columns = release.recipe.extension, sorted({*needs.columns(), *target.columns()})
    task = Task(f"Checking {target.folder}", len(columns))
    for column in columns:
        wanted = {one.tile: one for one in needs.in_column(column) if one.releases}
        for tile, needed in wanted.items():
            if kind := _fault(path := target.path(tile, extension), needed, deep):
                yield FaultyFile(kind, tile, path, needed)
        for tile in sorted(set(target.tiles_in(column, extension)) - wanted.keys()):
            path = target.path(tile, extension)
            if release.min_zoom <= tile.z <= release.top_zoom or target.is_ours(tile, path):
                yield FaultyFile("extra", tile, path)
        yield from (
            FaultyFile("extra", *one) for one in target.ours_in_other_formats(column, extension)
        )
        task.advance()


def _fault(path: Path, needed: Needed, deep: bool) -> Kind | None:
    if not path.exists():
        return "missing"
    right = holds(path, needed.size, needed.sha256) if deep else path.stat().st_size == needed.size
    return None if right else "wrong"
