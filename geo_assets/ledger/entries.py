"""Read and write the ledger, which records the tiles that exist and their work keys."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from geo_assets.core.geometry.tile_extents import lonlat_outlines
from geo_assets.core.grid import Grid, Tile
from geo_assets.ledger.manifest import TileVersion
from geo_assets.ledger.plans import TileContent
from geo_assets.ledger.rows import as_ewkb
from geo_assets.sql import Connection, query, run
from geo_assets.sql.addresses import address_of, as_columns


@dataclass(frozen=True, slots=True)
class LedgerEntry:
    """A tile in the ledger."""

    work_key: bytes
    source_digest: bytes
    content: TileContent
    step_id: UUID
    lost: bool
    """Whether the store is known to lack one of its objects."""


class NewestVersion(NamedTuple):
    """Identifies a tile's newest version."""

    tile: Tile
    built_at: datetime
    empty: bool


def entries_under(connection: Connection, layer_name: str, root: Tile) -> dict[Tile, LedgerEntry]:
    """Return the entries of a tile and of all its descendants."""
    return _entries(run(connection, "entries_under", layer=layer_name, **root._asdict()))


def entries_at(
    connection: Connection, layer_name: str, tiles: Iterable[Tile]
) -> dict[Tile, LedgerEntry]:
    """Return the entries of those of the tiles that exist."""
    return _entries(run(connection, "entries_at", layer=layer_name, **as_columns(tiles)))


def entries_at_lower_zooms(
    connection: Connection, layer_name: str, zoom: int
) -> dict[Tile, LedgerEntry]:
    """Return the entries of the tiles at lower zooms than `zoom`."""
    rows = run(connection, "addresses_above", layer=layer_name, zoom=zoom)
    return entries_at(connection, layer_name, map(address_of, rows))


def earlier_entries(
    connection: Connection, layer_name: str, keys: Mapping[Tile, bytes]
) -> dict[Tile, LedgerEntry]:
    """Return each tile's earlier version that has the given work key, if there is one."""
    parameters = {"keys": list(keys.values()), **as_columns(keys)}
    return _entries(run(connection, "earlier_entries", layer=layer_name, **parameters))


def manifests_of_steps(connection: Connection, step_ids: Iterable[UUID]) -> dict[UUID, UUID]:
    """Return the id of the manifest that each of the steps produced."""
    return dict(run(connection, "datasets_of_steps", steps=list(set(step_ids))))


def _entries(rows: Iterable[Any]) -> dict[Tile, LedgerEntry]:
    return {
        address_of(row): LedgerEntry(
            row.work_key,
            row.source_digest,
            TileContent(
                row.sha256,
                row.size,
                row.valid_px_pct,
                _positions(row.used, row.inputs),
                row.left_out,
            ),
            row.step_id,
            row.lost,
        )
        for row in rows
    }


def _positions(used: list[int], inputs: list[int]) -> tuple[int, ...]:
    """Return the positions in `inputs` of the `used` ones. Both lists number a step's inputs."""
    if used == inputs:
        return tuple(range(len(inputs)))
    position = {number: index for index, number in reversed(list(enumerate(inputs)))}
    return tuple(position[number] for number in used)


def record_versions(
    connection: Connection,
    versions: Sequence[TileVersion],
    *,
    layer: str,
    revision: int,
    step_id: UUID,
    built_at: datetime,
) -> None:
    """Append tile versions to the history. They must be sorted by their tiles' addresses."""
    with connection.cursor().copy(query("copy_tile_versions")) as copy:
        copy.set_types(
            [
                *("text", "int2", "int4", "int4", "int4", "uuid", "timestamptz"),
                *("bytea", "bytea", "bytea", "int4", "float4", "int4[]", "int4[]", "int4"),
            ]
        )
        for tile, *content, inputs, used, left_out in versions:
            rest = inputs, None if used == inputs else used, left_out
            copy.write_row((layer, *tile, revision, step_id, built_at, *content, *rest))


def insert_entries(
    connection: Connection, layer_name: str, grid: Grid, versions: Sequence[NewestVersion]
) -> None:
    """Add entries that point at the versions. The ledger must not have these tiles yet."""
    with connection.cursor().copy(query("copy_tiles")) as copy:
        # In binary, PostGIS reads a geometry as the bytes of its EWKB.
        copy.set_types(["text", "int2", "int4", "int4", "timestamptz", "bool", "bytea"])
        outlines = _outlines([version.tile for version in versions], grid)
        for (tile, built_at, empty), outline in zip(versions, outlines, strict=True):
            copy.write_row((layer_name, *tile, built_at, empty, outline))


def _outlines(tiles: Sequence[Tile], grid: Grid) -> Sequence[bytes | None]:
    if grid.is_web_mercator:  # The database computes these outlines itself.
        return [None] * len(tiles)
    return [bytes.fromhex(as_ewkb(outline)) for outline in lonlat_outlines(tiles, grid)]
