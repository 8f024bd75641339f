"""Refuse a style that was written for a band's stored numbers, but would get its scaled values.

Format version 1 ignored the scales in STAC items, and heights in centimetres. A style from that
time would draw its layer in almost one colour. `formats.scaling` recognises the plain cases from
the data type alone. This module finds the others by sampling the scenes.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from rasterio.errors import RasterioError

from geo_assets.core.errors import BuildError, SourceError
from geo_assets.core.styles import Hillshade, Python, Ramp
from geo_assets.project import ResolvedLayer
from geo_assets.raster.formats.inspection import examining
from geo_assets.raster.formats.reading import read_raw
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
"""Scaling flattens a style if it divides that spread by more than this."""


def check_style_units(layer: ResolvedLayer, scenes: Sequence[Scene]) -> None:
    """Raise SourceError if the stored numbers suit the style, and the scaled values do not.

    A layer that sets `scale` or `offset` has said which it means, and is not checked.
    """
    recipe = layer.recipe
    if recipe.scale is not None or recipe.offset is not None:
        return
    scaled = [scene for scene in scenes if _is_rescaled(scene, layer)]
    samples = [
        (scene, *values)
        for scene in scaled[:: len(scaled) // _MOST_SCENES + 1]
        if (values := _sample(layer, scene))
    ]
    if not samples:
        return
    stored = _contrast(layer, [numbers for _, numbers, _ in samples])
    if stored < _LEAST_CONTRAST:
        return
    if _contrast(layer, [values for _, _, values in samples]) < stored / _FLATTENING:
        raise SourceError(_message(layer, *samples[0]))


def _is_rescaled(scene: Scene, layer: ResolvedLayer) -> bool:
    """Return whether the scene's catalog, or the unit of its heights, changes its numbers."""
    bands = scene.facts.bands
    declared = [band for file in scene.files.rasters for band in file.bands]
    return (set(bands.scales), set(bands.offsets)) != ({1}, {0}) and (
        isinstance(layer.recipe.style, Hillshade)
        or any(band.scale is not None or band.offset is not None for band in declared)
    )


def _sample(layer: ResolvedLayer, scene: Scene) -> tuple[Array, Array] | None:
    """Return some valid pixels as (pixel, band): first as stored, and then with the item's scale.

    The first array has the file's own scale applied. Returns None if no valid pixel was read.
    """
    bands = scene.facts.bands
    shape = min(scene.facts.height, _SAMPLE_SIDE), min(scene.facts.width, _SAMPLE_SIDE)
    # A damaged scene is refused by name when it is rendered.
    with suppress(RasterioError), examining(scene.files, layer) as opened:
        raw, file = read_raw(opened, bands, shape), opened.dataset()
        own = replace(bands, scales=file.scales[:1], offsets=file.offsets[:1])
        (stored, alpha), (scaled, _) = (interpret(raw, way, Ramp()) for way in (own, bands))
        valid = np.ones(shape, np.bool_) if alpha is None else alpha > 0
        return (stored[valid], scaled[valid]) if valid.any() else None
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


def _message(layer: ResolvedLayer, scene: Scene, stored: Array, scaled: Array) -> str:
    table = f"[layers.{layer.name}]"
    declared = (band.scale for file in scene.files.rasters for band in file.bands if band.scale)
    if isinstance(layer.recipe.style, Hillshade):
        remedy = "Write the style's range or stops in metres."
    else:
        remedy = f"To keep the style, set scale = 1 and offset = 0 under {table}."
    return (
        f"The style of {layer.name} seems to be written in stored numbers, so it would draw the "
        f"layer in almost one colour. {scene.files.label} stores numbers from {stored.min():g} to "
        f"{stored.max():g}, which stand for values from {scaled.min():g} to {scaled.max():g}.\n"
        f"{remedy} If the style is meant for those values, set scale = "
        f"{next(declared, 1):g} under {table} to confirm it."
    )
