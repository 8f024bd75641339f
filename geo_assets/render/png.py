"""PNG encoding, which is most of a build's time.

libpng filters quickly but compresses with zlib; libdeflate compresses three times as fast.
So libpng writes an uncompressed file, and its rows are compressed again here.
"""

import struct
from collections.abc import Iterator

import cv2
import imagecodecs
import numpy as np

from geo_assets.render.pixels import Pixels

_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def encode_png(pixels: Pixels) -> bytes:
    """Grey or RGB, with an alpha channel only if some pixel needs it."""
    image = pixels.values if pixels.alpha is None else cv2.merge([pixels.values, pixels.alpha])
    stored = imagecodecs.png_encode(image, level=0, filter=imagecodecs.PNG.FILTER.PAETH)
    chunks = list(_chunks(memoryview(stored)))
    rows = imagecodecs.deflate_decode(
        b"".join(body for kind, body in chunks if kind == b"IDAT"), out=image.size + len(image)
    )
    compressed = bytes(imagecodecs.deflate_encode(rows, level=1))
    return b"".join(
        [
            _SIGNATURE,
            _chunk(b"IHDR", bytes(chunks[0][1])),
            _chunk(b"IDAT", compressed),
            _chunk(b"IEND", b""),
        ]
    )


def decode_png(file: bytes) -> Pixels:
    image = np.atleast_3d(imagecodecs.png_decode(file))
    return Pixels(image) if image.shape[2] in (1, 3) else Pixels(image[..., :-1], image[..., -1])


def _chunks(file: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    offset = len(_SIGNATURE)
    while offset < len(file):
        length, kind = struct.unpack_from(">I4s", file, offset)
        yield kind, file[offset + 8 : offset + 8 + length]
        offset += length + 12


def _chunk(kind: bytes, body: bytes) -> bytes:
    checked = kind + body
    return b"%b%b%b" % (
        struct.pack(">I", len(body)),
        checked,
        struct.pack(">I", imagecodecs.deflate_crc32(checked)),
    )
