"""Adding a layer to a project file, keeping what its author wrote."""

from pathlib import Path

import tomlkit
from tomlkit.items import InlineTable

from geo_assets.errors import ProjectError
from geo_assets.files import replacing
from geo_assets.project.model import LayerSettings, Project
from geo_assets.project.reading import parse_project, read_text

_COMMENTS = {
    "zoom": "measured: the top zoom holds the scenes' full detail",
    "block_zoom": "the size of a Dagster partition; changing it renders nothing",
}


def with_layer(file: Path, name: str, settings: LayerSettings) -> tuple[str, Project]:
    """The file's text with one more layer, and the project that it would describe."""
    document = tomlkit.parse(read_text(file) if file.exists() else "")
    if name in document.get("layers", {}):
        raise ProjectError(
            f"{file.name} already has a layer {name}, with another source.\n"
            "Name the new one with --layer, or change source in the file."
        )
    if isinstance(document.get("layers"), InlineTable):
        raise ProjectError(
            f"{file.name} has its layers on one line, to which none can be added.\n"
            "Write each under its own [layers.NAME]."
        )
    text = _add(document, name, settings)
    return text, parse_project(text, file)


def layer_text(name: str, settings: LayerSettings) -> str:
    return _add(tomlkit.document(), name, settings).strip()


def _add(document: tomlkit.TOMLDocument, name: str, settings: LayerSettings) -> str:
    table = tomlkit.table()
    for key, value in settings.model_dump(exclude_unset=True, exclude_none=True).items():
        item = tomlkit.item(value)
        table[key] = item.comment(_COMMENTS[key]) if key in _COMMENTS else item
    document.setdefault("layers", tomlkit.table(is_super_table=True))[name] = table
    return tomlkit.dumps(document)


def save(file: Path, text: str) -> None:
    with replacing(file.resolve()) as draft:
        # The file may hold a password, so a private one stays private.
        draft.touch(file.stat().st_mode & 0o777 if file.exists() else 0o666)
        draft.write_text(text, encoding="utf-8")
