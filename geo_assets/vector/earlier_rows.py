"""Recognise the rows that a changed file had before, so that their geometries are not parsed."""

import pickle
from hashlib import sha256
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_assets.vector.changes import Comparer
from geo_assets.vector.formats.rows import Rows
from geo_assets.vector.index import DigestLookup, Index
from geo_assets.vector.inventory import DRAWN, Entries


def row_digests(rows: Rows, names: list[str], zooms: NDArray[Any]) -> NDArray[Any]:
    """Hash everything that decides each row's feature, as the reader has handed it over.

    Equal rows may get different digests, which costs only time.
    """
    types = [(name, rows.dtypes[name], rows.columns[name].dtype.str) for name in names]
    common = sha256(repr([rows.crs, types]).encode()).digest()
    columns = [rows.shapes, zooms, *(rows.columns[name] for name in names)]
    values = zip(repeat(common), *(column.tolist() for column in columns), strict=False)
    return np.array([sha256(data).digest() for data in map(pickle.dumps, values)], "S16")


class EarlierRows:
    """The inventory of a file as the newest revision has it."""

    def __init__(self, entries: Entries, comparer: Comparer, *, has_keys: bool) -> None:
        self._entries, self._comparer, self._has_keys = entries, comparer, has_keys
        self._lookup = DigestLookup(entries["row"])

    def keep_known(self, digests: NDArray[Any]) -> tuple[NDArray[np.bool_], Entries, Index]:
        """Keep the features of the known rows. Return their mask, entries and rows in the index."""
        found = self._lookup.find(digests)
        entries = self._entries[found[is_known := found >= 0]]
        is_drawn, places = entries["state"] & DRAWN > 0, self._comparer.find(entries["digest"])
        stays = is_drawn & (places >= 0)
        if self._has_keys:
            self._comparer.stays[places[stays]] = True
        else:
            stays[stays.copy()] = self._comparer.keep_firsts(entries["digest"][stays])
        is_known[is_known.copy()] = is_recalled = stays | ~is_drawn
        return is_known, entries[is_recalled], self._comparer.before[places[stays]]
