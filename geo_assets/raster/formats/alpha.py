"""Tell a real alpha band from one that is only tagged as alpha, as near infrared often is."""

from typing import Literal, NamedTuple

import numpy as np
from rasterio.io import DatasetReader

_SAMPLE = 64


class Opacity(NamedTuple):
    """What the pixels of a possible alpha band show it to be."""

    verdict: Literal["alpha", "doubtful", "imagery"]
    """Real alpha is mostly 0 or opaque. A doubtful band is translucent, but varies smoothly."""
    opaque: int
    """The value of a fully opaque pixel."""


def judge_opacity(dataset: DatasetReader, band: int) -> Opacity:
    """Sample a band to decide whether it holds alpha or imagery."""
    shape = (min(dataset.height, _SAMPLE), min(dataset.width, _SAMPLE))
    sample = np.nan_to_num(dataset.read(band, out_shape=shape).astype(np.float64))
    opaque = _opaque(dataset, band, sample.max())
    partial, shown = (sample != 0) & (sample < opaque), np.count_nonzero(sample)
    if partial.sum() <= shown / 2:
        return Opacity("alpha", opaque)
    if min(shape) < 3 or partial.sum() < 0.9 * shown:
        return Opacity("doubtful", opaque)
    bends = np.abs(np.diff(sample, n=2))[partial[:, 1:-1]]
    rough = bends.size and np.median(bends) > 2 * opaque / 255
    varied_but_never_opaque = sample.max() < 0.98 * opaque and len(np.unique(sample)) > 16
    return Opacity("imagery" if rough or varied_but_never_opaque else "doubtful", opaque)


def bits_of(dataset: DatasetReader, band: int) -> int | None:
    """Return the band's bit depth if that is less than its data type's, and otherwise None."""
    bits = dataset.tags(band, ns="IMAGE_STRUCTURE").get("NBITS")
    return (
        int(bits) if bits and int(bits) < 8 * np.dtype(dataset.dtypes[band - 1]).itemsize else None
    )


def _opaque(dataset: DatasetReader, band: int, greatest: float) -> int:
    """Return the value that means opaque. Some writers use 255 even in a band of 16 bits."""
    dtype = np.dtype(dataset.dtypes[band - 1])
    if dtype.kind == "f":
        return 1 if 0 < greatest <= 1 else 255
    if dtype.itemsize > 1 and 0 < greatest <= 255:
        return 255
    bits = bits_of(dataset, band)
    return int(2**bits - 1) if bits else int(np.iinfo(dtype).max) if dtype.itemsize < 4 else 255
