"""Turn a layer's settings and its listing into scenes that can be drawn."""

from collections.abc import Sequence

from geo_assets.core.keys import Recipe
from geo_assets.core.styles import Coloured, Python
from geo_assets.ledger.plans import Submit
from geo_assets.project import ResolvedLayer
from geo_assets.project.references import colour_entries
from geo_assets.raster.proposal import measure
from geo_assets.raster.render.functions import apply_function, load_function
from geo_assets.raster.render.pixels import Image, Pixels
from geo_assets.raster.style_units import check_style_units
from geo_assets.raster.survey import survey_scenes
from geo_assets.raster.treatment import treat_scenes
from geo_assets.sources.balance_file import load_balance
from geo_assets.sources.cutline import load_cutline, load_redacted_area
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.scene import Scene
from geo_assets.sources.scene_errors import MeasurementNeeded


def prepare(
    layer: ResolvedLayer,
    listing: list[SceneFiles],
    known: Sequence[Scene] = (),
    known_under: Recipe | None = None,
    *,
    rehash: bool = False,
    submit: Submit | None = None,
) -> tuple[ResolvedLayer, list[Scene]]:
    """Return the layer with any missing settings chosen, and its inspected scenes.

    The choices depend only on the listing, so a clean build would make the same ones.

    Args:
        known: The scenes of the previous revision. Those that are unchanged are not read again.
        known_under: The recipe under which `known` were inspected.
        rehash: Hash every file again, even if its size and time are unchanged.
        submit: Runs a function in a worker. With it, many scenes are inspected in parallel.
    """

    def survey(layer: ResolvedLayer) -> tuple[ResolvedLayer, list[Scene]]:
        reinspect = layer.recipe != known_under
        scenes = survey_scenes(
            layer, listing, known, rehash=rehash, reinspect=reinspect, submit=submit
        )
        if reinspect:  # With an unchanged recipe, a dark delivery is no reason to doubt the style.
            check_style_units(layer, scenes)
        return layer, treat_scenes(layer, scenes, known)

    _check_references(layer)
    try:
        return survey(layer)
    except MeasurementNeeded:
        pass
    return survey(measured(layer, listing))


def measured(layer: ResolvedLayer, listing: list[SceneFiles]) -> ResolvedLayer:
    """Return the layer with every setting chosen that the project file leaves open."""
    return measure(layer, listing, _try_function)


def _check_references(layer: ResolvedLayer) -> None:
    """Load the files that the settings name, so that a fault in one stops the build early."""
    recipe, references = layer.recipe, layer.references
    if cutline := references.get("cutline"):
        load_cutline(cutline, recipe.load_grid(), layer.settings.cutline_column)
    if redacted := references.get("redact"):
        load_redacted_area(redacted, recipe.load_grid())
    if balance := references.get("balance"):
        load_balance(balance)
    if colours := references.get("colours"):
        colour_entries(colours, recipe.style.range if isinstance(recipe.style, Coloured) else None)
    if isinstance(recipe.style, Python):
        load_function(references["function"], recipe.style.function)


def _try_function(layer: ResolvedLayer, values: Image) -> Image:
    style = layer.settings.style
    assert isinstance(style, Python)
    if not len(values):
        return values[:, :1]
    result, valid = apply_function(
        layer.references["function"], style.function, Pixels(values[None])
    )
    return result[valid]
