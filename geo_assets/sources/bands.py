"""Deciding which of a raster's bands make the picture, or that it cannot be told."""

import math
import re
from typing import Literal

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from geo_assets.keys import Recipe
from geo_assets.sources.alpha import bits_of, judge_opacity
from geo_assets.sources.facts import Bands, Depth
from geo_assets.sources.faults import Undecided, Unusable
from geo_assets.styles import AnyStyle, Classes, Hillshade, Python, Rgb, Terrain

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_ASSOCIATED_ALPHA = "1"
_FEET = re.compile(r"\b(ft|ftus|foot|feet)\b", re.IGNORECASE)
_SURVEY = re.compile(r"survey|us", re.IGNORECASE)


def split_alpha(bands: tuple[int, ...], style: AnyStyle) -> tuple[tuple[int, ...], int | None]:
    has_alpha = isinstance(style, Rgb) and len(bands) in (2, 4)
    return (bands[:-1], bands[-1]) if has_alpha else (bands, None)


def choose_bands(dataset: DatasetReader, recipe: Recipe, table: str) -> Bands:
    """Raises Unusable."""
    _refuse_odd_kinds(dataset)
    style = recipe.style
    colour, alpha = (
        _chosen(dataset, recipe, table) if recipe.bands else _usual(dataset, style, table)
    )
    scales, offsets = _scaling(dataset, colour, style)
    dtype = np.result_type(*(dataset.dtypes[band - 1] for band in colour))
    palette = _uses_palette(dataset, colour, style, table)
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
        nodata=_nodata(dataset, colour, recipe),
        masked=not flags & {MaskFlags.all_valid, MaskFlags.alpha, MaskFlags.nodata},
    )


def tagged_colours(dataset: DatasetReader) -> tuple[int, ...] | None:
    tags = list(dataset.colorinterp)
    return tuple(tags.index(tag) + 1 for tag in _RGB) if set(_RGB) <= set(tags) else None


def labels(dataset: DatasetReader, kind: Literal["units", "descriptions"]) -> list[str]:
    """One for each band. They are only hints, so any that are not UTF-8 count as none."""
    try:
        return [label or "" for label in getattr(dataset, kind)]
    except UnicodeDecodeError:
        return [""] * int(dataset.count)


def alpha_band(dataset: DatasetReader, *verdicts: str) -> int | None:
    """The band that is tagged as alpha, if its pixels earn one of the verdicts."""
    if ColorInterp.alpha not in dataset.colorinterp or dataset.count == 1:
        return None
    band: int = dataset.colorinterp.index(ColorInterp.alpha) + 1
    return band if judge_opacity(dataset, band).verdict in verdicts else None


def _chosen(
    dataset: DatasetReader, recipe: Recipe, table: str
) -> tuple[tuple[int, ...], int | None]:
    chosen = recipe.bands or ()
    if max(chosen) > dataset.count:
        raise Unusable(
            f"has {dataset.count} band(s), but bands asks for band {max(chosen)}.\n"
            f"Correct bands under {table}, or exclude the scene."
        )
    colour, alpha = split_alpha(chosen, recipe.style)
    # To name just the bands that would be taken anyway is to say that the other is no alpha.
    doubtful = alpha_band(dataset, "doubtful")
    denied = colour == tuple(band for band in dataset.indexes if band != doubtful)
    alpha = alpha or alpha_band(dataset, "alpha") or (None if denied else doubtful)
    return colour, None if alpha in colour else alpha


def _usual(
    dataset: DatasetReader, style: AnyStyle, table: str
) -> tuple[tuple[int, ...], int | None]:
    alpha = alpha_band(dataset, "alpha", "doubtful")
    others = tuple(band for band in dataset.indexes if band != alpha)
    if len(others) == 1 or isinstance(style, Python):
        return others, alpha
    if not isinstance(style, Rgb):
        raise Unusable(
            f"has {len(others)} bands, and a {style.kind} style takes one.\n"
            f"Choose it with bands = [1] under {table}, or exclude the scene."
        )
    if len(others) == 3:
        return tagged_colours(dataset) or others, alpha
    raise Undecided(
        f"has {len(others)} bands besides any alpha.\n"
        f"Choose one for grey or three for colour, with bands under {table}."
    )


def _refuse_odd_kinds(dataset: DatasetReader) -> None:
    if not dataset.count:
        raise Unusable("has no bands of its own.\nConvert it with `gdal_translate`, or exclude it.")
    if ColorInterp.cyan in dataset.colorinterp:
        raise Unusable("is CMYK, which is not supported.\nConvert it to RGB, or exclude it.")
    if any(dtype.startswith("complex") for dtype in dataset.dtypes):
        raise Unusable("holds complex numbers.\nSave their amplitude instead, or exclude it.")
    if dataset.get_tag_item("TIFFTAG_EXTRASAMPLES", "_DEBUG_") == _ASSOCIATED_ALPHA:
        raise Unusable("has premultiplied alpha.\nSave it with straight alpha, or exclude it.")


def has_palette(dataset: DatasetReader, band: int) -> bool:
    try:
        return bool(dataset.colormap(band)) and np.dtype(dataset.dtypes[band - 1]).kind != "f"
    except ValueError:
        return False


def _uses_palette(
    dataset: DatasetReader, colour: tuple[int, ...], style: AnyStyle, table: str
) -> bool:
    own = len(colour) == 1 and has_palette(dataset, colour[0])
    if not isinstance(style, Classes) or style.table or style.file:
        return own and isinstance(style, Rgb)
    if not own:
        raise Undecided(
            f"has no palette.\nGive the style under {table} a table of its classes' colours."
        )
    return True


def check_stretch(style: AnyStyle, bands: Bands, table: str) -> None:
    if not isinstance(style, Rgb):
        return
    if not style.stretch and bands.depth != "8-bit":
        raise Undecided(
            f"holds {bands.depth} values, not 8-bit colours.\n"
            f"Set style = {{ stretch = [LOW, HIGH] }} under {table}, or another kind of style; "
            "or exclude the scene, if it does not belong with the others."
        )
    if len(style.stretch or ()) > bands.channels:
        raise Unusable(
            f"has one band, and stretch is for three.\nCorrect it under {table}, or exclude it."
        )


def _scaling(
    dataset: DatasetReader, colour: tuple[int, ...], style: AnyStyle
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Heights that say they are in feet come out in metres."""
    unit, metres = labels(dataset, "units")[colour[0] - 1], 1.0
    if isinstance(style, Terrain | Hillshade) and _FEET.search(unit.replace("_", " ")):
        metres = 1200 / 3937 if _SURVEY.search(unit) else 0.3048
    scales, offsets = (
        tuple(metres * float(each[band - 1]) for band in colour)
        for each in (dataset.scales, dataset.offsets)
    )
    if not all(map(math.isfinite, scales + offsets)) or 0 in scales:
        raise Unusable("has a scale of 0, or one that is no number.\nCorrect it with `gdal_edit`.")
    return scales, offsets


def _nodata(
    dataset: DatasetReader, colour: tuple[int, ...], recipe: Recipe
) -> tuple[float, ...] | None:
    if recipe.nodata is not None:
        return None if recipe.nodata == "none" else (recipe.nodata,) * len(colour)
    together = dataset.tags().get("NODATA_VALUES", "").split()
    try:
        declared = [*map(float, together)] if len(together) == dataset.count else dataset.nodatavals
    except ValueError:
        raise Unusable("has a NODATA_VALUES tag that holds no numbers.\nCorrect it.") from None
    values = tuple(declared[band - 1] for band in colour)
    return values if all(v is not None and math.isfinite(v) for v in values) else None
