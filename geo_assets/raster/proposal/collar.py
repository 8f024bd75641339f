"""Notice black or white borders, so that `init` can propose `collar`.

The test is stricter than the setting: a border must be truly black or white and have straight
sides, so that a dark sea or an ice sheet is not taken for one.
"""

import cv2
import numpy as np

from geo_assets.core.collars import Collar, CollarColour
from geo_assets.core.styles import Rgb
from geo_assets.project import ResolvedLayer
from geo_assets.project.model import Choice
from geo_assets.raster.formats.inspection import bands_of
from geo_assets.raster.formats.opening import OpenScene
from geo_assets.raster.formats.reading import read_sample
from geo_assets.raster.formats.values import limits_of
from geo_assets.raster.proposal.samples import look_at
from geo_assets.raster.render.pixels import Bytes
from geo_assets.raster.treatment.collar import as_levels, differences, find_collar
from geo_assets.raster.treatment.tracing import white_of
from geo_assets.sources.files import SceneFiles

_SIDE = 768
_MOST_CORNERS = 24
_LEAST_SHARE = 0.002
"""A border must take this share of a scene, not counting pixels that are already transparent."""


def propose_collar(layer: ResolvedLayer, scenes: list[SceneFiles]) -> list[Choice]:
    """Choose `collar`, with the colours of the borders that the scenes have."""
    recipe, usual = layer.recipe, Collar()
    if recipe.collar or not isinstance(recipe.style, Rgb):
        return []

    def look(opened: OpenScene) -> list[CollarColour]:
        bands = bands_of(opened, recipe, layer)
        if bands.palette or np.dtype(bands.dtype).kind != "u":
            return []
        raw, white = read_sample(opened, bands, recipe, _SIDE), white_of(opened, bands)
        valid = np.logical_and.reduce(limits_of(raw, bands, recipe.style))
        gaps = {colour: differences(raw, colour, white) for colour in usual.values}
        levels = {colour: as_levels(gap, usual.tolerance) for colour, gap in gaps.items()}
        collar = find_collar(levels, 1, is_lossy=False)
        if collar is None or not _has_straight_sides(1 - collar):
            return []
        shown = (collar > 0) & valid
        # Half of the pixels that are close to the colour must have it almost exactly.
        near = {colour: gap[shown & (gap <= usual.tolerance)] for colour, gap in gaps.items()}
        least = _LEAST_SHARE * collar.size
        return [colour for colour, gap in near.items() if len(gap) > least and np.median(gap) <= 3]

    found = [colours for colours in look_at(layer, scenes, look) if colours]
    if not (colours := sorted({colour for some in found for colour in some})):
        return []
    share = (
        f"{len(found)} of the {len(scenes)} scenes that were sampled" if scenes[1:] else "the scene"
    )
    reason = f"removes the {' or '.join(colours)} border of {share}"
    return [Choice("collar", Collar(values=colours), reason)]


def _has_straight_sides(picture: Bytes) -> bool:
    """Return whether there is a picture, and its outline is a polygon with few corners."""
    contours, _ = cv2.findContours(picture, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    large = [contour for contour in contours if cv2.contourArea(contour) > picture.size / 200]
    tolerance = max(picture.shape) / 100
    corners = sum(len(cv2.approxPolyDP(contour, tolerance, closed=True)) for contour in large)
    return 0 < corners <= _MOST_CORNERS
