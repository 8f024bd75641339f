"""The zlib stream of a PNG's filtered rows.

In a photograph few runs of bytes repeat, and looking for them is most of a compressor's time. So
such rows get Huffman codes alone, from a fixed family, put together by whole arrays. That takes
under half as long as libdeflate's quickest level, to which all others are left.
"""

import heapq
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from geo_assets.render.pixels import Bytes

Words = NDArray[np.uint64]

_SAMPLE = np.s_[15::32]
"""The rows that decide how all are compressed."""
_TOLERANCE_PERCENT = 106
"""Of libdeflate's size, that the sample may take."""
_LONGEST = 15
"""In bits, of a code. Four fit in a word."""
_END = 256
_HEADER_ORDER = (16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15)


class _Code(NamedTuple):
    before: Words
    """With `after`, as (2, n): fields of the stream, and how many bits each has."""
    after: Words
    pairs: Words
    """For any two bytes: their codes, over six bits that hold the length."""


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
            return _coded(data, _code(int(bits.argmin())))
    return bytes(imagecodecs.deflate_encode(data, level=1))


def _coded(data: bytes, code: _Code) -> bytes:
    """As one block of RFC 1951, in the wrapper of RFC 1950."""
    pairs = np.frombuffer(data, "<u2")
    first, second = code.pairs.take(pairs[::2]), code.pairs.take(pairs[1::2])
    stream = np.empty((2, code.before.shape[1] + len(first) + 1), np.uint64)
    stream[:, : code.before.shape[1]], stream[:, -1:] = code.before, code.after
    fields, lengths = stream[:, code.before.shape[1] : -1]
    np.bitwise_and(first, 63, out=lengths)
    np.left_shift(second >> 6, lengths, out=fields)
    fields |= first >> 6
    lengths += second & 63
    return b"\x78\x01%b%b" % (_packed(*stream), imagecodecs.deflate_adler32(data).to_bytes(4))


def _packed(fields: Words, lengths: Words) -> bytes:
    """End to end, the lowest bit first."""
    ends = np.cumsum(lengths)
    size = -(-int(ends[-1]) // 8)
    shifts = np.subtract(ends, lengths, out=ends)
    shifts &= 63
    filling = shifts + lengths > 63
    filling[-1] = True
    last = np.flatnonzero(filling)  # In each word.
    # No two fields share a bit, so a word is their sum, with what the word before it left over.
    words = np.diff(np.cumsum(fields << shifts).take(last), prepend=np.uint64(0))
    left_over = fields.take(last) >> (64 - shifts.take(last))
    words[1:] |= left_over[:-1]
    return np.append(words, left_over[-1]).astype("<u8", copy=False).tobytes()[:size]


@lru_cache(16)
def _code(member: int) -> _Code:
    lengths: list[int] = _family()[member].tolist()
    codes, following = [0] * len(lengths), 0
    for length, symbol in sorted(zip(lengths, range(len(lengths)), strict=True)):
        codes[symbol] = _mirrored(following, _LONGEST)
        following += 1 << (_LONGEST - length)
    # The last block, with its own codes: 257 of them, and two unused ones for distances.
    header = [(1, 1), (2, 2), (0, 5), (1, 5), (len(_HEADER_ORDER) - 4, 4)]
    header += [(4 if length <= _LONGEST else 0, 3) for length in _HEADER_ORDER]
    header += [(_mirrored(length, 4), 4) for length in (*lengths, 1, 1)]
    both = np.array([codes, lengths], np.uint64)
    bits, count = both[:, :_END]
    pairs = (bits | bits[:, None] << count) << 6 | count + count[:, None]
    return _Code(np.array(header, np.uint64).T, both[:, _END:], pairs.ravel())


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
