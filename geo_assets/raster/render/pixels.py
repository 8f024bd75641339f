"""Images in memory, and the lossless formats in which they are stored."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Image = NDArray[Any]
"""An array of bytes or floats, of the shape (row, column, channel)."""


@dataclass(frozen=True, slots=True)
class Pixels:
    """Values with straight (not premultiplied) alpha. Once painted, they are grey or RGB bytes."""

    values: Image
    alpha: Bytes | None = None
    """The opacity, in which 0 marks an invalid pixel. It is None if every pixel is opaque."""

    @classmethod
    def of(cls, values: Image, alpha: Bytes) -> "Pixels":
        """Create pixels, and drop the alpha if it is opaque everywhere."""
        return cls(values, None if alpha.min() == 255 else alpha)

    @property
    def valid_percent(self) -> float:
        if self.alpha is None:
            return 100.0
        return round(100 * int(np.count_nonzero(self.alpha)) / self.alpha.size, 4)

    def crop(self, rows: slice, columns: slice) -> "Pixels":
        values = self.values[rows, columns]
        return (
            Pixels(values) if self.alpha is None else Pixels.of(values, self.alpha[rows, columns])
        )

    def rgba(self) -> Bytes:
        """Return painted pixels as an array of the shape (row, column, 4)."""
        image = np.empty((*self.values.shape[:2], 4), np.uint8)
        image[..., :3] = self.values
        image[..., 3] = 255 if self.alpha is None else self.alpha
        return image


def is_one_colour(image: Image) -> bool:
    """Return whether all the pixels of an image of bytes are equal, as they are over the sea."""
    if image.dtype != np.uint8:
        return False
    if (first := image[0, 0].tobytes()) != image[-1, -1].tobytes():
        return False
    if not image.flags.writeable and image is _filled(first, len(image)):
        return True
    return bool(image.tobytes() == first * image[..., 0].size)


def filled(like: Image, size: int) -> Image:
    """Return a read-only square with the first colour of an image."""
    return _filled(like[0, 0].tobytes(), size)


@lru_cache(16)
def _filled(colour: bytes, size: int) -> Image:
    return np.frombuffer(colour * size**2, np.uint8).reshape(size, size, -1)


def repeat_channels(plane: Image, like: Image) -> Image:
    """Repeat a plane for each channel of `like`. Broadcasting would be ten times slower."""
    return np.atleast_3d(cv2.merge([plane] * like.shape[2]))


def as_bytes(values: Image) -> Bytes:
    """Round the values, and clip them to the range from 0 to 255."""
    rounded: Bytes = np.rint(values).clip(0, 255).astype(np.uint8)
    return rounded


def as_type_of(original: Image, values: Image) -> Image:
    """Convert the values to bytes if `original` holds bytes, and otherwise to floats."""
    return as_bytes(values) if original.dtype == np.uint8 else values.astype(np.float32, copy=False)


def pack_pixels(pixels: Pixels) -> bytes:
    alpha = {} if pixels.alpha is None else {"alpha": pixels.alpha}
    return _pack({"values": pixels.values, **alpha})


def unpack_pixels(data: bytes) -> Pixels:
    return Pixels(**_unpack(data))


class ContributorMap(NamedTuple):
    """What the scenes gave to each pixel of a top-zoom tile. Each list starts at the bottom."""

    planes: Sequence[Mask]
    """For each scene that contributed to the tile, the pixels to which it did."""
    absent: Sequence[Mask] = ()
    """If the recipe records gaps, where each scene that touches the tile had no valid data."""
    masked: Sequence[Mask] = ()
    """Likewise, where the layer's mask left each scene out."""
    weights: Sequence[Bytes] = ()
    """If scenes were feathered, the share from 0 to 255 of each scene that contributed."""


def pack_contributors(contributors: ContributorMap) -> bytes:
    lists = {name: np.array(planes) for name, planes in contributors._asdict().items() if planes}
    return _pack(
        {name: a if name == "weights" else np.packbits(a, axis=-1) for name, a in lists.items()}
    )


def unpack_contributors(data: bytes) -> ContributorMap:
    arrays = _unpack(data)
    weights = list(arrays.pop("weights", ()))
    masks = {name: list(np.unpackbits(bits, axis=-1) > 0) for name, bits in arrays.items()}
    return ContributorMap(**masks, weights=weights)


def is_intact(data: bytes) -> bool:
    """Return whether packed pixels or contributors still match the checksums inside them."""
    try:
        _unpack(data)
    except Exception:  # Damaged bytes may trip zstd, zip or numpy, each in several ways.
        return False
    return True


def _pack(arrays: dict[str, Image]) -> bytes:
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **arrays)
    return bytes(imagecodecs.zstd_encode(archive.getvalue(), level=1))


def _unpack(data: bytes) -> dict[str, Image]:
    return dict(np.load(io.BytesIO(imagecodecs.zstd_decode(data))))
