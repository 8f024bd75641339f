"""Choose which of a STAC item's assets a layer reads, and propose such a choice for `init`."""

import re
from typing import NamedTuple

from geo_assets.core.errors import SourceError
from geo_assets.core.expressions import as_name, parse_expression, position_of
from geo_assets.core.masks import usual_mask
from geo_assets.project import Layer
from geo_assets.project.model import Choice
from geo_assets.sources.file_names import is_raster
from geo_assets.sources.stac.item import Item
from geo_assets.sources.stac.links import Json

_COLOURS = (("red", "green", "blue"), ("b04", "b03", "b02"), ("sr_b4", "sr_b3", "sr_b2"))


class ChosenAssets(NamedTuple):
    """The assets of one item that make its scene."""

    keys: list[str]
    """The assets to draw, then the expression's operands in order of name, and then the mask."""
    are_operands: bool
    """Whether the expression names assets, and not the bands of one asset."""


def choose_assets(item: Item, layer: Layer) -> ChosenAssets:
    """Return the assets that the layer's settings choose.

    Raises:
        SourceError: If the item lacks a named asset, or if there is no single raster to default to.
    """
    settings = layer.settings
    mask = [settings.mask.asset] if settings.mask and settings.mask.asset else []
    if missing := [key for key in (*settings.asset, *mask) if key not in item.assets]:
        if missing[0] not in settings.asset:
            raise SourceError(
                f"Item {item.id} has no asset {missing[0]!r}; its assets are "
                f"{', '.join(item.assets)}. Nothing was changed.\n"
                f"Correct mask.asset under [layers.{layer.name}], or exclude the item."
            )
        raise _refusal(item, layer, f"has no asset {missing[0]!r}")
    rasters = [key for key in _rasters(item) if key not in mask]
    drawn = settings.asset or (["visual"] if "visual" in rasters else rasters)
    if settings.expression:
        names = parse_expression(settings.expression).names
        operands = [_asset_named(name, item, settings.asset) for name in names]
        found = [key for key in operands if key is not None]
        if len(found) == len(names) and not settings.chosen_bands:
            colours = drawn if settings.expression_ranks else []
            return ChosenAssets([*colours, *found, *mask], True)
        if len(drawn) != 1 or (found and not settings.asset and rasters[1:]):
            raise _unknown_name(
                item, layer, names[operands.index(None)] if None in operands else ""
            )
    if not settings.asset and len(drawn) != 1:
        raise _refusal(item, layer, f"has {len(drawn)} rasters")
    return ChosenAssets([*drawn, *mask], False)


def propose_assets(item: Item) -> list[Choice]:
    """Choose the colour assets if an item has no default, and a mask if it has a known one."""
    rasters = _rasters(item)
    masks = {key: found for key in rasters if (found := usual_mask(key, asset=key))}
    others = {key.lower(): key for key in rasters if key not in masks}
    choices = []
    colours = next((names for names in _COLOURS if others.keys() >= set(names)), None)
    if colours and "visual" not in others:
        choices.append(Choice("asset", [others[name] for name in colours], "red, green and blue"))
    return choices + [Choice("mask", *found) for found in masks.values() if others][:1]


def _asset_named(name: str, item: Item, listed: list[str]) -> str | None:
    """Find an operand among the layer's list of assets, the item's keys, or their common names."""
    if listed[1:] and (position := position_of(name, listed)) is not None:
        return listed[position]
    rasters = _rasters(item)
    matches = [key for key in rasters if as_name(key) == name]
    matches += [key for key in rasters if as_name(key).casefold() == name.casefold()]
    matches += [key for key in rasters if _common_name(item.assets[key]) == name]
    return matches[0] if matches else None


def _common_name(asset: Json) -> object:
    """Return the common name of an asset's only band, as STAC 1.0 or 1.1 gives it."""
    match asset.get("eo:bands") or asset.get("bands") or [asset]:
        case [dict() as band]:
            return band.get("common_name") or band.get("eo:common_name")
    return None


def _rasters(item: Item) -> list[str]:
    return [key for key, asset in item.assets.items() if _is_data_raster(key, asset)]


def _is_data_raster(key: str, asset: Json) -> bool:
    """Return whether an asset is a raster, and is not a thumbnail or an overview."""
    href, roles = str(asset.get("href")), asset.get("roles")
    labels = [key, *roles] if isinstance(roles, list) else [key]
    has_suffix = is_raster(href) or is_raster(re.split("[?#]", href)[0])
    is_preview = "thumbnail" in labels or "overview" in labels
    return (has_suffix or str(asset.get("type")).startswith("image/")) and not is_preview


def _refusal(item: Item, layer: Layer, problem: str) -> SourceError:
    return SourceError(
        f"Item {item.id} {problem}; its assets are {', '.join(item.assets)}. Nothing was changed.\n"
        f'Set asset = "NAME" under [layers.{layer.name}], or set it to a list with one name for '
        "each band. You can also exclude the item."
    )


def _unknown_name(item: Item, layer: Layer, name: str) -> SourceError:
    numbered = [f"b{number}" for number in range(1, len(layer.settings.asset) + 1)]
    names = [*map(as_name, _rasters(item)), *(numbered if numbered[1:] else ())]
    problem = f"has no asset {name}, which the expression uses" if name else "has no single raster"
    return SourceError(
        f"Item {item.id} {problem}. Nothing was changed.\nCorrect expression under "
        f"[layers.{layer.name}], or exclude the item. The names are {', '.join(names)}."
    )
