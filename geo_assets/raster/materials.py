"""Load what rendering needs besides the revision: the colours and a scene reader."""

from dataclasses import dataclass

from geo_assets.core.colours import Legend, parse_colour
from geo_assets.core.errors import SceneChanged
from geo_assets.core.keys import Recipe
from geo_assets.core.styles import Classes
from geo_assets.project import ResolvedLayer
from geo_assets.project.references import References, colour_entries
from geo_assets.raster.formats.reading import SceneReader
from geo_assets.raster.render.painting import Painter


@dataclass(frozen=True, slots=True)
class Materials:
    """The objects that all the render jobs of a revision share."""

    reader: SceneReader
    painter: Painter


def load_materials(layer: ResolvedLayer, recipe: Recipe) -> Materials:
    """Load the materials. Raise SceneChanged if a referenced file no longer matches the recipe."""
    references, wanted = layer.references, recipe.references or {}
    found = {str(kind): file.sha256.hex() for kind, file in references.items()}
    if changed := [kind for kind in wanted if kind != "grid" and found.get(kind) != wanted[kind]]:
        raise SceneChanged(
            f"The {changed[0]} of {layer.name} changed after its scenes were read.\nBuild again."
        )
    references = {kind: file for kind, file in references.items() if kind in wanted}
    return Materials(
        SceneReader(recipe, _legend(recipe, references), layer.s3),
        Painter.of(recipe.style, references),
    )


def _legend(recipe: Recipe, references: References) -> Legend | None:
    if not isinstance(style := recipe.style, Classes):
        return None
    colours = {float(value): parse_colour(text) for value, text in (style.table or {}).items()}
    if style.file:
        colours = dict(colour_entries(references["colours"]))
    return Legend(colours, parse_colour(style.other) if style.other else None)
