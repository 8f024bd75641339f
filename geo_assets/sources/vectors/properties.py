"""Properties as JSON that is the same for the same values, whatever format held them."""

import json
import math
from collections.abc import Iterable, Mapping
from json.encoder import encode_basestring
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_assets.sources.faults import Unusable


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
            number = float(f"{value:.15g}")  # As many digits as any format keeps.
            return str(int(number)) if number.is_integer() and abs(number) < 2**63 else repr(number)
        case None:
            return None
        case bytes():
            return value_text(value.hex())
        case np.ndarray():
            return value_text(value.tolist())
        case list() | dict():
            return value_text(json.dumps(value, ensure_ascii=False))
    return value_text(str(value))


def column_texts(name: str, values: NDArray[Any], declared: str) -> list[str | None]:
    """Raises Unusable."""
    if values.dtype.kind == "M":
        return [None if text == "NaT" else f'"{text}"' for text in values.astype(str).tolist()]
    if values.dtype.kind == "f" and declared == "bool":
        return [None if math.isnan(one) else value_text(bool(one)) for one in values.tolist()]
    if values.dtype.kind == "f" and declared.startswith("int"):
        if np.nanmax(np.abs(values), initial=0) >= 2**53:
            raise Unusable(
                f"has both nulls and very large numbers in {name}, which cannot be read exactly.\n"
                "Save that column as text."
            )
        return [None if math.isnan(one) else str(int(one)) for one in values.tolist()]
    if values.dtype.kind == "i":
        return [*map(str, values.tolist())]
    if values.dtype == np.float64 and ((np.abs(values) < 1e15) & (values == values.round())).all():
        return [*map(str, values.astype(np.int64).tolist())]
    if values.dtype == np.float32:
        values = values.astype(str).astype(np.float64)  # 0.1, rather than 0.10000000149.
    return [*map(value_text, values.tolist())]


def objects(columns: Mapping[str, Iterable[str | None]], count: int) -> list[str]:
    """One JSON object for each row, from the columns' texts."""
    if not columns:
        return ["{}"] * count
    members = (_members(name, columns[name]) for name in sorted(columns))
    return [f"{{{','.join(filter(None, row))}}}" for row in zip(*members, strict=True)]


def object_text(properties: Mapping[str, object]) -> str:
    """What `objects` gave, from the values that it stands for."""
    return objects({name: [value_text(value)] for name, value in properties.items()}, 1)[0]


def key_of(text: str | None) -> str | None:
    """A key is the same whether its column holds text or numbers."""
    if text and text[0] == '"':
        return json.loads(text) if "\\" in text else text[1:-1]
    return text


def type_name(declared: str) -> str:
    if declared == "bool":
        return "Boolean"
    return "Number" if declared.startswith(("int", "float")) else "String"


def _members(name: str, texts: Iterable[str | None]) -> list[str | None]:
    start = f"{encode_basestring(name)}:"
    return [text and start + text for text in texts]
