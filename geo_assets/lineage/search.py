"""Find records by place, time and parameter."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import Any

from geo_assets.core.errors import ProjectError
from geo_assets.core.geometry.extents import MAX_RADIUS, circle, lonlat_extent
from geo_assets.core.geometry.lonlat import LONLAT
from geo_assets.core.grid import Bounds
from geo_assets.ledger.rows import as_ewkb
from geo_assets.lineage.records import Record
from geo_assets.sql import Connection, query

KINDS = ("source", "dataset", "manifest")


@dataclass(frozen=True, slots=True)
class Search:
    """The conditions that a record must all meet. Time ranges include their ends."""

    box: Bounds | None = None
    near: tuple[float, float] | None = None
    within: float = 0
    """The distance from `near`, in metres."""
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    since: datetime | None = None
    """The earliest time at which the record was made."""
    until: datetime | None = None
    """The latest time at which the record was made."""
    as_of: datetime | None = None
    """A time at which the record existed and had not been corrected or withdrawn."""
    parameters: Sequence[tuple[str, str]] = ()
    """Keys and values that the record's step must have. Dots in a key select nested objects."""
    kinds: Sequence[str] = KINDS
    limit: int = 100


def search_records(connection: Connection, search: Search) -> tuple[list[Record], bool]:
    """Return the matching records, newest first, and whether the limit left any out."""
    if search.within > MAX_RADIUS:
        raise ProjectError(f"--within is at most {MAX_RADIUS:,} metres.\nUse --box for more.")
    for start, end in ((search.valid_from, search.valid_to), (search.since, search.until)):
        if start and end and start > end:
            raise ProjectError("The time window ends before it begins.\nSwap its two ends.")
    try:
        box = search.box and as_ewkb(lonlat_extent(search.box, LONLAT))
    except ValueError as error:
        raise ProjectError(f"The box cannot be used: {error}.\nGive it in degrees.") from None
    times = ("valid_from", "valid_to", "since", "until", "as_of")
    arguments = {name: getattr(search, name) for name in times} | {
        "box": box,
        "circle": search.near and as_ewkb(circle(*search.near, search.within)),
        "parameters": list(_patterns(search.parameters)) if search.parameters else None,
        "kinds": list(search.kinds),
        "limit": search.limit + 1,
    }
    # The query is not prepared, because a generic plan could not use any index.
    rows = connection.execute(query("search_records"), arguments, prepare=False).fetchall()
    return [*map(Record.of, rows[: search.limit])], len(rows) > search.limit


def _patterns(parameters: Sequence[tuple[str, str]]) -> Iterator[str]:
    """Yield a JSON object for each way to read the values, since `version=1` may mean 1 or "1"."""
    for values in product(*(_readings(text) for _, text in parameters)):
        pattern: dict[str, Any] = {}
        for (key, _), value in zip(parameters, values, strict=True):
            *path, last = key.split(".")
            place = pattern
            for part in path:
                place = place.setdefault(part, {})
                if not isinstance(place, dict):
                    break
            if not isinstance(place, dict) or last in place:
                raise ProjectError(f"The parameter {key} is asked for twice.\nGive it once.")
            place[last] = value
        yield json.dumps(pattern)


def _readings(text: str) -> list[object]:
    with suppress(ValueError):
        return [text, json.loads(json.dumps(json.loads(text), allow_nan=False))]
    return [text]
