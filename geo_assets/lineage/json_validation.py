"""Refuse a user's values if the journal could not store them unchanged."""

import math
import re
from collections.abc import Mapping

from geo_assets.core.errors import LineageError


def is_storable(text: str) -> bool:
    """Return whether PostgreSQL can store the text, which must have no NUL or lone surrogate."""
    return not re.search(r"[\x00\ud800-\udfff]", text)


def check_json(value: object, path: str) -> None:
    """Raise LineageError for any part of the value that JSON or PostgreSQL would refuse or alter.

    `path` is what the error calls the value.
    """
    match value:
        case Mapping():
            for key, item in value.items():
                if not isinstance(key, str):
                    raise LineageError(f"{path} has the key {key!r}, which is not JSON.\nUse text.")
                check_json([key], path)
                check_json(item, f"{path}.{key}")
        case list() | tuple():
            for position, item in enumerate(value):
                check_json(item, f"{path}[{position}]")
        case str() if is_storable(value):
            pass
        case float() if math.isfinite(value):
            pass
        case None | int():
            pass
        case _:
            raise LineageError(
                f"{path} is {value!r:.80}, which is not JSON. Nothing was recorded.\n"
                "Use dicts, lists, text, finite numbers, booleans and None."
            )
