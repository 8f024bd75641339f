import io
import zlib

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from geo_assets.raster.render.encoding import decode
from geo_assets.raster.render.pixels import Pixels
from geo_assets.raster.render.png import encode_png

HUFFMAN_ONLY = b"\x78\x01\x05\xe1"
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
    image = np.zeros((256, 2, 512), np.uint8)  # An image of two rows always gets Paeth's filter.
    image[:, 1, ::2], image[:, 0, 1::2] = left, above
    for corner in range(256):
        image[:, 0, ::2] = corner
        rows = np.hstack(image)
        assert np.array_equal(Image.open(io.BytesIO(encode_png(Pixels(rows[..., None])))), rows)


def noise(width, shape=(256, 256, 3), seed=0):
    spread = np.random.default_rng(seed).laplace(128, width, shape)
    return np.rint(spread).clip(0, 255).astype(np.uint8)


def stream_of(png):
    return png[png.index(b"IDAT") + 4 : -16]


def entropy_in_bytes(data):
    counts = np.bincount(np.frombuffer(data, np.uint8))
    counts = counts[counts > 0]
    return -(counts * np.log2(counts / len(data))).sum() / 8


@pytest.mark.parametrize("width", [1, 2, 4, 8, 16])
def test_a_photograph_is_near_its_entropy_and_zlib_and_libpng_read_it(width):
    image = noise(width)
    image[2, :, 0] = np.arange(256) ** 2 // 2  # Rare differences, which the sample does not see.
    png = encode_png(Pixels(image))
    assert stream_of(png).startswith(HUFFMAN_ONLY)
    assert len(png) < 1.03 * entropy_in_bytes(zlib.decompress(stream_of(png)))
    assert np.array_equal(imagecodecs.png_decode(png), image)


def test_a_stream_may_end_at_any_bit():
    for seed in range(200):
        image = noise(3, (17 + seed % 4, 257, 3), seed)
        png = encode_png(Pixels(image))
        assert stream_of(png).startswith(HUFFMAN_ONLY)
        assert np.array_equal(imagecodecs.png_decode(png), image)


@pytest.mark.parametrize(
    ("image", "filter_"),
    [
        ((noise(2) - 128).cumsum(1, np.uint8), 1),
        ((noise(2) - 128).cumsum(0, np.uint8), 2),
        (noise(9), 3),
        (noise(9, (256, 1, 3)) // 2 + noise(9, (1, 256, 3), 1) // 2, 4),
    ],
)
def test_each_filter_is_chosen_where_it_suits_and_is_right(image, filter_):
    png = encode_png(Pixels(image))
    assert zlib.decompress(stream_of(png))[769] == filter_
    assert np.array_equal(imagecodecs.png_decode(png), image)


@pytest.mark.parametrize(
    "image",
    [
        np.tile(noise(8, (256, 8, 3)), (1, 32, 1)),
        np.repeat(noise(8, (256, 256, 1)), 3, axis=2),
        noise(4) * (np.arange(256) < 30).astype(np.uint8)[:, None],
    ],
    ids=["a pattern", "grey as colour", "a collar"],
)
def test_other_images_are_compressed_about_as_well_as_by_zlib(image):
    stream = stream_of(encode_png(Pixels(image)))
    assert len(stream) < 1.15 * len(zlib.compress(zlib.decompress(stream), 1))
