"""Turn pydantic's validation errors into sentences that say which setting is wrong, and why."""

import difflib
import re
from collections.abc import Iterable

from pydantic_core import ErrorDetails

from geo_assets.core.locations import shown
from geo_assets.core.styles import KINDS
from geo_assets.project.settings import LayerSettings, ProjectSettings
from geo_assets.project.spellings import model_of, type_of_key

_MIN_SIMILARITY = 0.7
"""The least similarity, from 0 to 1, at which a word is suggested as what was meant."""


def describe_error(error: ErrorDetails) -> str:
    """Return one line that names the invalid setting, the cause and, if possible, the remedy."""
    location = [part for part in error["loc"] if isinstance(part, str)]
    # pydantic inserts a style's kind into the location, but the project file has no such key.
    kind = location.pop(3) if location[2:3] == ["style"] and location[3:] else None
    key, value = ".".join(location), error["input"]
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    match error["type"]:
        case "extra_forbidden" if kind:
            keys = ", ".join(name for name in KINDS[kind].model_fields if name != "kind")
            return f"{key} is not a key of the {kind} style, which has {keys}."
        case "union_tag_invalid":
            return _not_a_choice(f"{key}.kind", error["ctx"]["tag"], list(KINDS))
        case "union_tag_not_found" | "model_attributes_type":
            return f'{key} cannot be {value!r}: give a table, such as {{ kind = "terrain" }}.'
        case "value_error" if location[:1] == ["layers"] and (
            len(location) == 2 or (location[2], len(location)) == ("sublayers", 4)
        ):
            return f"{key} {reason}."
        case "extra_forbidden" if re.search("access_key|secret|token", location[-1]):
            return (
                f"{key} has no place in this file. Give AWS credentials in environment variables, "
                "a profile or a role."
            )
        case "extra_forbidden" if len(location) == 1 and key in LayerSettings.model_fields:
            return f"{key} belongs to a layer. Move it under [layers.NAME]."
        case "extra_forbidden" if len(location) > 1 and location[-1] in ("database", "store"):
            return f"{key} belongs to the project. Move it above the first [layers.NAME]."
        case "extra_forbidden":
            return _unknown_key(location)
        case "missing":
            return f"{key} is missing. Add it."
        case "literal_error":
            choices = re.findall(r"[^\s,']+", error["ctx"]["expected"].replace(" or ", " "))
            return _not_a_choice(key, value, choices)
        case "model_type" | "dict_type":
            return f"{key} must be a table. Write each layer under its own [layers.NAME]."
        case _:
            return (
                f"{key} cannot be {shown(value) if isinstance(value, str) else value!r}: {reason}."
            )


def _unknown_key(location: list[str]) -> str:
    """Describe an unknown key, and suggest the nearest key or list all the keys of its table."""
    table: object = ProjectSettings
    for part in location[:-1]:
        table = type_of_key(table, part)
    keys = sorted(model.model_fields) if (model := model_of(table)) else []
    problem = f"{'.'.join(location)} is not a known key."
    if nearest := _nearest(location[-1], keys):
        return f"{problem} The nearest is {nearest}."
    return f"{problem} The keys are {', '.join(keys)}." if keys else f"{problem} Remove it."


def _not_a_choice(key: str, value: object, choices: list[str]) -> str:
    """Describe a value that is not among the choices, and suggest the nearest choice."""
    problem, listed = f"{key} cannot be {value!r}", ", ".join(choices)
    if isinstance(value, str) and (nearest := _nearest(value, choices)):
        as_toml = nearest if nearest.isdecimal() else f'"{nearest}"'
        return f"{problem}. The nearest is {as_toml}; the choices are {listed}."
    return f"{problem}: the choices are {listed}."


def _nearest(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that is most similar to the word, or None if no choice is similar.

    A choice also counts as similar if it is the only one that starts with the word.
    """
    word, candidates = word.lower(), list(choices)
    if close := difflib.get_close_matches(word, candidates, n=1, cutoff=_MIN_SIMILARITY):
        return close[0]
    longer = [choice for choice in candidates if len(word) > 3 and choice.startswith(word)]
    return longer[0] if len(longer) == 1 else None
