import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from geo_assets.raster.render.encoding import decode
from geo_assets.raster.render.pixels import Pixels
from geo_assets.raster.render.png import encode_png

images = arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.integers(1, 4)))


def pixels_of(image):
    return Pixels(image) if image.shape[2] in (1, 3) else Pixels(image[..., :-1], image[..., -1])


@given(images)
def test_another_decoder_reads_back_every_pixel(image):
    png = encode_png(pixels_of(image))
    Image.open(io.BytesIO(png)).verify()
    assert np.array_equal(np.atleast_3d(Image.open(io.BytesIO(png))), image)
    assert np.array_equal(decode(png).rgba(), pixels_of(image).rgba())


@pytest.mark.long
def test_the_filter_is_right_for_every_three_neighbours():
    left, above = np.indices((256, 256), np.uint8)
    image = np.zeros((512, 512, 1), np.uint8)
    image[1::2, ::2, 0], image[::2, 1::2, 0] = left, above
    for corner in range(256):
        image[::2, ::2] = corner
        decoded = Image.open(io.BytesIO(encode_png(Pixels(image))))
        assert np.array_equal(decoded, image[..., 0])
