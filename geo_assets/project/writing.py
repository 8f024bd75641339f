"""Add a layer to a project file, while keeping the file's comments and formatting."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel
from tomlkit.items import InlineTable, Item

from geo_assets.core.errors import ProjectError
from geo_assets.core.files import replacing
from geo_assets.core.styles import AnyStyle, style_settings
from geo_assets.project.model import Choice, Project
from geo_assets.project.reading import parse_project, read_text


def with_layer(file: Path, name: str, choices: Sequence[Choice]) -> tuple[str, Project]:
    """Return the project file's text with a layer added, and the project that this text describes.

    Nothing is written. The file need not exist yet.

    Raises:
        ProjectError: If the name is taken, or if the new text is not a valid project file.
    """
    document = tomlkit.parse(read_text(file) if file.exists() else "")
    if name in document.get("layers", {}):
        raise ProjectError(
            f"{file.name} already has a layer {name}, with another source.\n"
            "Name the new one with --layer, or change source in the file."
        )
    if isinstance(document.get("layers"), InlineTable):
        raise ProjectError(
            f"{file.name} has its layers in an inline table, so no layer can be added.\n"
            "Write each layer under its own [layers.NAME]."
        )
    text = _add(document, name, choices)
    return text, parse_project(text, file)


def with_setting(file: Path, layer_name: str, key: str, value: object) -> str:
    """Return the project file's text with one setting added to a layer. Nothing is written."""
    document: Any = tomlkit.parse(read_text(file))
    document["layers"][layer_name][key] = value
    return tomlkit.dumps(document)


def layer_text(name: str, choices: Sequence[Choice]) -> str:
    """Return the TOML text of a `[layers.NAME]` table that holds these settings."""
    return _add(tomlkit.document(), name, choices).strip()


def setting_text(key: str, value: object) -> str:
    """Return one setting as a line of TOML."""
    return f"{key} = {_item(value).as_string()}"


def _add(document: tomlkit.TOMLDocument, name: str, choices: Sequence[Choice]) -> str:
    """Add a layer's table to the document, with each reason as a comment, and return the text."""
    table = tomlkit.table()
    for key, value, reason in sorted(choices, key=lambda choice: choice.key == "sublayers"):
        if key == "sublayers" and isinstance(value, dict):
            table[key] = {part: own.model_dump(exclude_unset=True) for part, own in value.items()}
            continue
        item = _item(value)
        if reason:
            # A reason may quote a scene's metadata, but a TOML comment allows no control character.
            item.comment(re.sub(r"[\x00-\x1f\x7f]", " ", reason)).trivia.comment_ws = "  "
        item.trivia.trail = "\n"
        table[key] = item
    document.setdefault("layers", tomlkit.table(is_super_table=True))[name] = table
    return tomlkit.dumps(document)


def _item(value: object) -> Item:
    """Convert a setting's value, which may be a model such as a style, to TOML on one line."""
    if isinstance(value, AnyStyle):
        value = style_settings(value)
    elif isinstance(value, BaseModel):
        value = value.model_dump(exclude_defaults=True) or True
    return tomlkit.value(_inline(value))


def _inline(value: object, key: str = "") -> str:
    """Format a value as one line of TOML, as a person would write it: 3.0 as 3, for example."""
    match value:
        case dict():
            pairs = (f"{name} = {_inline(member, name)}" for name, member in value.items())
            return f"{{ {', '.join(pairs)} }}"
        case [only] if key == "stretch":
            return _inline(only)
        case list():
            return f"[{', '.join(map(_inline, value))}]"
        case float() if value.is_integer() and abs(value) < 1e15:
            return str(int(value))
    return tomlkit.item(value).as_string()


def save(file: Path, text: str) -> None:
    """Replace a file of settings atomically, and keep its permissions."""
    with replacing(file.resolve()) as draft:
        # The file may hold a password, so the new file must be as private as the old one.
        draft.touch(file.stat().st_mode & 0o777 if file.exists() else 0o666)
        draft.write_text(text, encoding="utf-8")
