"""Apply a layer's `where` to the rows of a file, with SQLite."""

import json
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.vector.formats.columns import column_texts, type_name
from geo_assets.vector.formats.rows import Rows

NEVER = -1
_STEPS_PER_ROW = 100_000
"""A filter is stopped once it has taken this many of SQLite's steps for each row."""
_WORDS = re.compile(r"""'(?:[^']|'')*'|"((?:[^"]|"")*)"|(\w+)""")


def first_zooms(rows: Rows, filters: Sequence[tuple[int, str]], section: str) -> NDArray[Any]:
    """Return the zoom of the first filter that each row passes, or `NEVER`.

    Raises:
        UnusableScene: If a filter is not valid for the rows' columns.
    """
    if not len(rows.shapes):
        return np.zeros(0, np.int16)
    words = [found for _, text in filters for found in _WORDS.findall(text)]
    by_lower = {name.lower(): name for name in rows.columns}
    quoted = {word.replace('""', '"').lower() for word, _ in words if word}
    used = sorted(
        by_lower[word] for word in by_lower.keys() & {*quoted, *(w.lower() for _, w in words)}
    )
    tests = " ".join(f"WHEN ({text}\n) THEN {zoom}" for zoom, text in filters)
    try:
        if unknown := quoted - by_lower.keys():  # SQLite would take such a name for text.
            raise sqlite3.OperationalError(
                f"no such column: {min(unknown)} (text takes 'single quotes')"
            )
        with closing(sqlite3.connect(":memory:")) as database:
            _load(database, rows, used)
            steps = count()
            database.set_progress_handler(lambda: next(steps) > len(rows.shapes), _STEPS_PER_ROW)
            found = database.execute(f"SELECT CASE {tests} ELSE {NEVER} END FROM source")
            zooms = np.array([zoom for (zoom,) in found], np.int16)
        if len(zooms) != len(rows.shapes):
            raise sqlite3.OperationalError("it must test each row by itself")
    except sqlite3.Error as error:
        raise UnusableScene(
            f"cannot be filtered: {error}.\nCorrect where under {section}. The columns are: "
            f"{', '.join(rows.columns) or 'none'}."
        ) from None
    return zooms


def _load(database: sqlite3.Connection, rows: Rows, names: Sequence[str]) -> None:
    """Fill the table `source` with the columns' values as the tiles have them."""
    affinities = (
        "TEXT" if type_name(rows.dtypes[name]) == "String" else "NUMERIC" for name in names
    )
    quoted = ('"' + name.replace('"', '""') + '"' for name in names)
    columns = [*map(" ".join, zip(quoted, affinities, strict=True)), '" row"']
    texts = (column_texts(rows.columns[name], rows.dtypes[name]) for name in names)
    values = [json.loads(f"[{','.join(text or 'null' for text in column)}]") for column in texts]
    database.execute("PRAGMA case_sensitive_like = ON")
    database.execute(f"CREATE TABLE source ({', '.join(columns)})")
    insert = f"INSERT INTO source VALUES ({', '.join('?' * len(columns))})"
    database.executemany(insert, zip(*values, range(len(rows.shapes)), strict=True))
