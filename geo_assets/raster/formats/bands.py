"""Decide which of a raster's bands are drawn, and which one is alpha."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from geo_assets.core.colours import Colour
from geo_assets.core.expressions import as_name, parse_expression, position_of
from geo_assets.core.keys import Recipe
from geo_assets.core.masks import SceneMask
from geo_assets.core.styles import AnyStyle, Classes, Python, Rgb
from geo_assets.project import ResolvedLayer
from geo_assets.raster.formats.alpha import bits_of, judge_opacity
from geo_assets.raster.formats.scaling import scale_and_offset
from geo_assets.sources.files import DeclaredBand, SourceFile
from geo_assets.sources.scene_errors import MissingSetting, UnusableScene
from geo_assets.sources.scene_info import Bands, Depth

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_ASSOCIATED_ALPHA = "1"
Palette = dict[int, Colour]


def split_alpha(bands: tuple[int, ...], style: AnyStyle) -> tuple[tuple[int, ...], int | None]:
    """Split band numbers into colour and alpha. For `rgb`, the last of two or four is alpha."""
    has_alpha = isinstance(style, Rgb) and len(bands) in (2, 4)
    return (bands[:-1], bands[-1]) if has_alpha else (bands, None)


def choose_bands(
    dataset: DatasetReader,
    file: SourceFile,
    recipe: Recipe,
    layer: ResolvedLayer,
    crs: Callable[[], str],
    *,
    is_band: bool = False,
) -> Bands:
    """Decide how to read the file's bands, or raise UnusableScene.

    Args:
        crs: Returns the scene's coordinate system. It is called only for heights.
        is_band: Whether the file is one of several assets that each give the scene one band.
    """
    _refuse_unsupported_bands(dataset)
    style, table = recipe.style, f"[layers.{layer.name}]"
    mask = recipe.mask
    quality = quality_band(dataset, mask, table) if mask and not mask.asset else None
    colour: tuple[int, ...]
    if is_band:
        colour, alpha = (1,), None
    elif recipe.bands:
        colour, alpha = _chosen_bands(dataset, recipe, table)
    elif recipe.expression:
        colour, alpha = (), alpha_band(dataset, "alpha")
    else:
        colour, alpha = _default_bands(dataset, style, table, quality)
    if recipe.expression and not is_band:
        names = parse_expression(recipe.expression).names
        colour += tuple(_band_named(dataset, name, "expression", table) for name in names)
    alpha = None if alpha in (*colour, quality) else alpha
    declared = _declared(dataset, file, colour)
    units = labels(dataset, "units")
    pairs = []
    for band, listed in zip(colour, declared, strict=True):
        own = DeclaredBand(
            None, dataset.scales[band - 1], dataset.offsets[band - 1], units[band - 1]
        )
        stored = dataset.dtypes[band - 1]
        pairs.append(scale_and_offset(own, listed, stored, recipe, layer.references, crs))
    scales, offsets = zip(*pairs, strict=True)
    dtype = np.result_type(*(dataset.dtypes[band - 1] for band in colour))
    palette = not recipe.expression and _uses_palette(dataset, colour, style, table)
    depth: Depth = "integer"
    if dtype.kind == "f" or set(scales) != {1} or set(offsets) != {0}:
        depth = "real"
    elif palette or (dtype == np.uint8 and not bits_of(dataset, colour[0])):
        depth = "8-bit"
    flags = set(dataset.mask_flag_enums[colour[0] - 1])
    return Bands(
        colour=colour,
        dtype=dtype.name,
        depth=depth,
        scales=scales,
        offsets=offsets,
        palette=palette,
        alpha=alpha,
        opaque=judge_opacity(dataset, alpha).opaque if alpha else 255,
        nodata=_nodata(dataset, colour, declared, recipe),
        masked=not flags & {MaskFlags.all_valid, MaskFlags.alpha, MaskFlags.nodata},
        quality=(0, quality) if quality else None,
    )


def quality_band(dataset: DatasetReader, mask: SceneMask, table: str) -> int:
    """Return the number of the band that a mask reads in this file, or raise UnusableScene."""
    if isinstance(mask.band, str):
        return _band_named(dataset, as_name(mask.band), "mask", table)
    if (mask.band or 1) > dataset.count:
        raise UnusableScene(
            f"has {dataset.count} band(s), but mask asks for band {mask.band}.\n"
            f"Correct mask under {table}, or exclude the scene."
        )
    return mask.band or 1


def _band_named(dataset: DatasetReader, name: str, setting: str, table: str) -> int:
    descriptions = labels(dataset, "descriptions")
    if (position := position_of(name, descriptions)) is not None:
        return position + 1
    names = [*filter(None, map(as_name, descriptions)), *(f"b{band}" for band in dataset.indexes)]
    raise UnusableScene(
        f"has no band {name}, which {setting} names.\nCorrect {setting} under {table}, or exclude "
        f"the scene. The names are {', '.join(names)}."
    )


def tagged_colours(dataset: DatasetReader) -> tuple[int, ...] | None:
    """Return the numbers of the bands tagged as red, green and blue, if all three exist."""
    tags = list(dataset.colorinterp)
    return tuple(tags.index(tag) + 1 for tag in _RGB) if set(_RGB) <= set(tags) else None


def labels(dataset: DatasetReader, kind: Literal["units", "descriptions"]) -> list[str]:
    """Return each band's unit or description. They are only hints, so invalid text is ignored."""
    try:
        return [label or "" for label in getattr(dataset, kind)]
    except UnicodeDecodeError:
        return [""] * int(dataset.count)


def alpha_band(dataset: DatasetReader, *verdicts: str) -> int | None:
    """Return the band that is tagged as alpha, if `judge_opacity` gives it one of the verdicts."""
    if ColorInterp.alpha not in dataset.colorinterp or dataset.count == 1:
        return None
    band: int = dataset.colorinterp.index(ColorInterp.alpha) + 1
    return band if judge_opacity(dataset, band).verdict in verdicts else None


def _chosen_bands(
    dataset: DatasetReader, recipe: Recipe, table: str
) -> tuple[tuple[int, ...], int | None]:
    """Return the colour bands and the alpha band for a layer that sets `bands`."""
    chosen = recipe.bands or ()
    if chosen == (1, 2, 3) and dataset.count < 3 and set(dataset.dtypes) == {"uint8"}:
        alpha = alpha_band(dataset, "alpha", "doubtful")
        if isinstance(recipe.style, Rgb) and dataset.count == 1 + bool(alpha):
            return (1,), alpha  # This is a grey or paletted scene in a layer of colour scenes.
    if max(chosen) > dataset.count:
        raise UnusableScene(
            f"has {dataset.count} band(s), but bands asks for band {max(chosen)}.\n"
            f"Correct bands under {table}, or exclude the scene."
        )
    colour, alpha = split_alpha(chosen, recipe.style)
    # A user who lists every band except the doubtful one is saying that it is not alpha.
    doubtful = alpha_band(dataset, "doubtful")
    denied = colour == tuple(band for band in dataset.indexes if band != doubtful)
    alpha = alpha or alpha_band(dataset, "alpha") or (None if denied else doubtful)
    return colour, None if alpha in colour else alpha


def _default_bands(
    dataset: DatasetReader, style: AnyStyle, table: str, quality: int | None
) -> tuple[tuple[int, ...], int | None]:
    """Return the colour bands and the alpha band for a layer that does not set `bands`."""
    alpha = alpha_band(dataset, "alpha", "doubtful")
    # A file's only band may be masked by its own values.
    others = tuple(band for band in dataset.indexes if band not in (alpha, quality)) or (1,)
    if len(others) == 1 or isinstance(style, Python):
        return others, alpha
    if _takes_own_colours(style) and _is_8_bit_colour(dataset, others):
        return tagged_colours(dataset) or others, alpha
    if not isinstance(style, Rgb):
        raise UnusableScene(
            f"has {len(others)} bands, and a {style.kind} style takes one.\n"
            f"Choose it with bands = [1] under {table}, or exclude the scene."
        )
    if len(others) == 3:
        return tagged_colours(dataset) or others, alpha
    raise MissingSetting(
        f"has {len(others)} bands besides any alpha.\n"
        f"Choose one for grey or three for colour, with bands under {table}."
    )


def _refuse_unsupported_bands(dataset: DatasetReader) -> None:
    if not dataset.count:
        raise UnusableScene(
            "has no bands of its own.\nConvert it with `gdal_translate`, or exclude it."
        )
    if ColorInterp.cyan in dataset.colorinterp:
        raise UnusableScene("is CMYK, which is not supported.\nConvert it to RGB, or exclude it.")
    if any(dtype.startswith("complex") for dtype in dataset.dtypes):
        raise UnusableScene("holds complex numbers.\nSave their amplitude instead, or exclude it.")
    if dataset.get_tag_item("TIFFTAG_EXTRASAMPLES", "_DEBUG_") == _ASSOCIATED_ALPHA:
        raise UnusableScene("has premultiplied alpha.\nSave it with straight alpha, or exclude it.")


def palette_of(dataset: DatasetReader, band: int) -> Palette | None:
    """Return the band's palette. A PNG of under 8 bits that has none holds levels of grey."""
    with suppress(ValueError):
        if np.dtype(dataset.dtypes[band - 1]).kind != "f" and (palette := dataset.colormap(band)):
            return dict(palette)
    if dataset.driver == "PNG" and (bits := bits_of(dataset, band)) and bits < 8:
        step = 255 // (2**bits - 1)
        return {level: (level * step, level * step, level * step, 255) for level in range(2**bits)}
    return None


def _is_8_bit_colour(dataset: DatasetReader, colour: tuple[int, ...]) -> bool:
    return len(colour) == 3 and {dataset.dtypes[band - 1] for band in colour} == {"uint8"}


def _takes_own_colours(style: AnyStyle) -> bool:
    return isinstance(style, Classes) and not (style.table or style.file)


def _uses_palette(
    dataset: DatasetReader, colour: tuple[int, ...], style: AnyStyle, table: str
) -> bool:
    own = len(colour) == 1 and palette_of(dataset, colour[0]) is not None
    if isinstance(style, Rgb):  # A stretch applies to a grey PNG's stored numbers.
        return own and (not style.stretch or ColorInterp.palette in dataset.colorinterp)
    if _takes_own_colours(style) and not own and not _is_8_bit_colour(dataset, colour):
        raise MissingSetting(
            f"has no palette.\nGive the style under {table} a table of its classes' colours or, "
            'if it is a picture, set style = "rgb".'
        )
    return own and _takes_own_colours(style)


def check_stretch(style: AnyStyle, bands: Bands, table: str) -> None:
    """Raise UnusableScene if an `rgb` style lacks a stretch that it needs, or has too many."""
    if not isinstance(style, Rgb):
        return
    if not style.stretch and bands.depth != "8-bit":
        raise MissingSetting(
            f"holds {bands.depth} values, not 8-bit colours.\n"
            f"Set style = {{ stretch = [LOW, HIGH] }} under {table}, or another kind of style; "
            "or exclude the scene, if it does not belong with the others."
        )
    if len(style.stretch or ()) > bands.channels:
        raise UnusableScene(
            f"has one band, and stretch is for three.\nCorrect it under {table}, or exclude it."
        )


def _declared(
    dataset: DatasetReader, file: SourceFile, colour: tuple[int, ...]
) -> list[DeclaredBand]:
    """Return what the catalog declares about each of the chosen bands."""
    if len(set(file.bands)) <= 1:
        return [file.bands[0] if file.bands else DeclaredBand()] * len(colour)
    if len(file.bands) < max(colour) or len(file.bands) > dataset.count:
        raise UnusableScene(
            f"has {dataset.count} band(s), but its STAC item describes {len(file.bands)}.\n"
            "Correct the item, or exclude it."
        )
    return [file.bands[band - 1] for band in colour]


def _nodata(
    dataset: DatasetReader, colour: tuple[int, ...], listed: list[DeclaredBand], recipe: Recipe
) -> tuple[float, ...] | None:
    """Return each band's nodata value: the layer's, or else the catalog's, or else the file's."""
    if recipe.nodata is not None:
        return None if recipe.nodata == "none" else (recipe.nodata,) * len(colour)
    together = dataset.tags().get("NODATA_VALUES", "").split()
    try:
        declared = [*map(float, together)] if len(together) == dataset.count else dataset.nodatavals
    except ValueError:
        raise UnusableScene("has a NODATA_VALUES tag that holds no numbers.\nCorrect it.") from None
    values = tuple(
        entry.nodata
        if entry.nodata is not None and math.isfinite(entry.nodata)
        else declared[band - 1]
        for band, entry in zip(colour, listed, strict=True)
    )
    return values if all(v is not None and math.isfinite(v) for v in values) else None
