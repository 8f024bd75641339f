"""Convert the columns of a vector file to JSON values, feature keys and TileJSON type names."""

import json
import math
from json.encoder import encode_basestring
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_assets.core.feature_properties import value_text


def column_texts(values: NDArray[Any], declared: str) -> list[str | None]:
    """Return each value as JSON text, or None for a value that the tile leaves out, such as null.

    `declared` is the column's type in the file. The array's own type may differ, because integers
    and booleans arrive as floats if the column holds a null.
    """
    if declared.startswith("datetime"):
        # Some formats store a date as a time at midnight. Both must give the same text.
        texts = (str(value or "").removesuffix("T00:00:00") for value in values.tolist())
        return [*map(value_text, texts)]
    if values.dtype.kind == "f" and declared == "bool":
        return [None if math.isnan(value) else value_text(bool(value)) for value in values.tolist()]
    if values.dtype.kind == "f" and declared.startswith("int"):
        return [None if math.isnan(value) else str(int(value)) for value in values.tolist()]
    if values.dtype.kind == "i":
        return [*map(str, values.tolist())]
    if values.dtype == np.float64 and ((np.abs(values) < 1e15) & (values == values.round())).all():
        return [*map(str, values.astype(np.int64).tolist())]
    if values.dtype == np.float32:
        # Converting through text gives 0.1, where a direct conversion gives 0.10000000149.
        values = values.astype(str).astype(np.float64)
    items = values.tolist()
    if set(map(type, items)) == {str} and all(items) and "".join(items).isprintable():
        return [*map(encode_basestring, items)]  # This is a fast path for ordinary text.
    return [*map(value_text, items)]


def key_of(text: str | None) -> str | None:
    """Return a JSON value as a feature's key. The number 7 and the text "7" give the same key."""
    if text and text[0] == '"':
        return json.loads(text) if "\\" in text else text[1:-1]
    return text


def type_name(declared: str) -> str:
    """Return the name that TileJSON uses for a column's type."""
    if declared == "bool":
        return "Boolean"
    return "Number" if declared.startswith(("int", "float")) else "String"
