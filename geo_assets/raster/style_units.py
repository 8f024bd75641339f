"""Refuse a style that was written for a band's stored numbers, but would get its scaled values.

Such a style would draw its layer in almost one colour. `formats.scaling` recognises the plain cases
from the data type alone. This module finds the others by sampling the scenes.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from rasterio.errors import RasterioError

from geo_assets.core.errors import BuildError, SourceError
from geo_assets.core.styles import Classes, Hillshade, Python, Ramp, Terrain
from geo_assets.project import ResolvedLayer
from geo_assets.raster.formats.inspection import examining
from geo_assets.raster.formats.reading import read_sample
from geo_assets.raster.formats.scaling import style_spans
from geo_assets.raster.formats.values import Array, interpret
from geo_assets.raster.render.functions import apply_function
from geo_assets.raster.render.pixels import Pixels
from geo_assets.sources.scene import Scene

_MOST_SCENES = 8
_SAMPLE_SIDE = 64
_LEAST_CONTRAST = 0.1
"""The stored numbers suit a style if they spread over at least this fraction of its range."""
_FLATTENING = 5
"""A catalog's scale or a unit flattens a style if it divides that spread by more than this."""
_OWN_FLATTENING = 50
"""The same factor for a file's own scale. It is larger, because such styles are rarely mistaken."""


class _Sample(NamedTuple):
    """Some of a scene's valid pixels, of the shape (pixel, band)."""

    scene: Scene
    stored: Array
    scaled: Array
    has_own_scale: bool
    """Whether the scale that applies is the file's own."""


def check_style_units(layer: ResolvedLayer, scenes: Sequence[Scene]) -> None:
    """Raise SourceError if the stored numbers suit the style, and the scaled values do not.

    A layer that sets `scale` has said which it means, and is not checked.
    """
    recipe = layer.recipe
    if recipe.scale is not None or recipe.expression or isinstance(recipe.style, Classes | Terrain):
        return
    scaled = [scene for scene in scenes if _is_scaled(scene, layer)]
    chosen = scaled[:: len(scaled) // _MOST_SCENES + 1]
    if not (samples := [sample for scene in chosen if (sample := _sample(layer, scene))]):
        return
    stored = _contrast(layer, [sample.stored for sample in samples])
    factor = _OWN_FLATTENING if all(sample.has_own_scale for sample in samples) else _FLATTENING
    if stored < _LEAST_CONTRAST:
        return
    if _contrast(layer, [sample.scaled for sample in samples]) < stored / factor:
        raise SourceError(_message(layer, samples[0]))


def _is_scaled(scene: Scene, layer: ResolvedLayer) -> bool:
    """Return whether anything but the layer's own `offset` changes the scene's numbers."""
    bands = scene.facts.bands
    return set(bands.scales) != {1} or set(bands.offsets) != {layer.recipe.offset or 0}


def _sample(layer: ResolvedLayer, scene: Scene) -> _Sample | None:
    """Sample a scene, or return None if no valid pixel could be read."""
    bands = scene.facts.bands
    # A damaged scene is refused by name when it is rendered.
    with suppress(RasterioError), examining(scene.files, layer) as opened:
        raw, file = read_sample(opened, bands, layer.recipe, _SAMPLE_SIDE), opened.dataset()
        unscaled = replace(bands, scales=(1,), offsets=(0,))
        (stored, alpha), (scaled, _) = (interpret(raw, way, Ramp()) for way in (unscaled, bands))
        valid = np.ones(stored.shape[:2], np.bool_) if alpha is None else alpha > 0
        is_own = bands.scales[0] in file.scales and bands.offsets[0] in file.offsets
        return _Sample(scene, stored[valid], scaled[valid], is_own) if valid.any() else None
    return None


def _contrast(layer: ResolvedLayer, samples: Sequence[Array]) -> float:
    """Return the fraction of the style's range that the samples spread over.

    It is 0 if most of the values lie outside the range.
    """
    style, spans = layer.recipe.style, style_spans(layer.recipe.style, layer.references)
    if isinstance(style, Python):
        try:
            function, pixels = layer.references["function"], Pixels(np.vstack(samples)[None])
            result, valid = apply_function(function, style.function, pixels)
        except BuildError:  # Rendering reports the error, if real tiles cause it too.
            return 0
        samples, spans = [result[valid]], spans if result.shape[2] == 1 else [[0, 255]]
    values = np.concatenate([sample.ravel() for sample in samples])
    if not spans or not values.size:
        return 0
    low, high = np.min(spans), np.max(spans)
    if np.mean((low <= values) & (values <= high)) < 0.5:
        return 0
    darkest, brightest = np.percentile(values.clip(low, high), [2, 98])
    return float((brightest - darkest) / (high - low))


def _message(layer: ResolvedLayer, sample: _Sample) -> str:
    (scene, stored, scaled, _), table = sample, f"[layers.{layer.name}]"
    declared = (band.scale for file in scene.files.rasters for band in file.bands if band.scale)
    scale = scene.facts.bands.scales[0]
    if isinstance(layer.recipe.style, Hillshade):
        # Its scale includes the conversion to metres, which the setting does not replace.
        scale = next(declared, scale if sample.has_own_scale else 1)
        remedy = "Write the style's range or stops in metres."
    else:
        remedy = f"To keep the style, set scale = 1 and offset = 0 under {table}."
    return (
        f"The style of {layer.name} seems to be written in stored numbers, so it would draw the "
        f"layer in almost one colour. {scene.files.label} stores numbers from {stored.min():g} to "
        f"{stored.max():g}, which stand for values from {scaled.min():g} to {scaled.max():g}.\n"
        f"{remedy} If the style is meant for those values, set scale = "
        f"{scale:g} under {table} to confirm it."
    )
