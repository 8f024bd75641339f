"""A file's columns as JSON texts, keys and types."""

import json
import math
from json.encoder import encode_basestring
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_assets.core.feature_properties import value_text


def column_texts(values: NDArray[Any], declared: str) -> list[str | None]:
    """Return each value as JSON, or None where it is left out."""
    if declared.startswith("datetime"):  # Some formats have only times, and some only dates.
        texts = (str(one or "").removesuffix("T00:00:00") for one in values.tolist())
        return [*map(value_text, texts)]
    if values.dtype.kind == "f" and declared == "bool":
        return [None if math.isnan(one) else value_text(bool(one)) for one in values.tolist()]
    if values.dtype.kind == "f" and declared.startswith("int"):
        return [None if math.isnan(one) else str(int(one)) for one in values.tolist()]
    if values.dtype.kind == "i":
        return [*map(str, values.tolist())]
    if values.dtype == np.float64 and ((np.abs(values) < 1e15) & (values == values.round())).all():
        return [*map(str, values.astype(np.int64).tolist())]
    if values.dtype == np.float32:
        values = values.astype(str).astype(np.float64)  # 0.1, rather than 0.10000000149.
    items = values.tolist()
    if set(map(type, items)) == {str} and all(items) and "".join(items).isprintable():
        return [*map(encode_basestring, items)]  # The usual text column needs no more care.
    return [*map(value_text, items)]


def key_of(text: str | None) -> str | None:
    """A key is the same whether its column holds text or numbers."""
    if text and text[0] == '"':
        return json.loads(text) if "\\" in text else text[1:-1]
    return text


def type_name(declared: str) -> str:
    if declared == "bool":
        return "Boolean"
    return "Number" if declared.startswith(("int", "float")) else "String"
