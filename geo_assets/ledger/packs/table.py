"""Read and write the table `pack`, which says where in the store each tile's objects are.

The table is only an index of the packs' own indexes, so no journal record holds its rows.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from geo_assets.core.grid import METATILE_LEVELS, Tile
from geo_assets.ledger.packs.layout import ObjectKind, Pack, PackId
from geo_assets.sql import Connection, fetch_one, query, run
from geo_assets.sql.addresses import address_of, as_columns


class Span(NamedTuple):
    """The place of some bytes in the store."""

    name: str
    start: int = 0
    size: int | None = None
    """None stands for a whole object, as format version 1 stored each tile."""
    pack_size: int | None = None


def record_packs(
    connection: Connection,
    layer_name: str,
    packs: Iterable[Pack],
    written_at: Mapping[PackId, datetime] | None = None,
) -> None:
    """Record packs that are durable. Of two that hold an object, readers use the later one."""
    rows = [
        {
            "layer": layer_name,
            **pack.id.root._asdict(),
            "digest": pack.id.digest,
            "size": pack.size,
            "added_at": written_at and written_at[pack.id],
            "keys": b"".join(pack.keys),
            "sizes": str([list(sizes) for sizes in pack.sizes]).translate({91: "{", 93: "}"}),
        }
        for pack in sorted(packs)  # In one order, so that two commits cannot deadlock.
        if pack.keys
    ]
    connection.cursor().executemany(query("record_pack"), rows)


def forget_packs(connection: Connection, layer_name: str, ids: Collection[PackId]) -> None:
    roots, digests = as_columns(id_.root for id_ in ids), [id_.digest for id_ in ids]
    run(connection, "forget_packs", layer=layer_name, digests=digests, **roots)


def demote_packs(connection: Connection, layer_name: str, ids: Collection[PackId]) -> None:
    """Make readers prefer any other copy of these packs' objects."""
    if ids:
        run(connection, "demote_packs", layer=layer_name, digests=[id_.digest for id_ in ids])


def recorded_pack(connection: Connection, layer_name: str, id_: PackId) -> Pack | None:
    where = {"layer": layer_name, "digest": id_.digest, **id_.root._asdict()}
    row = run(connection, "describe_pack", **where).fetchone()
    return row and Pack(id_, row.size, row.keys, row.sizes)


def recorded_sizes(connection: Connection, layer_name: str) -> dict[PackId, int]:
    """Return the size that each of the layer's packs should have."""
    rows = run(connection, "pack_sizes", layer=layer_name)
    return {PackId(address_of(row), row.digest): row.size for row in rows}


def find_spans(
    connection: Connection, layer_name: str, tiles: Mapping[bytes, Tile]
) -> dict[tuple[bytes, ObjectKind], Span]:
    """Return the place of each packed object of the tiles, which are given by their work keys."""
    deepest = fetch_one(connection, "deepest_pack_root", layer=layer_name).z if tiles else None
    if deepest is None:
        return {}
    nearest = {(tile.ancestor(min(tile.z, deepest)), tile.z) for tile in tiles.values()}
    roots = {
        below.ancestor(zoom)
        for below, own_zoom in nearest
        for zoom in range(max(own_zoom - METATILE_LEVELS, 0), below.z + 1)
    }
    where = {"layer": layer_name, "keys": list(tiles), **as_columns(roots)}
    spans = {}
    for row in connection.execute(query("packs_holding"), where, binary=True):
        pack = Pack(PackId(address_of(row), row.digest), row.size, row.keys, row.sizes)
        name = pack.id.name(layer_name)
        for key, kind, start, size in pack.objects():
            if key in tiles:
                spans[key, kind] = Span(name, start, size, pack.size)
    return spans
