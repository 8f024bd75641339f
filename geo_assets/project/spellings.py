"""Accept a setting's value in any letter case and common spelling, such as "JPG" for "jpeg".

The valid choices are read from the `Literal` types of the settings models, so a new setting needs
no code here. A value that matches no choice is left as it is, and validation then refuses it.
"""

import re
from collections.abc import Iterable, Mapping
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from geo_assets.core.grid import WEB_MERCATOR
from geo_assets.project.setting_values import is_grid_file
from geo_assets.project.settings import LayerSettings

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
"""The other names of each choice, in the normalised form that `_folded` returns."""


def with_canonical_choices(value: object, annotation: object) -> Any:
    """Return a copy of a value, in which every choice has its canonical spelling.

    `annotation` is the type that the value should have. Tables and lists are followed recursively.
    """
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
    """Return the type of a key in a table, or None if the table has no such key.

    `annotation` is the type of the table. If that is a union of models, `kind` selects one of them.
    """
    types = _alternatives(annotation)
    if key == "kind" and (kinds := _choices(types)):
        return Literal[tuple(kinds)]
    if (model := model_of(annotation, kind)) and key in model.model_fields:
        return model.model_fields[key].annotation
    return _element_type(types, dict)


def model_of(annotation: object, kind: object = None) -> type[BaseModel] | None:
    """Return the pydantic model in a type annotation, or None if it has none.

    From a union of models, return the model of that `kind`, or else the first model.
    """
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
    """Return the element type of the first list or dict among the types, or None."""
    return next((get_args(member)[-1] for member in types if get_origin(member) is container), None)


def _choices(types: list[Any]) -> list[Any]:
    """Return the values that the `Literal` types allow, and the `kind` of each model.

    A model's kind counts as a choice because `style = "terrain"` is short for a table of that kind.
    """
    kinds = [model.model_fields.get("kind") for model in _models(types)]
    members = [*types, *(kind.annotation for kind in kinds if kind)]
    literals = (member for member in members if get_origin(member) is Literal)
    return [choice for literal in literals for choice in get_args(literal)]


def _canonical(text: str, choices: Iterable[Any]) -> Any:
    """Return the choice that the text spells, or the text itself if it spells none."""
    folded, candidates = _folded(text), list(choices)
    same = (choice for choice in candidates if _folded(str(choice)) == folded)
    synonyms = (choice for choice in candidates if folded in _SYNONYMS.get(choice, ()))
    return next(same, next(synonyms, text))


def _folded(text: str) -> str:
    """Normalise text for comparison, by dropping case, spaces, dots, underscores and hyphens."""
    return re.sub(r"[\s._-]", "", text).casefold()


def _canonical_grid(grid: str) -> str:
    """Return the canonical name of a grid. morecantile is slow to import, so it is asked last."""
    if is_grid_file(grid):
        return grid
    if _canonical(grid, [WEB_MERCATOR]) == WEB_MERCATOR:
        return WEB_MERCATOR
    import morecantile

    return str(_canonical(grid, morecantile.tms.list()))
