"""The tiles whose bytes differ between two releases."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from geo_assets.core.grid import Tile
from geo_assets.ledger.releases import Release
from geo_assets.sql import Connection, query
from geo_assets.sql.addresses import address_of


@dataclass(frozen=True, slots=True)
class Changes:
    layer: str
    since: int
    release: int
    changed: list[str]
    """As Z/X/Y. New tiles are among them."""
    removed: list[str]
    files: list[str] = field(repr=False)
    """Those to purge from a cache, as Z/X/Y.EXT. After a change of format there are two of each."""


def changes_between(connection: Connection, before: Release | None, after: Release) -> Changes:
    """With nothing before, every tile is new."""
    since = before.number if before else 0
    changes = Changes(after.layer, since, after.number, [], [], [])
    for tile, was_there, is_there in differing(connection, after.layer, since, after.number):
        (changes.changed if is_there else changes.removed).append(str(tile))
        had = (release for release, there in ((before, was_there), (after, is_there)) if there)
        changes.files.extend(sorted({f"{tile}.{one.recipe.extension}" for one in had if one}))
    return changes


def differing(
    connection: Connection, layer: str, since: int, release: int
) -> Iterator[tuple[Tile, bool, bool]]:
    """Each tile by its address, and whether the first and the second release have it."""
    with connection.transaction(), connection.cursor("differing") as rows:
        rows.itersize = 5_000
        where = {"layer": layer, "since": since, "release": release}
        for row in rows.execute(query("tiles_differing"), where):
            yield address_of(row), row.was_there, row.is_there
