"""The zlib stream of a PNG's filtered rows.

In a photograph few runs of bytes repeat, and looking for them is most of a compressor's time. So
such rows get Huffman codes alone, from a fixed family, put together by whole arrays. That takes
under half as long as libdeflate's quickest level, to which all others are left.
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
"""The rows that decide how all are compressed."""
_TOLERANCE_PERCENT = 106
"""Of libdeflate's size, that the sample may take."""
_LONGEST = 15
"""In bits, of a code. Four fit in a word."""
_END = 256
_PAIRS = 1 << 16
_HEADER_ORDER = (16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15)


def compress(rows: Bytes) -> bytes:
    """The same bytes on any machine, since only whole numbers are computed."""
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
    """As one block of RFC 1951, in the wrapper of RFC 1950. Arrays are reused, for speed."""
    pairs, others = np.frombuffer(data, "<u2"), np.arange(_PAIRS, len(table))
    fields, following = (
        table.take(
            np.concatenate([others[at:-4:2], pairs[at::2], others[at - 4 :: 2]]), mode="wrap"
        )
        for at in (0, 1)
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
    """End to end, the lowest bit first. The last is padding, which completes a word."""
    starts = cv2.integral(lengths[None])[1]  # A running sum, and far quicker than cumsum.
    size = -(-int(starts[-2]) // 8)
    places = starts.astype(np.uint8) & 63
    last = np.flatnonzero(places[1:] < lengths)  # Those that fill a word.
    left_over = fields.take(last) >> 64 - places.take(last)
    fields <<= places[:-1]
    # No two fields share a bit, so a word is their sum, with what the word before it left over.
    words = np.diff(np.cumsum(fields, out=spare).take(last), prepend=np.uint64(0))
    words[1:] |= left_over[:-1]
    return words.astype("<u8", copy=False).tobytes()[:size]


@lru_cache(16)
def _table(member: int) -> Words:
    """Fields, each over six bits that hold its length: for any two bytes, and then for the rest."""
    lengths: list[int] = _family()[member].tolist()
    codes, following = [0] * len(lengths), 0
    for length, symbol in sorted(zip(lengths, range(len(lengths)), strict=True)):
        codes[symbol] = _mirrored(following, _LONGEST)
        following += 1 << (_LONGEST - length)
    # The last block, with its own codes: 257 of them, and two unused ones for distances.
    header = [(1, 1), (2, 2), (0, 5), (1, 5), (len(_HEADER_ORDER) - 4, 4)]
    header += [(4 if length <= _LONGEST else 0, 3) for length in _HEADER_ORDER]
    header += [(_mirrored(length, 4), 4) for length in (*lengths, 1, 1)]
    bits, count = np.array([codes, lengths], np.uint64)[:, :_END]
    pairs = (bits | bits[:, None] << count) << 6 | count + count[:, None]
    # They are joined in twos, so empty ones make each part even.
    rest = [*header, (0, 0), (codes[_END], lengths[_END]), (0, 0), (0, 63), (0, 0)]
    return np.append(pairs, np.array([field << 6 | length for field, length in rest], np.uint64))


def _mirrored(code: int, length: int) -> int:
    return int(f"{code:0{length}b}"[::-1], 2)


@cache
def _family() -> NDArray[np.int64]:
    """Each symbol's length, for differences that follow Student's law at some width and tail."""
    distances = [min(byte, 256 - byte) for byte in range(256)]
    members = []
    for width, tail in product((1 << step for step in range(11)), (2, 3, 6)):
        weights = [(1 << 128) // (width * tail + 2 * one**2) ** tail for one in distances]
        least = sum(weights) >> (_LONGEST - 1)
        members.append(_huffman([max(weight, least) for weight in (*weights, 0)]))
    return np.array(members)


def _huffman(weights: list[int]) -> list[int]:
    lengths, trees = [0] * len(weights), sorted((one, [at]) for at, one in enumerate(weights))
    while trees[1:]:
        (weight, symbols), (other, more) = heapq.heappop(trees), heapq.heappop(trees)
        for symbol in (symbols := symbols + more):
            lengths[symbol] += 1
        heapq.heappush(trees, (weight + other, symbols))
    return lengths
