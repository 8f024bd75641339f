"""Encode a painted tile as PNG, WebP or JPEG, and decode it again."""

import imagecodecs
import numpy as np

from geo_assets.core.colours import parse_colour
from geo_assets.core.keys import Recipe
from geo_assets.raster.render.pixels import Pixels, as_bytes, repeat_channels
from geo_assets.raster.render.png import encode_png

_WEBP_METHOD, _LOSSLESS_METHOD = 1, 2
"""Methods run from 0 to 6. The default, 4, takes three times as long and saves at most 10%."""
_LOSSLESS_EFFORT = 25


def encode(pixels: Pixels, recipe: Recipe) -> bytes:
    """Encode painted pixels in the recipe's format."""
    match recipe.format:
        case "png":
            return encode_png(pixels)
        case "webp":
            rgba = pixels.rgba()
            file = imagecodecs.webp_encode(
                np.ascontiguousarray(rgba[..., :3]) if pixels.alpha is None else rgba,
                level=recipe.quality or _LOSSLESS_EFFORT,
                lossless=recipe.quality is None,
                method=_WEBP_METHOD if recipe.quality else _LOSSLESS_METHOD,
            )
            return bytes(file)
        case "mvt":
            raise ValueError("A vector tile cannot be encoded as an image.")
        case "jpeg":
            image = pixels.values
            if pixels.alpha is not None:
                behind = np.array(parse_colour(recipe.background)[:3], np.float32)
                opacity = repeat_channels(pixels.alpha / np.float32(255), image)
                image = as_bytes(behind + (image - behind) * opacity)
            image = np.ascontiguousarray(image)
            return bytes(imagecodecs.jpeg8_encode(image, level=recipe.quality, optimize=True))


def decode(file: bytes) -> Pixels:
    """Decode a PNG, WebP or JPEG tile."""
    decoders = {b"\x89P": imagecodecs.png_decode, b"RI": imagecodecs.webp_decode}
    image = np.atleast_3d(decoders.get(file[:2], imagecodecs.jpeg8_decode)(file))
    return Pixels(image) if image.shape[2] in (1, 3) else Pixels(image[..., :-1], image[..., -1])
