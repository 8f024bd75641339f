"""Encode PNG files, which takes most of a build's time.

libpng is tied to zlib and filters one byte at a time. Filtering and coding whole arrays takes a
third as long as the fastest libpng setting that gives files of a similar size.
"""

import struct
from functools import lru_cache

import cv2
import imagecodecs
import numpy as np

from geo_assets.raster.render.deflate import compress
from geo_assets.raster.render.pixels import Bytes, Pixels

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOUR_TYPE_BY_CHANNELS = {1: 0, 2: 4, 3: 2, 4: 6}
_PAETH = 4


def encode_png(pixels: Pixels) -> bytes:
    """Encode grey or RGB pixels. The file has an alpha channel only if a pixel needs it."""
    image = pixels.values
    if pixels.alpha is not None:
        image = np.asarray(cv2.merge([image, pixels.alpha]))
    first = image[0, 0].tobytes()
    if first == image[-1, -1].tobytes() and image.tobytes() == first * image[..., 0].size:
        return _of_one_colour(first, image.shape)  # The sea has millions of such tiles.
    return _encode(image)


@lru_cache(64)
def _of_one_colour(colour: bytes, shape: tuple[int, ...]) -> bytes:
    return _encode(np.full(shape, list(colour), np.uint8))


def _encode(image: Bytes) -> bytes:
    height, width, channels = image.shape
    header = struct.pack(">IIBB3x", width, height, 8, _COLOUR_TYPE_BY_CHANNELS[channels])
    data = compress(_filtered(image))
    return b"".join([_SIGNATURE, _chunk(b"IHDR", header), _chunk(b"IDAT", data), _chunk(b"IEND")])


def _filtered(image: Bytes) -> Bytes:
    """Return each row as its filter type, followed by its differences from the Paeth predictor."""
    height, width, step = image.shape
    stride = (width + 1) * step
    padded = np.zeros((height + 1, stride), np.uint8)  # The format has zeros above and to the left.
    padded[1:, step:] = image.reshape(height, -1)
    flat = padded.ravel()
    here, left = flat[stride + step :], flat[stride:-step]
    above, corner = flat[step:-stride], flat[: -stride - step]

    # This is Paeth's rule in unsigned bytes. It predicts the corner pixel, unless one neighbour
    # is at least twice as far from the corner as the other neighbour is in the opposite direction.
    # In that case it predicts the farther neighbour.
    over, under = np.maximum(left, above), np.minimum(left, above)
    np.maximum(over, corner, out=over)
    over -= corner
    np.subtract(corner, np.minimum(under, corner, out=under), out=under)
    rise, fall = (under <= over // 2).view(np.uint8), (over <= under // 2).view(np.uint8)
    over *= rise
    under *= fall
    over += corner
    over -= under
    here -= over
    rows = padded[1:, step - 1 :]
    rows[:, 0] = _PAETH
    return rows


def _chunk(kind: bytes, body: bytes = b"") -> bytes:
    checked = kind + body
    return b"%b%b%b" % (
        struct.pack(">I", len(body)),
        checked,
        struct.pack(">I", imagecodecs.deflate_crc32(checked)),
    )
