"""Compress a PNG's filtered rows into a zlib stream.

A photograph has few repeated runs of bytes, yet a compressor spends most of its time looking for
them. So such rows are only Huffman coded, with a code from a fixed family and with whole-array
operations. That takes less than half as long as libdeflate's fastest level, which compresses all
other images.
"""

import heapq
from functools import cache, lru_cache
from itertools import product

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray

from geo_assets.raster.render.pixels import Bytes

Words = NDArray[np.uint64]

_SAMPLE = np.s_[15::32]
"""The rows that are sampled to choose the compression method."""
_TOLERANCE_PERCENT = 106
"""Huffman coding is used if the sample takes at most this percentage of libdeflate's size."""
_LONGEST = 15
"""The length of the longest code in bits. Four such codes fit in a 64-bit word."""
_END = 256
_PAIRS = 1 << 16
_HEADER_ORDER = (16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15)


def compress(rows: Bytes) -> bytes:
    """Compress the rows. Only integers are computed, so every machine gives the same bytes."""
    data, sample = rows.tobytes(), rows[_SAMPLE].ravel()
    if sample.size and rows.size % 4 == 0:
        bits = _family()[:, :_END] @ np.bincount(sample, minlength=_END)
        allowed = (
            8
            * len(imagecodecs.deflate_encode(sample.tobytes(), level=1))
            * _TOLERANCE_PERCENT
            // 100
        )
        if bits.min() < allowed:
            return _coded(data, _table(int(bits.argmin())))
    return bytes(imagecodecs.deflate_encode(data, level=1))


def _coded(data: bytes, table: Words) -> bytes:
    """Encode the data as one DEFLATE block (RFC 1951) in a zlib wrapper (RFC 1950).

    Arrays are modified in place, for speed.
    """
    pairs, others = np.frombuffer(data, "<u2"), np.arange(_PAIRS, len(table))
    fields, following = (
        table.take(
            np.concatenate([others[parity:-4:2], pairs[parity::2], others[parity - 4 :: 2]]),
            mode="wrap",
        )
        for parity in (0, 1)
    )
    lengths = fields & np.uint64(63)
    fields >>= 6
    more = following >> 6
    more <<= lengths
    fields |= more
    following &= 63
    lengths += following
    stream = _packed(fields, lengths.astype(np.uint8), spare=following)
    return b"\x78\x01%b%b" % (stream, imagecodecs.deflate_adler32(data).to_bytes(4))


def _packed(fields: Words, lengths: Bytes, spare: Words) -> bytes:
    """Concatenate bit fields, lowest bit first. The last field is padding that fills a word."""
    starts = cv2.integral(lengths[None])[1]  # This is a much faster cumsum.
    size = -(-int(starts[-2]) // 8)
    places = starts.astype(np.uint8) & 63
    last = np.flatnonzero(places[1:] < lengths)  # These fields complete a word.
    left_over = fields.take(last) >> 64 - places.take(last)
    fields <<= places[:-1]
    # Fields do not overlap, so a word is their sum plus the previous word's overflow.
    words = np.diff(np.cumsum(fields, out=spare).take(last), prepend=np.uint64(0))
    words[1:] |= left_over[:-1]
    return words.astype("<u8", copy=False).tobytes()[:size]


@lru_cache(16)
def _table(member: int) -> Words:
    """Build the lookup table for one code of the family.

    Each entry holds a bit field, and the field's length in its six lowest bits. The table has an
    entry for every pair of bytes, followed by the block's header and its end.
    """
    lengths: list[int] = _family()[member].tolist()
    codes, following = [0] * len(lengths), 0
    for length, symbol in sorted(zip(lengths, range(len(lengths)), strict=True)):
        codes[symbol] = _mirrored(following, _LONGEST)
        following += 1 << (_LONGEST - length)
    # The header announces a final block with 257 literal codes and two unused distance codes.
    header = [(1, 1), (2, 2), (0, 5), (1, 5), (len(_HEADER_ORDER) - 4, 4)]
    header += [(4 if length <= _LONGEST else 0, 3) for length in _HEADER_ORDER]
    header += [(_mirrored(length, 4), 4) for length in (*lengths, 1, 1)]
    bits, count = np.array([codes, lengths], np.uint64)[:, :_END]
    pairs = (bits | bits[:, None] << count) << 6 | count + count[:, None]
    # Fields are joined in pairs, so empty fields pad each part to an even count.
    rest = [*header, (0, 0), (codes[_END], lengths[_END]), (0, 0), (0, 63), (0, 0)]
    return np.append(pairs, np.array([field << 6 | length for field, length in rest], np.uint64))


def _mirrored(code: int, length: int) -> int:
    """Reverse a code's bits."""
    return int(f"{code:0{length}b}"[::-1], 2)


@cache
def _family() -> NDArray[np.int64]:
    """Return the code lengths of each code in the family.

    Each code suits byte differences that follow Student's t-distribution with one width and tail.
    """
    distances = [min(byte, 256 - byte) for byte in range(256)]
    members = []
    for width, tail in product((1 << step for step in range(11)), (2, 3, 6)):
        weights = [(1 << 128) // (width * tail + 2 * gap**2) ** tail for gap in distances]
        least = sum(weights) >> (_LONGEST - 1)
        members.append(_huffman([max(weight, least) for weight in (*weights, 0)]))
    return np.array(members)


def _huffman(weights: list[int]) -> list[int]:
    """Return the Huffman code length of each symbol."""
    lengths, trees = (
        [0] * len(weights),
        sorted((weight, [symbol]) for symbol, weight in enumerate(weights)),
    )
    while trees[1:]:
        (weight, symbols), (other, more) = heapq.heappop(trees), heapq.heappop(trees)
        for symbol in (symbols := symbols + more):
            lengths[symbol] += 1
        heapq.heappush(trees, (weight + other, symbols))
    return lengths
