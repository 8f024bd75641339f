"""Refusing a user's values that the journal could not hold as they are."""

import math
import re
from collections.abc import Mapping

from geo_assets.core.errors import LineageError


def is_storable(text: str) -> bool:
    """Whether PostgreSQL can hold the text: it has no NUL and no lone surrogate."""
    return not re.search(r"[\x00\ud800-\udfff]", text)


def check_json(value: object, path: str) -> None:
    """Raises LineageError, naming the part that JSON, or PostgreSQL, would refuse or alter."""
    match value:
        case Mapping():
            for key, one in value.items():
                if not isinstance(key, str):
                    raise LineageError(f"{path} has the key {key!r}, which is not JSON.\nUse text.")
                check_json([key], path)
                check_json(one, f"{path}.{key}")
        case list() | tuple():
            for position, one in enumerate(value):
                check_json(one, f"{path}[{position}]")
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
