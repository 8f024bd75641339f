"""Saying exactly what is wrong with a setting."""

import difflib
import re
from collections.abc import Iterable

from pydantic_core import ErrorDetails

from geo_assets.core.styles import KINDS
from geo_assets.project.settings import LayerSettings, ProjectSettings
from geo_assets.project.spellings import model_of, type_of_key

_CLOSE = 0.7
"""The least similarity, from 0 to 1, at which a word is suggested as what was meant."""


def describe_fault(fault: ErrorDetails) -> str:
    location = [part for part in fault["loc"] if isinstance(part, str)]
    kind = location.pop(3) if location[2:3] == ["style"] and location[3:] else None
    key, value = ".".join(location), fault["input"]
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    match fault["type"]:
        case "extra_forbidden" if kind:
            keys = ", ".join(name for name in KINDS[kind].model_fields if name != "kind")
            return f"{key} is not a key of the {kind} style, which has {keys}."
        case "union_tag_invalid":
            return _not_a_choice(f"{key}.kind", fault["ctx"]["tag"], list(KINDS))
        case "union_tag_not_found" | "model_attributes_type":
            return f'{key} cannot be {value!r}: give a table, such as {{ kind = "terrain" }}.'
        case "value_error" if location[:1] == ["layers"] and len(location) == 2:
            return f"{key} {reason}."
        case "extra_forbidden" if re.search("access_key|secret|token", location[-1]):
            return f"{key} has no place in this file. Give credentials in AWS's usual ways."
        case "extra_forbidden" if len(location) == 1 and key in LayerSettings.model_fields:
            return f"{key} belongs to a layer. Move it under [layers.NAME]."
        case "extra_forbidden" if len(location) > 1 and location[-1] in ("database", "store"):
            return f"{key} belongs to the project. Move it above the first [layers.NAME]."
        case "extra_forbidden":
            return _unknown_key(location)
        case "missing":
            return f"{key} is missing. Add it."
        case "literal_error":
            choices = re.findall(r"[^\s,']+", fault["ctx"]["expected"].replace(" or ", " "))
            return _not_a_choice(key, value, choices)
        case "model_type" | "dict_type":
            return f"{key} must be a table. Write each layer under its own [layers.NAME]."
        case _:
            return f"{key} cannot be {value!r}: {reason}."


def _unknown_key(location: list[str]) -> str:
    table: object = ProjectSettings
    for part in location[:-1]:
        table = type_of_key(table, part)
    keys = sorted(model.model_fields) if (model := model_of(table)) else []
    fault = f"{'.'.join(location)} is not a known key."
    if nearest := _nearest(location[-1], keys):
        return f"{fault} The nearest is {nearest}."
    return f"{fault} The keys are {', '.join(keys)}." if keys else f"{fault} Remove it."


def _not_a_choice(key: str, value: object, choices: list[str]) -> str:
    fault, listed = f"{key} cannot be {value!r}", ", ".join(choices)
    if isinstance(value, str) and (nearest := _nearest(value, choices)):
        spelt = nearest if nearest.isdecimal() else f'"{nearest}"'
        return f"{fault}. The nearest is {spelt}; the choices are {listed}."
    return f"{fault}: the choices are {listed}."


def _nearest(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that is close to the word, or else the only one that starts with it."""
    word, candidates = word.lower(), list(choices)
    if close := difflib.get_close_matches(word, candidates, n=1, cutoff=_CLOSE):
        return close[0]
    longer = [choice for choice in candidates if len(word) > 3 and choice.startswith(word)]
    return longer[0] if len(longer) == 1 else None
