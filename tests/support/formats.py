"""The same pixels in every raster format that a layer accepts, in files of many blocks."""

import gzip
import zipfile

import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine

from tests.support.scenes import texture, write_scene

SIDE = 601
CORNER = Affine(1 / 1024, 0, 7, 0, -1 / 1024, 47)
BLOCKS = {"blockxsize": 128, "blockysize": 128}
LOSSLESS_JP2 = {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100, **BLOCKS}

FORMATS = {
    # The file's name: its creation options, and the kinds of pixels that it can hold.
    "tiled.tif": ({"tiled": True, "compress": "deflate", **BLOCKS}, "grey colour 16-bit"),
    "planar.tif": ({"interleave": "band", "compress": "lzw", "blockysize": 16}, "colour"),
    "cog.tif": ({"driver": "COG", "blocksize": 128, "compress": "zstd"}, "grey colour 16-bit"),
    "a.jp2": (LOSSLESS_JP2, "grey colour 16-bit"),
    "a.png": ({"driver": "PNG"}, "grey colour 16-bit"),
    "a.webp": ({"driver": "WEBP", "lossless": True}, "colour"),
    "a.bmp": ({"driver": "BMP"}, "grey colour"),
    "a.gif": ({"driver": "GIF"}, "grey"),
    "a.img": ({"driver": "HFA", "compressed": True}, "grey colour 16-bit"),
    "a.dat": ({"driver": "ENVI"}, "grey colour 16-bit"),
    "a.bil": ({"driver": "EHdr"}, "grey colour 16-bit"),
    "a.asc": ({"driver": "AAIGrid"}, "16-bit"),
    "a.nc": ({"driver": "netCDF", "format": "NC4", "compress": "deflate"}, "grey 16-bit"),
    "a.vrt": ({"driver": "VRT"}, "grey colour 16-bit"),
    "a.jp2.zip": (LOSSLESS_JP2, "grey colour 16-bit"),
    "a.bil.zip": ({"driver": "EHdr"}, "colour"),
    "a.nc.zip": ({"driver": "netCDF"}, "16-bit"),
    "a.tif.gz": ({"tiled": True, **BLOCKS}, "grey"),
}
CASES = [(name, kind) for name, (_, kinds) in FORMATS.items() for kind in kinds.split()]


def pixels_of(kind):
    pixels = texture(1, SIDE, SIDE, grain=5)
    return {"colour": pixels, "grey": pixels[..., :1], "16-bit": pixels[..., :1] * np.uint16(50)}[
        kind
    ]


def settings_of(kind):
    style = {"stretch": [0, 12_750]} if kind == "16-bit" else {}
    return {"zoom": [9, 10], "style": {"kind": "rgb", **style}}


def write_plain(folder, kind):
    return write_scene(folder / "plain.tif", pixels_of(kind), CORNER, "EPSG:4326")


def write_as(folder, name, kind):
    """Write the pixels to a folder of their own, and return it."""
    options, scenes = {"driver": "GTiff", **FORMATS[name][0]}, folder / "scenes"
    scenes.mkdir()
    source = write_plain(folder, kind)
    if name == "a.vrt":  # Its member is in the format whose reader is the most fragile.
        rasterio.shutil.copy(source, source := scenes / "member.jp2", **LOSSLESS_JP2)
    path = scenes / name.removesuffix(".zip").removesuffix(".gz")
    rasterio.shutil.copy(source, path, **options)
    if name.endswith(".gz"):
        (scenes / name).write_bytes(gzip.compress(path.read_bytes(), 1))
        path.unlink()
    if name.endswith(".zip"):
        parts = list(scenes.iterdir())
        with zipfile.ZipFile(scenes / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for part in parts:
                archive.write(part, f"delivery/{part.name}")
                part.unlink()
    return scenes
