"""A painted tile as a file, and back."""

import imagecodecs
import numpy as np

from geo_assets.core.colours import parse_colour
from geo_assets.core.keys import Recipe
from geo_assets.raster.render.pixels import Pixels, as_bytes, repeat_channels
from geo_assets.raster.render.png import encode_png

_WEBP_METHOD, _LOSSLESS_METHOD = 1, 2
"""Of 0 to 6. The usual one, 4, takes three times as long, and saves up to a tenth."""
_LOSSLESS_EFFORT = 25


def encode(picture: Pixels, recipe: Recipe) -> bytes:
    match recipe.format:
        case "png":
            return encode_png(picture)
        case "webp":
            rgba = picture.rgba()
            file = imagecodecs.webp_encode(
                np.ascontiguousarray(rgba[..., :3]) if picture.alpha is None else rgba,
                level=recipe.quality or _LOSSLESS_EFFORT,
                lossless=recipe.quality is None,
                method=_WEBP_METHOD if recipe.quality else _LOSSLESS_METHOD,
            )
            return bytes(file)
        case "mvt":
            raise ValueError("A vector tile is no picture.")
        case "jpeg":
            image = picture.values
            if picture.alpha is not None:
                behind = np.array(parse_colour(recipe.background)[:3], np.float32)
                opacity = repeat_channels(picture.alpha / np.float32(255), image)
                image = as_bytes(behind + (image - behind) * opacity)
            image = np.ascontiguousarray(image)
            return bytes(imagecodecs.jpeg8_encode(image, level=recipe.quality, optimize=True))


def decode(file: bytes) -> Pixels:
    decoders = {b"\x89P": imagecodecs.png_decode, b"RI": imagecodecs.webp_decode}
    image = np.atleast_3d(decoders.get(file[:2], imagecodecs.jpeg8_decode)(file))
    return Pixels(image) if image.shape[2] in (1, 3) else Pixels(image[..., :-1], image[..., -1])
