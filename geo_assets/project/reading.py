"""Reading a project file, and saying exactly what is wrong with a bad one."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path, PurePath

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from geo_assets.errors import ProjectError
from geo_assets.locations import S3Access, redacted
from geo_assets.project.model import Layer, Project
from geo_assets.project.paths import resolve
from geo_assets.project.settings import (
    LAYER_NAME,
    STATE_FOLDER,
    LayerSettings,
    ProjectSettings,
    S3Settings,
    Target,
    is_archive,
)
from geo_assets.styles import KINDS

FILE_NAME = "geo-assets.toml"


def project_path(path: str | os.PathLike[str] | None = None) -> Path:
    """The given file or folder, else `GEO_ASSETS_PROJECT`, else the working folder."""
    chosen = Path(path or os.environ.get("GEO_ASSETS_PROJECT") or FILE_NAME)
    chosen = chosen / FILE_NAME if chosen.is_dir() else chosen
    return chosen.parent.resolve() / chosen.name


def load_project(path: str | os.PathLike[str] | None = None) -> Project:
    """The project at `path`, or at the default place. Raises ProjectError."""
    file = project_path(path)
    return parse_project(read_text(file), file)


def read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise ProjectError(
            f"There is no project file at {file}.\n"
            "Start one with `geo-assets init SOURCE`, or name yours in GEO_ASSETS_PROJECT."
        ) from None
    except UnicodeDecodeError:
        raise ProjectError(f"{file} is not UTF-8 text.\nSave it again as UTF-8.") from None


def latest(layer: Layer) -> Layer:
    """The layer as the file that it follows describes it now."""
    return load_project(layer.follows).select(layer.name)[0] if layer.follows else layer


def parse_project(text: str, file: Path) -> Project:
    try:
        return make_project(tomllib.loads(text), file)
    except tomllib.TOMLDecodeError as error:
        raise ProjectError(
            f"{file} is not valid TOML: {error}.\nCorrect that line. Text needs straight "
            'quotes, paths need "/" between folders, and the file must be UTF-8.'
        ) from None


def make_project(document: Mapping[str, object], file: Path, s3: S3Access | None = None) -> Project:
    """From what a project file holds. `s3` takes the place of its `[s3]` table."""
    settings, folder = _validated(document, file), file.parent
    _check_names(settings.layers)
    outputs = [("store", resolve(folder, settings.store))] + [
        (f"layers.{name}.publish", resolve(folder, target))
        for name, layer in settings.layers.items()
        for target in layer.publish
    ]
    _check_outputs([(key, PurePath(place)) for key, place in outputs], settings.layers, folder)
    written = frozenset(place for _, place in outputs)
    s3 = s3 or S3Access(**settings.s3.model_dump())
    store = resolve(folder, settings.store)
    return Project(
        path=file,
        database=os.environ.get("GEO_ASSETS_DATABASE_URL") or settings.database,
        store=store,
        s3=s3,
        layers={
            name: Layer(
                name, one, folder, written, S3Access(**dict(one.s3)) if one.s3 else s3, store, s3
            )
            for name, one in settings.layers.items()
        },
    )


def _validated(document: Mapping[str, object], file: Path) -> ProjectSettings:
    try:
        return ProjectSettings.model_validate(document)
    except ValidationError as error:
        faults = "\n".join(f"  {redacted(_describe(fault))}" for fault in error.errors())
    # Out here, so that pydantic's own message, which quotes the values, is not its context.
    raise ProjectError(f"{file} needs correcting:\n{faults}")


def _describe(fault: ErrorDetails) -> str:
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


def _check_names(names: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if not LAYER_NAME.fullmatch(name):
            raise ProjectError(
                f"{name!r} cannot name a layer.\n"
                'Use up to 63 of A-Z, a-z, 0-9, "_" and "-", and do not start with "-".'
            )
        # Dagster's names have no hyphen, and some file systems have no case.
        other = seen.setdefault(name.lower().replace("-", "_"), name)
        if other != name:
            raise ProjectError(
                f'Layers {other} and {name} differ only in case or in "-" and "_".\nRename one.'
            )


def check_export(project: Project, location: str) -> str:
    """The place in its one spelling. Raises ProjectError unless tiles may go there."""
    try:
        place = resolve(Path.cwd(), TypeAdapter(Target).validate_python(location))
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise ProjectError(f"{redacted(location)!r} is no place to export to: {reason}.") from None
    is_file = re.search(r"[{}]|\.(gpkg|zip|tar|gz|tiff?|sqlite|db)$", place, re.IGNORECASE)
    if not is_archive(place) and (is_file or Path(place).is_file()):
        raise ProjectError(
            f"{place} is no folder or archive.\nName the folder that is to hold Z/X/Y, or a file "
            "that ends in .pmtiles or .mbtiles."
        )
    layers = project.layers.values()
    outputs = [("store", project.store), ("the export", place)]
    outputs += [(f"layers.{one.name}.publish", at) for one in layers for at in one.targets]
    sources = {layer.name: layer.settings for layer in layers}
    _check_outputs([(key, PurePath(at)) for key, at in outputs], sources, project.path.parent)
    for layer in layers:
        if not is_archive(place) and PurePath(place).is_relative_to(
            resolve(layer.folder, layer.source)
        ):
            raise ProjectError(
                f"{place} lies in the source of {layer.name}, so its tiles would be read as "
                "scenes.\nExport to a folder outside it."
            )
    return place


def _check_outputs(
    outputs: list[tuple[str, PurePath]], layers: Mapping[str, LayerSettings], folder: Path
) -> None:
    cluster = "the embedded database", PurePath(resolve(folder, f"{STATE_FOLDER}/postgres"))
    for (key, path), (other_key, other) in combinations([*outputs, cluster], 2):
        if path.is_relative_to(other) or other.is_relative_to(path):
            raise ProjectError(
                f"{key} ({path}) and {other_key} ({other}) overlap.\nGive each a folder of its own."
            )
    for name, layer in layers.items():
        for key, path in outputs:
            if PurePath(resolve(folder, layer.source)).is_relative_to(path):
                raise ProjectError(
                    f"layers.{name}.source lies in {key} ({path}), so tiles would be read as "
                    f"scenes.\nPoint {key} at a folder of its own."
                )
