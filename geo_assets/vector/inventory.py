"""Remember which features each file or table gave, so that it need not be read again.

An inventory is only a cache. If it is missing, as after `recover`, its source is read in full.
"""

from collections.abc import Callable, Iterable, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from geo_assets.sql import Connection, query, run
from geo_assets.vector.formats.features import Chunk

Entries = NDArray[Any]
ENTRY = np.dtype([("row", "S16"), ("digest", "S32"), ("key", "<u8"), ("state", "u1")])
"""One row of a source: its raw digest, its feature's digest, its key's hash, and flags."""
FILE_ENTRY = np.dtype([*ENTRY.descr, ("area", "<f8"), ("length", "<f8"), ("degrees", "<f8", 4)])
"""A row of a file also has what the file's statistics need and the index lacks."""
DRAWN, REPAIRED, WITHOUT_GEOMETRY = 1, 2, 4


class Inventory(NamedTuple):
    """The changes to record in one scene's inventory."""

    name: str
    basis: bytes
    """A digest of everything, apart from a table's rows, that decides the entries."""
    parts: Mapping[int, Callable[[], Entries] | None]
    """For each part, a function that returns its entries, or None if they have not changed."""


def key_hashes(keys: Iterable[str]) -> NDArray[np.uint64]:
    """Return 64 bits for each key. Equal ones are checked before a key is said to repeat."""
    return np.frombuffer(
        b"".join(blake2b(key.encode(), digest_size=8).digest() for key in keys), "<u8"
    )


def load_entries(
    connection: Connection, layer_name: str, name: str, basis: bytes, dtype: np.dtype[Any]
) -> Entries | None:
    """Return a scene's entries, or None if none are stored for this basis."""
    where = {"layer": layer_name, "name": name, "basis": basis}
    data, parts = bytearray(), 0
    for row in connection.cursor().stream(query("inventory_of_scene"), where, binary=True):
        data += row.entries
        parts += 1
    return np.frombuffer(data, dtype) if parts else None


def entries_of(chunk: Chunk, dtype: np.dtype[Any]) -> Entries:
    """Return the entry for each row of a chunk."""
    assert chunk.rows.digests is not None
    projected, entries = chunk.projected, np.zeros(len(chunk.positions), dtype)
    entries["row"] = chunk.rows.digests[chunk.positions]
    entries["digest"][projected.drawn] = chunk.features.digests
    entries["key"] = key_hashes(chunk.keys) if chunk.keys else 0
    flags = (
        (projected.drawn, DRAWN),
        (projected.repaired, REPAIRED),
        (projected.without_geometry, WITHOUT_GEOMETRY),
    )
    entries["state"] = sum(mask * flag for mask, flag in flags)
    if dtype == FILE_ENTRY:
        entries["area"] = shapely.area(projected.shapes)
        entries["length"] = shapely.length(projected.shapes)
        entries["degrees"] = projected.degrees
    return entries


def counts_of(states: NDArray[Any]) -> dict[str, Any]:
    """Return the fields of a `VectorInfo` that follow from the flags of its rows."""
    return {
        "repaired": int(np.count_nonzero(states & REPAIRED)),
        "without_geometry": int(np.count_nonzero(states & WITHOUT_GEOMETRY)),
        "outside_grid": int(np.count_nonzero(states & (DRAWN | WITHOUT_GEOMETRY) == 0)),
    }


def of_table(name: str, basis: bytes, entries: Entries, changed: NDArray[Any] | None) -> Inventory:
    """Divide entries that are sorted by `row` by its first byte, so that few parts are rewritten.

    `changed` holds the digests of the rows that came or went, or is None if any may have.
    """
    firsts, dirty = (
        np.ascontiguousarray(rows).view(np.uint8)[::16]
        for rows in (entries["row"], entries["row"] if changed is None else changed)
    )
    parts, is_dirty = (
        np.split(entries, np.searchsorted(firsts, np.arange(1, 256))),
        set(dirty.tolist()),
    )
    return Inventory(
        name,
        basis,
        {n: part.view if n in is_dirty else None for n, part in enumerate(parts) if len(part)},
    )


def record_inventories(
    connection: Connection, layer_name: str, names: list[str], inventories: Iterable[Inventory]
) -> None:
    """Store the changes, and drop the inventories of scenes other than the named ones."""
    run(connection, "drop_other_inventories", layer=layer_name, names=names)
    for name, basis, parts in inventories:
        where = {"layer": layer_name, "name": name, "basis": basis}
        run(connection, "drop_inventory", **where, parts=list(parts))
        for part, entries in parts.items():
            if entries is not None:
                run(connection, "put_inventory", **where, part=part, entries=entries().tobytes())
