"""Remember which features each file or table gave, so that it need not be read again.

An inventory is only a cache. If it is missing, as after `recover`, its source is read in full.
"""

from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geo_assets.sql import Connection, query, run

Entries = NDArray[Any]
ENTRY = np.dtype([("row", "S16"), ("digest", "S32"), ("key", "<u8"), ("state", "u1")])
"""One row of a source: a table's digest of it, its feature's digest, its key's hash, and flags."""
DRAWN, REPAIRED, WITHOUT_GEOMETRY = 1, 2, 4
_ENTRIES_PER_PART = 1 << 18


class Inventory(NamedTuple):
    """The changes to record in one scene's inventory."""

    name: str
    basis: bytes
    """A digest of everything, apart from a table's rows, that decides the entries."""
    parts: Mapping[int, Entries | None]
    """The entries of each part, or None if the stored ones are still right."""


def key_hashes(keys: Iterable[str]) -> NDArray[np.uint64]:
    """Return 64 bits for each key. Equal ones are checked before a key is said to repeat."""
    return np.frombuffer(
        b"".join(blake2b(key.encode(), digest_size=8).digest() for key in keys), "<u8"
    )


def load_entries(
    connection: Connection, layer_name: str, name: str, basis: bytes
) -> Entries | None:
    """Return a scene's entries, or None if none are stored for this basis."""
    where = {"layer": layer_name, "name": name, "basis": basis}
    parts = [
        row.entries for row in connection.execute(query("inventory_of_scene"), where, binary=True)
    ]
    return np.frombuffer(b"".join(parts), ENTRY) if parts else None


def of_file(name: str, basis: bytes, entries: Entries) -> Inventory:
    starts = range(0, len(entries) or 1, _ENTRIES_PER_PART)
    return Inventory(
        name, basis, {n: entries[at : at + _ENTRIES_PER_PART] for n, at in enumerate(starts)}
    )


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
        {n: part if n in is_dirty else None for n, part in enumerate(parts) if len(part)},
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
                run(connection, "put_inventory", **where, part=part, entries=entries.tobytes())
