"""Detect whether this build of GDAL decodes a lossy codec to different pixels than another.

The wheels of rasterio 1.4 and 1.5 differ for JPEG. Each codec is therefore tried on a fixed sample,
and the digest of the result enters the keys of the scenes that use it.
"""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files

import rasterio
from rasterio.io import DatasetReader, MemoryFile

from geo_assets.core.keys import sha256
from geo_assets.raster.formats.opening import OpenScene, reading_settings
from geo_assets.sources.file_names import is_sidecar
from geo_assets.sources.vrt import is_vrt

_SAMPLES = {"JPEG": "sample.jpg", "JP2OpenJPEG": "sample.jp2", "WEBP": "sample.webp"}


def codecs_of(opened: OpenScene) -> set[str]:
    """Return the codecs of the scene's rasters and of a VRT's members that may be lossy."""
    rasters = opened.files.rasters
    codecs = {_codec(opened.dataset(index)) for index in range(len(rasters))}
    for member in (file for file in opened.files.members if not is_sidecar(file.name)):
        with opened.member(member) as dataset:
            codecs.add(_codec(dataset))
    return (codecs & _SAMPLES.keys()) | {"VRT" for file in rasters if is_vrt(file.name)}


def decoder_digests(codecs: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Return each codec with the digest of how this machine decodes its sample."""
    return tuple((codec, _digest(codec)) for codec in sorted(codecs))


def _codec(dataset: DatasetReader) -> str:
    compression = dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "")
    if dataset.driver == "GTiff":
        return "JPEG" if "JPEG" in compression else str(compression)
    return str(dataset.driver)


@cache
def _digest(codec: str) -> str:
    if codec == "VRT":  # A VRT may resample or warp, by any of GDAL's algorithms.
        return f"GDAL {rasterio.__gdal_version__}"
    sample = (files(__package__) / "samples" / _SAMPLES[codec]).read_bytes()
    with reading_settings(), MemoryFile(sample) as file, file.open() as dataset:
        return sha256(dataset.read().tobytes()).hex()[:32]
