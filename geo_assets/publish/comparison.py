"""Compare every tile in a folder or bucket with a release."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

from geo_assets.core.grid import Tile
from geo_assets.core.locations import is_s3
from geo_assets.core.progress import Task
from geo_assets.ledger.objects import NeededObjects, NeededTile
from geo_assets.ledger.releases import Release
from geo_assets.ledger.tile_store import Column
from geo_assets.publish.marker import Scope
from geo_assets.publish.target import Target, file_name
from geo_assets.sql import scanning

_COLUMNS_AT_ONCE = 32

Depth = Literal["sizes", "labels", "bytes"]
"""What to compare. With "labels", an object in a bucket is judged by the digest in its metadata."""


class FaultyTile(NamedTuple):
    """A file in a tree that is missing, has the wrong bytes or should not be there."""

    kind: Literal["missing", "extra", "wrong"]
    name: str
    tile: Tile
    needed: NeededTile | None
    """The release's tile at that address, or None if the file is extra."""


def scope_of(release: Release) -> Scope:
    """Return the zooms and the file extension that the release uses."""
    return Scope(
        extensions=(release.recipe.extension,), min_zoom=release.min_zoom, max_zoom=release.top_zoom
    )


def faulty_tiles(
    target: Target, release: Release, depth: Depth, scope: Scope | None
) -> Iterator[FaultyTile]:
    """Yield the missing, wrong and extra files.

    Another program's file counts as extra only if its zoom and extension are in `scope`.
    """
    needs = NeededObjects(target.connection, release.layer, [release.number])
    if depth == "sizes":
        columns = _columns_that_differ(target, release)
    else:
        columns = sorted({*needs.columns(), *target.columns()})
    task = Task(f"Checking {target.location}", len(columns))

    def is_right(name: str, needed: NeededTile, size: int | None) -> bool:
        if size != needed.ref.size or depth == "sizes":
            return size == needed.ref.size
        return target.backend.digest(name, trust_label=depth == "labels") == needed.ref.sha256

    with ThreadPoolExecutor(target.backend.concurrency) as pool:
        each = map if depth == "sizes" else pool.map
        for column in columns:
            found = {name: (tile, size) for tile, name, size in target.files_in(column)}
            wanted = {
                file_name(needed.ref.tile, release.recipe.format): needed
                for needed in needs.in_column(column)
                if needed.releases  # Leave out tiles that have been built but not released.
            }
            sizes = [found.pop(name, (None, None))[1] for name in wanted]
            verdicts = list(each(is_right, wanted, wanted.values(), sizes))
            for (name, needed), size, right in zip(wanted.items(), sizes, verdicts, strict=True):
                if not right:
                    yield FaultyTile(
                        "missing" if size is None else "wrong", name, needed.ref.tile, needed
                    )
            for name, (tile, _) in found.items():
                if (scope and scope.covers(tile.z, name)) or target.is_ours(tile, name):
                    yield FaultyTile("extra", name, tile, None)
            task.advance()


def _columns_that_differ(target: Target, release: Release) -> list[Column]:
    """Return the columns whose folders do not have exactly the release's names and sizes."""
    unexpected, differing = set(target.columns()), list[Column]()
    task, suffix = Task(f"Listing {target.location}", release.tiles), release.recipe.extension
    where = {"layer": release.layer, "release": release.number}
    with (
        scanning(target.connection, "sizes_by_column", **where) as cursor,
        ThreadPoolExecutor(target.backend.concurrency if is_s3(target.location) else 1) as pool,
    ):
        while rows := cursor.fetchmany(_COLUMNS_AT_ONCE):
            listings = pool.map(target.backend.files, (f"{row.z}/{row.x}" for row in rows))
            for row, files in zip(rows, listings, strict=True):
                unexpected.discard((row.z, row.x))
                if files != {
                    f"{y}.{suffix}": size for y, size in zip(row.ys, row.sizes, strict=True)
                }:
                    differing.append((row.z, row.x))
                task.advance(len(row.ys))
    return sorted([*unexpected, *differing])
