"""Check a layer's `search` setting, and convert its values to the JSON that a STAC API takes.

Each key of the search has a parser here. A parser raises ValueError with the rest of a sentence
that begins with the key's name.
"""

import calendar
import json
import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from typing import Annotated, Any

from pydantic import AfterValidator

_MAX_NESTING = 64
_MAX_PAGE_SIZE = 10_000
_COMPARISONS = {">=": "gte", "<=": "lte", "<>": "neq", "=": "eq", ">": "gt", "<": "lt"}
_GEOMETRIES = re.compile(r"(Multi)?(Point|LineString|Polygon)|GeometryCollection")
_CQL2_TIME_KEYS = ("timestamp", "date", "interval")


def _names(value: object) -> list[str]:
    """Parse a list of names, or one string of names that are separated by commas."""
    names = [name for name in value.split(",") if name] if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise ValueError('must be a list of names in quotes, such as ["aerial"]')
    return list(names)


def _bbox(value: Any) -> list[float]:
    """Parse a bounding box of four numbers, or of six if it has heights."""
    try:
        edges = [float(edge) for edge in (value.split(",") if isinstance(value, str) else value)]
    except (TypeError, ValueError, OverflowError):
        edges = []
    if len(edges) not in (4, 6) or not all(map(math.isfinite, edges)):
        raise ValueError("must be [west, south, east, north] in degrees")
    if not -90 <= edges[1] <= edges[len(edges) // 2 + 1] <= 90:
        raise ValueError("must be [west, south, east, north], with -90 <= south <= north <= 90")
    return edges


def _intersects(value: object) -> object:
    """Return the geometry of a GeoJSON table or string, or of an object's `__geo_interface__`."""
    geometry = _json_object(value) or getattr(value, "__geo_interface__", None)
    if geometry and geometry.get("type") == "Feature":
        geometry = geometry.get("geometry")
    if not (
        isinstance(geometry, dict)
        and _GEOMETRIES.fullmatch(str(geometry.get("type")))
        and geometry.keys() & {"coordinates", "geometries"}
    ):
        raise ValueError('must be a GeoJSON geometry, such as { type = "Point", coordinates = … }')
    return _as_json(geometry)


def _datetime(value: object) -> str:
    """Return an RFC 3339 instant or interval. A year, month or day means that whole period."""
    ends = value.split("/") if isinstance(value, str) else value
    ends = ends if isinstance(ends, list | tuple) else [ends]
    try:
        spans = [_span(end) for end in ends]
    except (ValueError, OverflowError):
        spans = []
    if len(spans) not in (1, 2) or not any(first for first, _ in spans):
        raise ValueError(
            'must be a date, a time or a range, such as "2026", "2026-03-01/2026-06" or '
            '"2026-03-01T12:00:00Z/.."'
        )
    start, end = spans[0][0], spans[-1][1]
    if start and end and start > end:
        raise ValueError("ends before it starts")
    moments = [start] if start == end else [start, end]
    return "/".join(_timestamp(moment) if moment else ".." for moment in moments)


def _span(value: object) -> tuple[datetime | None, datetime | None]:
    """Return the first and the last moment of a period, or (None, None) for an open end."""
    if value in ("", "..", None):
        return None, None
    text = value.isoformat() if isinstance(value, date) else str(value)
    if not (match := re.fullmatch(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?", text)):
        if not re.match(r"\d{4}-\d\d-\d\d[Tt ]", text):
            raise ValueError(text)
        moment = _in_utc(datetime.fromisoformat(text.upper()))
        return moment, moment
    year, month, day = int(match[1]), match[2], match[3]
    first = datetime(year, int(month or 1), int(day or 1), tzinfo=UTC)
    last_month = int(month or 12)
    last_day = int(day or calendar.monthrange(year, last_month)[1])
    return first, datetime(year, last_month, last_day, 23, 59, 59, tzinfo=UTC)


def _in_utc(moment: datetime) -> datetime:
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


def _timestamp(moment: datetime) -> str:
    return _in_utc(moment).isoformat().replace("+00:00", "Z")


def _query(value: object) -> object:
    """Merge one or more conditions into an object of the STAC query extension."""
    query: dict[str, dict[str, object]] = {}
    for part in value if isinstance(value, list) else [value]:
        conditions = _json_object(part)
        if conditions is None and isinstance(part, str):
            conditions = _comparison(part)
        if conditions is None or not all(isinstance(c, dict) for c in conditions.values()):
            raise ValueError('must be a table, such as { "eo:cloud_cover" = { lt = 10 } }')
        for name, condition in conditions.items():
            query[name] = query.get(name, {}) | condition
    return _as_json(query)


def _comparison(text: str) -> dict[str, Any] | None:
    """Read pystac-client's short form, such as "eo:cloud_cover<10", as that library does."""
    if not (match := re.fullmatch(r"([^<>=]+)(>=|<=|<>|=|>|<)(.+)", text)):
        return None
    name, operator, operand = match.groups()
    return {name: {_COMPARISONS[operator]: float(operand) if name == "gsd" else operand}}


def _filter(value: object) -> object:
    """Return CQL2 text as it is, CQL2 JSON as an object, and an empty filter as None."""
    if not value and isinstance(value, str | dict):
        return None
    if isinstance(value, str) and not value.lstrip().startswith("{"):
        return value
    if not (expression := _json_object(value)):
        raise ValueError('must be CQL2 text, or a table such as { op = "<", args = […] }')
    return _as_json(expression, cql2=True)


def _limit(value: object) -> int:
    if type(value) is not int or not 1 <= value <= _MAX_PAGE_SIZE:
        raise ValueError(f"must be a whole number from 1 to {_MAX_PAGE_SIZE}")
    return value


def _boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def _json_object(value: object) -> dict[str, Any] | None:
    """Return the value as a dict if it is a table or a JSON object in a string, and else None."""
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _as_json(value: object, *, cql2: bool = False, key: str = "", depth: int = 0) -> object:
    """Return a copy of a TOML value in which dates and times are text, so that JSON can hold it.

    With `cql2`, each date or time becomes a typed literal such as `{"date": "2026-03-01"}`, unless
    it is already inside one. `key` is the key that holds the value.
    """
    if depth > _MAX_NESTING:
        raise ValueError(f"is nested more than {_MAX_NESTING} deep")
    if isinstance(value, dict):
        return {k: _as_json(v, cql2=cql2, key=k, depth=depth + 1) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(part, cql2=cql2, key=key, depth=depth + 1) for part in value]
    if isinstance(value, date):
        if key == "timestamp" and not isinstance(value, datetime):
            value = datetime.combine(value, time())
        kind = "timestamp" if isinstance(value, datetime) else "date"
        text = _timestamp(value) if isinstance(value, datetime) else value.isoformat()
        return {kind: text} if cql2 and key not in _CQL2_TIME_KEYS else text
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError(f"holds {value}, which is not text, a finite number or a date")


_PARSERS: dict[str, Callable[[Any], object]] = {
    "collections": _names,
    "ids": _names,
    "bbox": _bbox,
    "intersects": _intersects,
    "datetime": _datetime,
    "query": _query,
    "filter": _filter,
    "limit": _limit,
    "check_count": _boolean,
}


def _search(table: dict[str, Any]) -> dict[str, Any]:
    """Parse every key of a search, and leave out the keys that are empty."""
    if unknown := table.keys() - _PARSERS:
        raise ValueError(f"{min(unknown)} is not one of {', '.join(_PARSERS)}")
    search = {}
    for key, value in table.items():
        try:
            parsed = None if value is None else _PARSERS[key](value)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{key} {error}") from None
        if parsed not in (None, [], {}):
            search[key] = parsed
    if search.keys() >= {"bbox", "intersects"}:
        raise ValueError("give bbox or intersects, but not both")
    return search


Search = Annotated[dict[str, Any], AfterValidator(_search)]
