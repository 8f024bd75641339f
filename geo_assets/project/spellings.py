"""Accept a choice in any case and in its usual spellings, such as "JPG" for "jpeg".

The choices are read from the `Literal` types of the settings models, so a new setting needs no code
here. A value that matches no choice is left as it is, for validation to refuse.
"""

import re
from collections.abc import Iterable, Mapping
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from geo_assets.core.grid import WEB_MERCATOR
from geo_assets.project.settings import LayerSettings, is_grid_file

_SYNONYMS = {
    "jpeg": ("jpg", "image/jpeg", "image/jpg"),
    "png": ("image/png",),
    "webp": ("image/webp",),
    "mvt": ("pbf", "application/vndmapboxvectortile"),
    "nearest": ("near", "nearestneighbor", "nearestneighbour"),
    "bilinear": ("linear",),
    "cubic": ("bicubic", "cubicconvolution"),
    "newest": ("latest",),
    "grey": ("gray", "grayscale", "greyscale"),
    "ramp": ("colorramp", "colourramp"),
    "hillshade": ("hillshading", "shadedrelief"),
    "terrain": ("terrainrgb",),
    "mapbox": ("terrainrgb", "mapboxterrainrgb"),
    "terrarium": ("mapzen",),
    WEB_MERCATOR: ("webmercator", "epsg:3857", "googlemapscompatible"),
}
"""Other names of a choice, written as `_folded` gives them."""


def with_canonical_choices(value: object, annotation: object) -> Any:
    """Return a copy of a setting of the annotated type, with its choices in canonical spelling."""
    types = _alternatives(annotation)
    if isinstance(value, str):
        # Where any text is allowed, the value may be a name or a path whose case matters.
        return value if str in types else _canonical(value, _choices(types))
    if isinstance(value, list) and (item_type := _element_type(types, list)):
        return [with_canonical_choices(item, item_type) for item in value]
    if isinstance(value, Mapping):
        table = {
            key: with_canonical_choices(item, type_of_key(annotation, key, value.get("kind")))
            for key, item in value.items()
        }
        if LayerSettings in types and isinstance(table.get("grid"), str):
            table["grid"] = _canonical_grid(table["grid"])
        return table
    return value


def type_of_key(annotation: object, key: str, kind: object = None) -> object:
    """Return the type of a key in a table of the annotated type, or None for an unknown key."""
    types = _alternatives(annotation)
    if key == "kind" and (kinds := _choices(types)):
        return Literal[tuple(kinds)]
    if (model := model_of(annotation, kind)) and key in model.model_fields:
        return model.model_fields[key].annotation
    return _element_type(types, dict)


def model_of(annotation: object, kind: object = None) -> type[BaseModel] | None:
    """Return the model of a table. Among several, `kind` chooses, and the first is the default."""
    models = _models(_alternatives(annotation))
    for model in models:
        kinds = _choices([model])
        if isinstance(kind, str) and _canonical(kind, kinds) in kinds:
            return model
    return models[0] if models else None


def _alternatives(annotation: object) -> list[Any]:
    """Return the members of a union, without their validators."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _alternatives(arguments[0])
    if origin in (Union, UnionType):
        return [member for argument in arguments for member in _alternatives(argument)]
    return [annotation]


def _models(types: list[Any]) -> list[type[BaseModel]]:
    classes = (member for member in types if isinstance(member, type))
    return [member for member in classes if issubclass(member, BaseModel)]


def _element_type(types: list[Any], container: type) -> object:
    return next((get_args(member)[-1] for member in types if get_origin(member) is container), None)


def _choices(types: list[Any]) -> list[Any]:
    """Return the literal values, and the kinds of the models, since a kind can name its table."""
    kinds = [model.model_fields.get("kind") for model in _models(types)]
    members = [*types, *(kind.annotation for kind in kinds if kind)]
    literals = (member for member in members if get_origin(member) is Literal)
    return [choice for literal in literals for choice in get_args(literal)]


def _canonical(text: str, choices: Iterable[Any]) -> Any:
    folded, candidates = _folded(text), list(choices)
    same = (choice for choice in candidates if _folded(str(choice)) == folded)
    synonyms = (choice for choice in candidates if folded in _SYNONYMS.get(choice, ()))
    return next(same, next(synonyms, text))


def _folded(text: str) -> str:
    return re.sub(r"[\s._-]", "", text).casefold()


def _canonical_grid(grid: str) -> str:
    """Match a grid's name against morecantile's, which is slow to import and so is tried last."""
    if is_grid_file(grid):
        return grid
    if _canonical(grid, [WEB_MERCATOR]) == WEB_MERCATOR:
        return WEB_MERCATOR
    import morecantile

    return str(_canonical(grid, morecantile.tms.list()))
