import zlib

import numpy as np
import pytest

from geo_assets.raster.render.deflate import compress

HUFFMAN_ONLY = b"\x78\x01\x05\xe1"


def differences(width, shape=(256, 769), seed=0):
    spread = np.random.default_rng(seed).laplace(0, width, shape)
    return np.rint(spread).astype(np.int64).astype(np.uint8)


def entropy_in_bytes(rows):
    counts = np.bincount(rows.ravel())
    counts = counts[counts > 0]
    return -(counts * np.log2(counts / rows.size)).sum() / 8


@pytest.mark.parametrize("width", [1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24])
def test_noise_comes_back_whole_and_is_near_its_entropy(width):
    rows = differences(width)
    rows[0, :256] = range(256)  # Every code, in a row that is not sampled.
    rows[1, :64] = 128  # The longest, over several words.
    stream = compress(rows)
    assert stream.startswith(HUFFMAN_ONLY)
    assert zlib.decompress(stream) == rows.tobytes()
    assert len(stream) < 1.05 * entropy_in_bytes(rows)


def test_a_stream_may_end_at_any_bit_of_a_word():
    ends = set()
    for seed in range(600):
        rows = differences(3, (16, 257), seed)
        stream = compress(rows)
        assert stream.startswith(HUFFMAN_ONLY)
        assert zlib.decompress(stream) == rows.tobytes()
        ends.add(len(stream) % 8)
    assert len(ends) == 8


@pytest.mark.parametrize(
    "rows",
    [
        np.tile(differences(8, (256, 7)), 110),
        np.repeat(differences(8, (256, 257)), 3, axis=1),
        differences(4) * (np.arange(769) < 100).astype(np.uint8),
        np.random.default_rng(0).integers(0, 256, (256, 769), np.uint8),
        differences(3, (17, 769)),
    ],
    ids=["a pattern", "grey as colour", "a collar", "random", "an odd size"],
)
def test_other_rows_are_compressed_about_as_well_as_by_zlib(rows):
    stream = compress(rows)
    assert zlib.decompress(stream) == rows.tobytes()
    assert len(stream) < 1.15 * len(zlib.compress(rows.tobytes(), 1))
