"""Read small samples of the scenes' values."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from rasterio.errors import RasterioError

from geo_assets.core.errors import SourceError
from geo_assets.core.styles import AnyStyle, Classes, Ramp, Rgb
from geo_assets.project import ResolvedLayer
from geo_assets.raster.formats.alpha import bits_of
from geo_assets.raster.formats.bands import labels, palette_of
from geo_assets.raster.formats.inspection import bands_of, examining
from geo_assets.raster.formats.opening import OpenScene
from geo_assets.raster.formats.reading import read_sample
from geo_assets.raster.formats.values import Array, interpret
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.scene_info import Bands

T = TypeVar("T")

_SIDE = 256


@dataclass(frozen=True, slots=True)
class Sample:
    """A sample of one scene's values, with the metadata that hints at what they mean."""

    bands: Bands
    has_palette: bool
    has_short_palette: bool
    """Whether its band can hold values past the end of its palette."""
    words: str
    """The scene's name and the band's descriptions, joined by spaces."""
    unit: str
    values: Array
    """The scaled values of the valid pixels on an even lattice, of the shape (pixel, channel)."""


def look_at(
    layer: ResolvedLayer, scenes: Iterable[SceneFiles], look: Callable[[OpenScene], T]
) -> list[T]:
    """Call `look` on each scene, and return the results for the scenes that could be read."""
    seen = []
    for files in scenes:
        with (
            suppress(SourceError, UnusableScene, RasterioError, OSError),
            examining(files, layer) as opened,
        ):
            seen.append(look(opened))
    return seen


def commonest(things: list[T], kind: Callable[[T], Hashable]) -> list[T]:
    """Return the things of the most common kind."""
    usual = [key for key, _ in Counter(map(kind, things)).most_common(1)]
    return [thing for thing in things if kind(thing) in usual]


def take_samples(layer: ResolvedLayer, scenes: Iterable[SceneFiles]) -> list[Sample]:
    """Sample the scenes, and return the samples whose bands are of the most common kind."""
    recipe = layer.recipe
    # The scenes are read with a substitute style that keeps their values and needs no settings.
    numeric: dict[type, AnyStyle] = {Rgb: Rgb(stretch=[[0.0, 1e-20]]), Classes: Ramp()}
    style = numeric.get(type(recipe.style), recipe.style)
    if isinstance(recipe.style, Classes) and not (recipe.style.table or recipe.style.file):
        style = numeric[Rgb]  # Some scenes may be in colour.
    recipe = recipe.model_copy(update={"style": style})

    def sample(opened: OpenScene) -> Sample:
        bands, dataset = bands_of(opened, recipe, layer), opened.dataset()
        values, alpha = interpret(read_sample(opened, bands, recipe, _SIDE), bands, style)
        values = values[..., :-1] if recipe.expression_ranks else values
        first = min(bands.colour[0], dataset.count)
        tags = dataset.tags(first)
        words = [opened.files.name, labels(dataset, "descriptions")[first - 1]]
        unit = next((band.unit for band in opened.files.rasters[0].bands), None)
        palette = (
            palette_of(dataset, first) if len(bands.colour) == 1 and not bands.expression else None
        )
        bits = bits_of(dataset, first) or 8 * np.dtype(bands.dtype).itemsize
        return Sample(
            bands,
            palette is not None,
            palette is not None and len(palette) < 2**bits,
            " ".join(filter(None, [*words, tags.get("standard_name"), tags.get("NETCDF_VARNAME")])),
            unit or labels(dataset, "units")[first - 1],
            values.reshape(-1, values.shape[2]) if alpha is None else values[alpha > 0],
        )

    def kind(taken: Sample) -> Hashable:
        bands = taken.bands
        is_bytes = taken.has_palette or bands.depth == "8-bit"
        return is_bytes, isinstance(style, Rgb) or len(bands.colour)  # Grey fits among colour.

    return commonest(look_at(layer, scenes, sample), kind)
