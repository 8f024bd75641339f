"""Deciding which of a raster's bands make the picture, or that it cannot be told."""

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from geo_assets.keys import Recipe
from geo_assets.sources.scene import Bands

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_ASSOCIATED_ALPHA = "1"


class Unusable(Exception):
    """Holds the rest of a sentence that begins with the file's location, and the remedy."""


def split_alpha(bands: tuple[int, ...]) -> tuple[tuple[int, ...], int | None]:
    return (bands, None) if len(bands) in (1, 3) else (bands[:-1], bands[-1])


def choose_bands(dataset: DatasetReader, recipe: Recipe, table: str) -> Bands:
    chosen = recipe.bands or _tagged_bands(dataset, table)
    if max(chosen) > dataset.count:
        raise Unusable(
            f"has {dataset.count} band(s), but bands asks for band {max(chosen)}.\n"
            f"Correct bands under {table}, or exclude the scene."
        )
    for band in chosen:
        _refuse_unless_8_bit(dataset, band)
    colour, alpha = split_alpha(chosen)
    flags = dataset.mask_flag_enums[colour[0] - 1]
    declared = _declared_nodata(dataset, colour)
    return Bands(
        colour=colour,
        alpha=alpha,
        nodata=declared if recipe.nodata is None else (recipe.nodata,) * len(colour),
        masked=MaskFlags.all_valid not in flags
        and MaskFlags.alpha not in flags
        and MaskFlags.nodata not in flags,
    )


def _tagged_bands(dataset: DatasetReader, table: str) -> tuple[int, ...]:
    tags = list(dataset.colorinterp)
    for band in dataset.indexes:
        _refuse_unless_8_bit(dataset, band)
    if ColorInterp.cyan in tags:
        raise Unusable("is CMYK, which is not supported.\nConvert it to RGB, or exclude it.")
    rgb = tuple(tags.index(tag) + 1 for tag in _RGB) if set(_RGB) <= set(tags) else (1, 2, 3)
    colour = rgb if dataset.count >= 3 else (1,)
    others = [band for band in dataset.indexes if band not in colour]
    if not others:
        return colour
    extra = others[0]
    if len(others) > 1 or tags[extra - 1] != ColorInterp.alpha:
        doubt = f"has {dataset.count} bands, and band {extra} is not tagged as alpha"
    elif _looks_like_imagery(dataset, extra):
        doubt = f"has a band {extra} that is tagged as alpha but looks like near infrared"
    else:
        return (*colour, extra)
    raise Unusable(
        f"{doubt}.\nSet bands = {list(colour)} under {table} for an opaque picture, "
        f"or bands = {[*colour, extra]} if band {extra} is alpha."
    )


def _looks_like_imagery(dataset: DatasetReader, band: int) -> bool:
    """True alpha is mostly clear, opaque or smooth; a spectral band is none of these."""
    shape = (min(dataset.height, 64), min(dataset.width, 64))
    sample = dataset.read(band, out_shape=shape).astype(np.int16)
    partial = (sample > 0) & (sample < 255)
    if min(shape) < 3 or partial.sum() < 0.9 * np.count_nonzero(sample) or not partial.any():
        return False
    roughness = np.abs(np.diff(sample, n=2))[partial[:, 1:-1]]
    return bool(roughness.size and np.median(roughness) > 2)


def _refuse_unless_8_bit(dataset: DatasetReader, band: int) -> None:
    dtype = dataset.dtypes[band - 1]
    bits = dataset.tags(band, ns="IMAGE_STRUCTURE").get("NBITS", "8")
    if dtype != "uint8":
        kind, remedy = f"holds {dtype} values", "gdal_translate -ot Byte -scale"
    elif dataset.colorinterp[band - 1] == ColorInterp.palette:
        kind, remedy = "has a palette", "gdal_translate -expand rgba"
    elif dataset.get_tag_item("TIFFTAG_EXTRASAMPLES", "_DEBUG_") == _ASSOCIATED_ALPHA:
        raise Unusable("has premultiplied alpha.\nSave it with straight alpha, or exclude it.")
    elif bits != "8":
        kind, remedy = f"holds {bits}-bit values", "gdal_translate -scale -co NBITS=8"
    elif (dataset.scales[band - 1], dataset.offsets[band - 1]) != (1, 0):
        kind, remedy = "has a scale or an offset", "gdal_translate -unscale -ot Byte"
    else:
        return
    raise Unusable(
        f"{kind}; only 8-bit RGB, RGBA and grey are supported.\n"
        f"Convert it with `{remedy}`, or exclude it."
    )


def _declared_nodata(dataset: DatasetReader, colour: tuple[int, ...]) -> tuple[int, ...] | None:
    together = dataset.tags().get("NODATA_VALUES", "").split()
    try:
        declared = [*map(float, together)] if len(together) == dataset.count else dataset.nodatavals
    except ValueError:
        raise Unusable("has a NODATA_VALUES tag that holds no numbers.\nCorrect it.") from None
    values = [declared[band - 1] for band in colour]
    # A value that no byte can hold, such as -9999, marks no pixel.
    return tuple(map(int, values)) if all(value in range(256) for value in values) else None
