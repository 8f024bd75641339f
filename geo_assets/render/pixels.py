"""A picture in memory, and the lossless forms in which it is stored."""

import io
from dataclasses import dataclass

import imagecodecs
import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Pixels:
    """Unstyled values with straight (not premultiplied) alpha."""

    values: Bytes
    """(row, column, channel), with one channel or three."""
    alpha: Bytes | None = None
    """0 marks an invalid pixel. None means that all are opaque."""

    @classmethod
    def of(cls, values: Bytes, alpha: Bytes) -> "Pixels":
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
        """As (row, column, 4)."""
        image = np.empty((*self.values.shape[:2], 4), np.uint8)
        image[..., :3] = self.values
        image[..., 3] = 255 if self.alpha is None else self.alpha
        return image


def pack_pixels(pixels: Pixels) -> bytes:
    alpha = {} if pixels.alpha is None else {"alpha": pixels.alpha}
    return _pack({"values": pixels.values, **alpha})


def unpack_pixels(data: bytes) -> Pixels:
    return Pixels(**_unpack(data))


def pack_contributors(gave: list[Mask]) -> bytes:
    """One bit plane for each scene that gave the tile a pixel, bottom first."""
    return _pack({"planes": np.packbits(gave, axis=-1)})


def unpack_contributors(data: bytes) -> Mask:
    """As (scene, row, column)."""
    return np.unpackbits(_unpack(data)["planes"], axis=-1).astype(np.bool_)


def is_whole(data: bytes) -> bool:
    """Whether packed pixels or contributors still match the checksums inside them."""
    try:
        _unpack(data)
    except Exception:  # Damaged bytes may trip zstd, zip or numpy, each in several ways.
        return False
    return True


def _pack(arrays: dict[str, Bytes]) -> bytes:
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **arrays)
    return bytes(imagecodecs.zstd_encode(archive.getvalue(), level=1))


def _unpack(data: bytes) -> dict[str, Bytes]:
    return dict(np.load(io.BytesIO(imagecodecs.zstd_decode(data))))
