"""Convert the properties of features to canonical JSON.

Equal values give the same text in every file format, so a change of format changes no digest.
"""

import json
import math
import re
import sys
from collections.abc import Iterable, Mapping
from decimal import Decimal
from json.encoder import encode_basestring

_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
_LARGEST = 1.79769313486231e308
"""The largest float with 15 significant digits. Larger floats would round to infinity."""


def storable(text: str) -> str:
    """Replace NUL and lone surrogates, which PostgreSQL cannot store, with U+FFFD."""
    return text if text.isprintable() else _UNSTORABLE.sub("\ufffd", text)


def column_names(names: Iterable[str]) -> list[str]:
    """Return storable, distinct names. The second column named "a" becomes "a_2"."""
    wanted = [*map(storable, names)]
    reserved, taken = set(wanted), dict[str, None]()
    for name in wanted:
        distinct, number = name, 1
        while distinct in taken or (number > 1 and distinct in reserved):
            number += 1
            distinct = f"{name}_{number}"
        taken[distinct] = None
    return list(taken)


def value_text(value: object) -> str | None:
    """Return a value as JSON, or None for null, NaN and empty text.

    A shapefile cannot tell empty text from null. The audit regenerates these texts from `jsonb`, so
    parsing the result and passing it here again must give the same text.
    """
    if isinstance(value, str):
        return encode_basestring(storable(value)) if value else None
    match value:
        case bool():
            return "true" if value else "false"
        case int() if -(2**63) <= value < 2**63:
            return str(value)
        case int() if _needs_text(value):
            return f'"{value}"'
        case int() | float():
            return _number_text(float(value))
        case Decimal():
            is_whole = value.is_finite() and value == value.to_integral_value()
            return value_text(int(value) if is_whole else float(value))
        case None:
            return None
        case bytes():
            return value_text(value.hex())
        case list() | dict():
            return value_text(json.dumps(value, ensure_ascii=False, default=str))
    return value_text(value.tolist() if hasattr(value, "tolist") else str(value))


def _needs_text(integer: int) -> bool:
    """Return whether an integer is too large for a float, or is a 64-bit id that a float rounds."""
    is_unsigned_id = 0 < integer < 2**64 and len(str(integer).rstrip("0")) > 15
    return is_unsigned_id or abs(integer) > sys.float_info.max


def _number_text(value: float) -> str | None:
    if not abs(value) <= _LARGEST:
        if math.isnan(value):
            return None
        if math.isinf(value):
            return '"Infinity"' if value > 0 else '"-Infinity"'
        value = math.copysign(_LARGEST, value)
    number = round(float(f"{value:.15g}"), 15)  # A shapefile keeps only this precision.
    return str(int(number)) if number.is_integer() and abs(number) < 2**63 else repr(number)


def objects(columns: Mapping[str, Iterable[str | None]], count: int) -> list[str]:
    """Return one JSON object for each of `count` rows, given the `value_text` of each cell."""
    if not columns:
        return ["{}"] * count
    members = (_members(name, columns[name]) for name in sorted(columns))
    return [f"{{{','.join(filter(None, row))}}}" for row in zip(*members, strict=True)]


def object_text(properties: Mapping[str, object]) -> str:
    """Return the canonical JSON of one feature's properties, exactly as `objects` writes it."""
    return objects({name: [value_text(value)] for name, value in properties.items()}, 1)[0]


def _members(name: str, texts: Iterable[str | None]) -> list[str | None]:
    start = f"{encode_basestring(name)}:"
    return [text and start + text for text in texts]
