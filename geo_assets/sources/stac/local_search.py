"""Apply a layer's `search` to the items of a catalog that has no API to do so."""

import operator
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from geo_assets.core.errors import ProjectError
from geo_assets.sources.stac.item import Item
from geo_assets.sources.stac.links import CatalogError, Json

Test = Callable[[Item], bool]

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(["eq", "="], operator.eq),
    **dict.fromkeys(["neq", "<>"], operator.ne),
    **dict.fromkeys(["lt", "<"], operator.lt),
    **dict.fromkeys(["lte", "<="], operator.le),
    **dict.fromkeys(["gt", ">"], operator.gt),
    **dict.fromkeys(["gte", ">="], operator.ge),
    "in": lambda value, choices: value in choices,
}
_TEXT_COMPARISON = re.compile(
    r"""[\s(]*"?([\w:.]+)"?\s*(<=|>=|<>|=|<|>)\s*"""
    r"(?:(?i:(?:timestamp|date)\s*\(\s*)?'([^']*)'|([-+.\d]+))[\s)]*"
)
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, ShapelyError)


def item_filter(search: Json, layer_name: str) -> Test:
    """Return a test of whether an item is one that the search asks for.

    Raises:
        ProjectError: If the search has a condition that only an API can evaluate.
    """
    tests: list[Test] = []
    if ids := set(search.get("ids", ())):
        tests.append(lambda item: item.id in ids)
    if collections := set(search.get("collections", ())):
        tests.append(lambda item: item.collection in collections)
    if interval := search.get("datetime"):
        tests.append(_during(interval))
    try:
        if "bbox" in search or "intersects" in search:
            tests.append(
                _touching(_box(search["bbox"]) if "bbox" in search else shape(search["intersects"]))
            )
        for name, conditions in search.get("query", {}).items():
            tests += [_comparison(name, *condition) for condition in conditions.items()]
        tests += _cql2_tests(search.get("filter"))
    except _MALFORMED:
        raise ProjectError(
            f"layers.{layer_name}.search has a geometry or a condition that cannot be applied to a "
            "static catalog.\nUse comparisons of properties that are joined by AND, such as "
            '"eo:cloud_cover < 20", or make source the root of a STAC API.'
        ) from None
    return lambda item: all(test(item) for test in tests)


def _during(interval: str) -> Test:
    ends = [None if end == ".." else datetime.fromisoformat(end) for end in interval.split("/")]
    start, end = ends[0], ends[-1]

    def test(item: Item) -> bool:
        first, last = item.time("start_datetime", "datetime"), item.time("end_datetime", "datetime")
        if not (first := first or last):
            raise CatalogError(f"item {item.id} has no datetime to search by", "Give it one.")
        # A range that ends with a day ends at 23:59:59, and includes the rest of that second.
        is_later = end is not None and first.replace(microsecond=0) > end
        return not is_later and not (start and (last or first) < start)

    return test


def _touching(area: BaseGeometry) -> Test:
    shapely.prepare(area)

    def test(item: Item) -> bool:
        try:
            if isinstance(item.geometry, dict):
                return area.intersects(shapely.make_valid(shape(item.geometry)))
            # An item that does not say where it is may lie in the area, so it is kept.
            return not isinstance(item.bbox, list) or area.intersects(_box(item.bbox))
        except _MALFORMED:
            raise CatalogError(f"item {item.id} has a malformed geometry or bbox") from None

    return test


def _box(edges: list[float]) -> BaseGeometry:
    """Return the area of a bounding box, which may have heights and may cross the antimeridian."""
    (west, south), (east, north) = edges[:2], edges[len(edges) // 2 :][:2]
    spans = [(west, east)] if west <= east else [(west, 180), (-180, east)]
    corners = (shapely.MultiPoint([(left, south), (right, north)]) for left, right in spans)
    return shapely.union_all([points.envelope for points in corners])


def _comparison(name: str, operation: str, operand: object) -> Test:
    """Compare a property. As in an API, an item that lacks the property does not match."""
    compare = _COMPARISONS[operation]

    def test(item: Item) -> bool:
        own = {"id": item.id, "collection": item.collection}
        value = item.properties.get(name.removeprefix("properties."), own.get(name))
        try:
            if (moment := _as_time(value)) and (other := _as_time(operand)):
                return bool(compare(moment, other))
            is_number = isinstance(value, int | float) and isinstance(operand, str)
            return value is not None and bool(
                compare(value, float(str(operand)) if is_number else operand)
            )
        except (TypeError, ValueError):
            raise CatalogError(
                f"the {name} of item {item.id}, {value!r}, cannot be compared with {operand!r}",
                "Correct the item or the search.",
            ) from None

    return test


def _as_time(value: object) -> datetime | None:
    """Parse a date or a time, so that two in different forms or zones compare rightly."""
    if not (isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value)):
        return None
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _cql2_tests(expression: object) -> list[Test]:
    """Translate a conjunction of comparisons in CQL2. Raise ValueError for anything else."""
    match expression:
        case None:
            return []
        case str():
            parts = [
                _TEXT_COMPARISON.fullmatch(part) for part in re.split(r"(?i) and ", expression)
            ]
            if all(parts):
                return [
                    _comparison(part[1], part[2], part[3] or part[4] or "")
                    for part in parts
                    if part
                ]
        case {"op": "and", "args": list() as parts_in_json}:
            return [test for part in parts_in_json for test in _cql2_tests(part)]
        case {"op": str() as operation, "args": [{"property": str() as name}, operand]}:
            if isinstance(operand, dict):
                operand = operand.get("timestamp") or operand.get("date") or operand
            if not isinstance(operand, dict):
                return [_comparison(name, operation, operand)]
    raise ValueError(expression)
