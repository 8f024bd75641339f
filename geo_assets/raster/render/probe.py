"""Compute a digest of what this machine's libraries render from a fixed sample.

The digest is part of a raster layer's recipe. So a library upgrade renders the layer again only if
it changes the sample's bytes.
"""

import hashlib
from collections.abc import Iterator
from functools import cache

import numpy as np

from geo_assets.core.formats import Format
from geo_assets.core.keys import Recipe, Resampling
from geo_assets.core.styles import AnyStyle, Hillshade, Ramp, Rgb
from geo_assets.raster.render.downsample import halve
from geo_assets.raster.render.encoding import encode
from geo_assets.raster.render.painting import Painter
from geo_assets.raster.render.pixels import Image, Pixels
from geo_assets.raster.render.warp import Warp

_SIDE = 64
_AFFINE = np.array([[1.21, 0.13, 3.4], [-0.11, 0.83, 14.7]])
_STYLES: tuple[AnyStyle, ...] = (
    Rgb(stretch=[[10.0, 240.0]], gamma=1.4),
    Ramp(range=[0.0, 255.0]),
    Hillshade(exaggeration=0.01),
)


def rendering_digest(recipe: Recipe) -> str:
    """Resample, paint and encode a fixed sample as the recipe says, and hash the results."""
    return _digest(recipe.resampling, recipe.format, recipe.quality)


@cache
def _digest(resampling: Resampling, format_: Format, quality: int | None) -> str:
    recipe, digest = Recipe(format=format_, quality=quality, background="#fff"), hashlib.sha256()
    rows, columns, bands = np.indices((96, 96, 3))
    smooth = (rows * (bands + 1) + columns * columns // 61) % 200
    noise = (rows * 7919 + columns * columns * 104_729 + bands * 31) % 41
    alpha = (rows[..., 0] * 8).clip(0, 255).astype(np.uint8)
    for image in (smooth.astype(np.uint8), (smooth + noise).astype(np.uint8)):
        digest.update(encode(Pixels(image), recipe) + encode(Pixels(image, alpha), recipe))
    for array in _resampled((smooth + noise).astype(np.uint8), resampling):
        digest.update(array.tobytes())
    return digest.hexdigest()[:32]


def _resampled(image: Image, resampling: Resampling) -> Iterator[Image]:
    rows, columns = np.indices((_SIDE, _SIDE))
    positions = np.array([columns + rows * rows / 256, rows + columns * columns / 512]) + 4.5
    for values in (image, image.astype(np.float32)):
        for mapping in (_AFFINE, positions):
            yield (warped := Warp(mapping, _SIDE, (1.3, 0.9))(values, resampling))
        yield halve(Pixels(warped)).values
    for style in _STYLES:
        yield Painter(style).paint(Pixels(warped)).values
