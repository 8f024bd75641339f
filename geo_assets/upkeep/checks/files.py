"""A published copy, against its release."""

from collections.abc import Iterator
from typing import NamedTuple

from geo_assets.delivery import tilejson
from geo_assets.delivery.archives import newest_record
from geo_assets.delivery.target import Target, file_name
from geo_assets.grid import Tile
from geo_assets.lineage.releases import Release, choose_release
from geo_assets.progress import Task
from geo_assets.state.objects import Needed, Needs
from geo_assets.state.status import standing_of
from geo_assets.upkeep.findings import Kind


class FaultyFile(NamedTuple):
    kind: Kind
    name: str
    """On the target's shelf."""
    tile: Tile | None = None
    """None for an archive, and for TileJSON."""
    needed: Needed | None = None


def faulty_files(target: Target, *, deep: bool) -> Iterator[FaultyFile]:
    """Against the served release."""
    connection, layer = target.connection, target.layer.name
    if not (number := standing_of(connection, layer).release):
        return
    if target.archive:
        name, is_right = target.archive, target.is_at(number) and (not deep or _is_whole(target))
    else:
        yield from _faulty_tiles(target, choose_release(connection, layer, number), deep)
        name, is_right = tilejson.FILE_NAME, not tilejson.due_tilejson(target, number)
    if not is_right:
        yield FaultyFile("missing" if target.shelf.size(name) is None else "wrong", name)


def _is_whole(archive: Target) -> bool:
    record, digest = newest_record(archive), archive.shelf.digest(archive.archive)
    return bool(record and digest and record.sha256 == digest.hex())


def _faulty_tiles(target: Target, release: Release, deep: bool) -> Iterator[FaultyFile]:
    """Only what is named like a tile counts; in another format or zoom, only if it is ours."""
    needs, format_ = (
        Needs(target.connection, release.layer, [release.number]),
        release.recipe.format,
    )
    columns = sorted({*needs.columns(), *target.columns()})
    task = Task(f"Checking {target.location}", len(columns))
    for column in columns:
        found = {name: (tile, size) for tile, name, size in target.files_in(column)}
        for needed in (one for one in needs.in_column(column) if one.releases):
            _, size = found.pop(name := file_name(needed.tile, format_), (None, None))
            if size != needed.size or (deep and target.shelf.digest(name) != needed.sha256):
                yield FaultyFile("missing" if size is None else "wrong", name, needed.tile, needed)
        for name, (tile, _) in found.items():
            misleads = (
                name == file_name(tile, format_) and release.min_zoom <= tile.z <= release.top_zoom
            )
            if misleads or target.is_ours(tile, name):
                yield FaultyFile("extra", name, tile)
        task.advance()
