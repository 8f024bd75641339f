"""Encode PNG files.

A photograph has few repeated runs of bytes, yet a compressor spends most of its time looking for
them. So its rows are only Huffman coded, in `core/native/png.c`. Other images get libdeflate.
"""

import struct
from functools import lru_cache
from typing import cast

import cv2
import imagecodecs
import numpy as np

from geo_assets.core import native
from geo_assets.raster.render.pixels import Bytes, Pixels, is_one_colour

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOUR_TYPE_BY_CHANNELS = {1: 0, 2: 4, 3: 2, 4: 6}
_SAMPLE = np.s_[15::32]
"""The rows that are sampled to choose the compression method."""
_TOLERANCE_PERCENT = 103
"""Huffman coding is used if the sample takes at most this percentage of libdeflate's size."""


def encode_png(pixels: Pixels) -> bytes:
    """Encode grey or RGB pixels. The file has an alpha channel only if a pixel needs it."""
    image = pixels.values
    if pixels.alpha is not None:
        image = np.asarray(cv2.merge([image, pixels.alpha]))
    if is_one_colour(image):
        return _of_one_colour(image[0, 0].tobytes(), image.shape)
    return _encode(image)


@lru_cache(64)
def _of_one_colour(colour: bytes, shape: tuple[int, ...]) -> bytes:
    return _encode(np.full(shape, list(colour), np.uint8))


def _encode(image: Bytes) -> bytes:
    height, width, channels = image.shape
    header = struct.pack(">IIBB3x", width, height, 8, _COLOUR_TYPE_BY_CHANNELS[channels])
    data = _compressed(image)
    return b"".join([_SIGNATURE, _chunk(b"IHDR", header), _chunk(b"IDAT", data), _chunk(b"IEND")])


def _compressed(image: Bytes) -> bytes:
    """Return the zlib stream of the image's filtered rows."""
    height, width, channels = image.shape
    rows, lengths = np.empty((height, width * channels + 1), np.uint8), np.empty(257, np.uint8)
    native.call("png_filter", np.ascontiguousarray(image), height, width * channels, channels, rows)
    data, sample = rows.reshape(-1), rows[_SAMPLE].ravel()
    buffer = cast(bytes, data)  # imagecodecs takes any buffer.
    native.call("huffman_code", data, data.size, lengths)
    if sample.size:
        allowed = (
            8
            * len(imagecodecs.deflate_encode(sample.tobytes(), level=1))
            * _TOLERANCE_PERCENT
            // 100
        )
        if native.call("huffman_bits", sample, sample.size, lengths) < allowed:
            stream = np.empty(2 * data.size + 256, np.uint8)
            size = native.call("huffman_encode", data, data.size, lengths, stream)
            checksum = imagecodecs.deflate_adler32(buffer).to_bytes(4)
            return b"".join([b"\x78\x01", stream[:size].data, checksum])
    return bytes(imagecodecs.deflate_encode(buffer, level=1))


def _chunk(kind: bytes, body: bytes = b"") -> bytes:
    checked = kind + body
    return b"%b%b%b" % (
        struct.pack(">I", len(body)),
        checked,
        struct.pack(">I", imagecodecs.deflate_crc32(checked)),
    )
