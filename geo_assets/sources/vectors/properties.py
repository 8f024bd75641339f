"""Properties as JSON that is the same for the same values, whatever format held them."""

import json
import math
from collections.abc import Iterable, Mapping
from json.encoder import encode_basestring


def value_text(value: object) -> str | None:
    """None for a null, and for empty text, which a shapefile cannot tell from one."""
    if isinstance(value, str):
        return encode_basestring(value) if value else None
    match value:
        case bool():
            return "true" if value else "false"
        case int() if abs(value) < 2**63:
            return str(value)
        case int() | float():
            if not math.isfinite(value):
                return None
            number = round(float(f"{value:.15g}"), 15)  # As much as a shapefile keeps.
            return str(int(number)) if number.is_integer() and abs(number) < 2**63 else repr(number)
        case None:
            return None
        case bytes():
            return value_text(value.hex())
        case list() | dict():
            return value_text(json.dumps(value, ensure_ascii=False))
    return value_text(value.tolist() if hasattr(value, "tolist") else str(value))


def objects(columns: Mapping[str, Iterable[str | None]], count: int) -> list[str]:
    """One JSON object for each row, from the columns' texts."""
    if not columns:
        return ["{}"] * count
    members = (_members(name, columns[name]) for name in sorted(columns))
    return [f"{{{','.join(filter(None, row))}}}" for row in zip(*members, strict=True)]


def object_text(properties: Mapping[str, object]) -> str:
    """What `objects` gave, from the values that it stands for."""
    return objects({name: [value_text(value)] for name, value in properties.items()}, 1)[0]


def _members(name: str, texts: Iterable[str | None]) -> list[str | None]:
    start = f"{encode_basestring(name)}:"
    return [text and start + text for text in texts]
