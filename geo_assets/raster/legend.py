"""Say what the colours of a raster layer's tiles stand for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from geo_assets.core.colours import Colour, colour_text, parse_colour
from geo_assets.core.keys import Recipe
from geo_assets.core.styles import Classes, Coloured, Terrain
from geo_assets.project import ResolvedLayer
from geo_assets.project.references import colour_entries
from geo_assets.raster.formats.bands import palette_of
from geo_assets.raster.proposal.samples import look_at
from geo_assets.raster.render.painting import Painter, decoded_height
from geo_assets.sources.files import SceneFiles

_MOST_STOPS = 32
_MOST_ALIKE = 4
"""If more of a palette's entries have one colour, they are padding and not classes."""


@dataclass(frozen=True, slots=True)
class Key:
    """A map's legend."""

    kind: Literal["ramp", "classes"]
    entries: list[tuple[float, str]]
    """Values in rising order, each with its colour."""


def key_of(layer: ResolvedLayer, recipe: Recipe, scene: Sequence[SceneFiles]) -> Key | None:
    """Return the legend, or None if the style has none or its colour file has since changed.

    `scene` holds the scene, if there is one, from whose palette classes take their colours.
    """
    style, file = recipe.style, layer.references.get("colours")
    if (digest := (recipe.references or {}).get("colours")) and digest != (
        file and file.sha256.hex()
    ):
        return None
    entries: Sequence[tuple[float, Colour]]
    if isinstance(style, Coloured) and style.has_values:
        stops = Painter.of(style, {"colours": file} if file and digest else {}).stops
        chosen = np.unique(np.linspace(0, len(stops) - 1, _MOST_STOPS).round().astype(int))
        return Key("ramp", [(stops[index][0], colour_text(stops[index][1])) for index in chosen])
    if not isinstance(style, Classes):
        return None
    if file and digest:
        entries = colour_entries(file)
    elif style.table:
        entries = [(int(value), parse_colour(colour)) for value, colour in style.table.items()]
    else:
        band = recipe.bands[0] if recipe.bands else 1
        palettes = look_at(layer, scene, lambda opened: palette_of(opened.dataset(), band))
        palette = next(filter(None, palettes), {})
        uses = Counter(palette.values())
        entries = [entry for entry in palette.items() if uses[entry[1]] <= _MOST_ALIKE]
    shown = [(value, colour_text(colour)) for value, colour in sorted(entries) if colour[3]]
    return Key("classes", shown) if shown else None


def reading_of(rgba: Sequence[int], recipe: Recipe, key: Key | None) -> dict[str, object] | None:
    """Return the height or the classes that a tile's pixel stands for, if it holds either."""
    red, green, blue, alpha = rgba
    if alpha and isinstance(recipe.style, Terrain):
        return {"height": round(decoded_height(rgba, recipe.style), 2)}
    if not (alpha and key and key.kind == "classes" and recipe.quality is None):
        return None
    colour = colour_text((red, green, blue, alpha))
    classes = [value for value, listed in key.entries if listed == colour]
    return {"classes": classes, "colour": colour} if classes else None
