"""Saying exactly what is wrong with a setting."""

import difflib
import re
from collections.abc import Iterable

from pydantic_core import ErrorDetails

from geo_assets.project.s3_settings import S3Settings
from geo_assets.project.settings import LayerSettings, ProjectSettings
from geo_assets.styles import KINDS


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
        case "extra_forbidden" if location[-2:-1] == ["s3"] and len(location) != 3:
            nearest = _nearest(location[-1], S3Settings.model_fields)
            return f"{key} is not a known key. The nearest is {nearest}."
        case "extra_forbidden" if len(location) == 1 and key in LayerSettings.model_fields:
            return f"{key} belongs to a layer. Move it under [layers.NAME]."
        case "extra_forbidden" if len(location) > 1 and location[-1] in ("database", "store"):
            return f"{key} belongs to the project. Move it above the first [layers.NAME]."
        case "extra_forbidden":
            model = ProjectSettings if len(location) == 1 else LayerSettings
            nearest = _nearest(location[-1], model.model_fields)
            return f"{key} is not a known key. The nearest is {nearest}."
        case "missing":
            return f"{key} is missing. Add it."
        case "literal_error":
            choices = re.findall(r"\w+", fault["ctx"]["expected"].replace(" or ", " "))
            return _not_a_choice(key, value, choices)
        case "model_type" | "dict_type":
            return f"{key} must be a table. Write each layer under its own [layers.NAME]."
        case _:
            return f"{key} cannot be {value!r}: {reason}."


def _not_a_choice(key: str, value: object, choices: list[str]) -> str:
    nearest = _nearest(str(value), choices)
    spelt = nearest if nearest.isdecimal() else f'"{nearest}"'
    return (
        f"{key} cannot be {value!r}. The nearest is {spelt}; the choices are {', '.join(choices)}."
    )


def _nearest(word: str, choices: Iterable[str]) -> str:
    return difflib.get_close_matches(word.lower(), list(choices), n=1, cutoff=0)[0]
