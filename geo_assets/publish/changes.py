"""List the tiles whose bytes differ between two releases."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from geo_assets.core.grid import Tile
from geo_assets.ledger.releases import Release
from geo_assets.sql import Connection, query
from geo_assets.sql.addresses import address_of


@dataclass(frozen=True, slots=True)
class Changes:
    """The tiles that differ between the releases `since` and `release` of a layer."""

    layer: str
    since: int
    release: int
    changed: list[str]
    """The addresses of the tiles that changed or are new, as Z/X/Y."""
    removed: list[str]
    """The addresses of the tiles that no longer exist, as Z/X/Y."""
    files: list[str] = field(repr=False)
    """The files to purge from a cache, as Z/X/Y.EXT.

    If the format changed, a tile is listed with both extensions.
    """
    period: str | None = None
    """The period whose releases were compared, if the layer has periods."""


def changes_between(connection: Connection, before: Release | None, after: Release) -> Changes:
    """Compare two releases. If `before` is None, every tile counts as new."""
    since = before.number if before else 0
    changes = Changes(after.layer, since, after.number, [], [], [])
    for tile, was_there, is_there in differing(connection, after.layer, since, after.number):
        (changes.changed if is_there else changes.removed).append(str(tile))
        changes.files.extend(
            _files(tile, before if was_there else None, after if is_there else None)
        )
    return changes


def changed_files(connection: Connection, before: Release | None, after: Release) -> Iterator[str]:
    """Yield the `files` of `changes_between`, without holding them in memory."""
    since = before.number if before else 0
    for tile, was_there, is_there in differing(connection, after.layer, since, after.number):
        yield from _files(tile, before if was_there else None, after if is_there else None)


def _files(tile: Tile, *releases: Release | None) -> list[str]:
    return sorted({f"{tile}.{release.recipe.extension}" for release in releases if release})


def differing(
    connection: Connection, layer_name: str, since: int, release: int
) -> Iterator[tuple[Tile, bool, bool]]:
    """Yield each tile that differs, and whether the first and the second release have it."""
    with connection.transaction(), connection.cursor("differing") as rows:
        rows.itersize = 5_000
        where = {"layer": layer_name, "since": since, "release": release}
        for row in rows.execute(query("tiles_differing"), where):
            yield address_of(row), row.was_there, row.is_there
