/* Filter and Huffman-code the rows of a PNG image.
 *
 * Only integers are computed, so every processor gives the same bytes. Nothing is allocated.
 */
#include "native.h"

enum { SUB = 1, UP, AVERAGE, PAETH };
enum { END = 256, SYMBOLS = 257, LONGEST = 14 }; /* Four codes and a partial byte fit in a word. */

INLINE uint8_t larger(uint8_t a, uint8_t b) { return a > b ? a : b; }
INLINE uint8_t smaller(uint8_t a, uint8_t b) { return a < b ? a : b; }

INLINE uint8_t predicted(int filter, uint8_t left, uint8_t above, uint8_t corner) {
    if (filter == SUB) return left;
    if (filter == UP) return above;
    if (filter == AVERAGE) return (uint8_t)((left & above) + ((left ^ above) >> 1));
    /* This is Paeth's rule in unsigned bytes. It predicts the corner, unless one neighbour is at
     * least twice as far from the corner as the other is in the opposite direction. */
    uint8_t over = (uint8_t)(larger(larger(left, above), corner) - corner);
    uint8_t under = (uint8_t)(corner - smaller(smaller(left, above), corner));
    uint8_t rise = under <= (uint8_t)(over >> 1) ? over : 0;
    uint8_t fall = over <= (uint8_t)(under >> 1) ? under : 0;
    return (uint8_t)(corner + rise - fall);
}

INLINE void filter_with(int filter, const uint8_t *restrict row, const uint8_t *restrict above,
                        size_t length, size_t step, uint8_t *restrict out) {
    for (size_t i = 0; i < step; i++) out[i] = (uint8_t)(row[i] - predicted(filter, 0, above[i], 0));
    for (size_t i = step; i < length; i++)
        out[i] = (uint8_t)(row[i] - predicted(filter, row[i - step], above[i], above[i - step]));
}

/* Each case has its own loop, which the compiler can turn into vector instructions. */
INLINE void filter_row(int filter, const uint8_t *row, const uint8_t *above, size_t length,
                       size_t step, uint8_t *out) {
    switch (filter) {
    case SUB: filter_with(SUB, row, above, length, step, out); break;
    case UP: filter_with(UP, row, above, length, step, out); break;
    case AVERAGE: filter_with(AVERAGE, row, above, length, step, out); break;
    default: filter_with(PAETH, row, above, length, step, out);
    }
}

/* Write each row as its filter type and its differences. The filter is the one that leaves the
 * smallest differences in a sample of the rows. */
INLINE size_t filter_image(const uint8_t *image, size_t height, size_t length, size_t step,
                           uint8_t *rows) {
    int best = PAETH;
    uint64_t least = UINT64_MAX;
    for (int filter = PAETH; filter >= SUB; filter--) {
        uint64_t total = 0;
        for (size_t y = 7; y < height; y += 16) {
            uint32_t sum = 0;
            filter_row(filter, image + y * length, image + (y - 1) * length, length, step, rows);
            for (size_t i = 0; i < length; i++) sum += smaller(rows[i], (uint8_t)-rows[i]);
            total += sum;
        }
        if (total < least) least = total, best = filter;
    }
    for (size_t y = 0; y < height; y++, image += length, rows += length + 1) {
        rows[0] = (uint8_t)(y ? best : SUB);
        if (y) filter_row(best, image, image - length, length, step, rows + 1);
        else filter_with(SUB, image, image, length, step, rows + 1);
    }
    return height * (length + 1);
}

DISPATCHED(png_filter, filter_image,
           (const uint8_t *image, size_t height, size_t length, size_t step, uint8_t *rows),
           (image, height, length, step, rows))

/* Find the Huffman code length of each symbol, and return the longest. */
static int huffman_lengths(const uint32_t *weights, uint8_t *lengths) {
    uint16_t order[SYMBOLS], parent[2 * SYMBOLS];
    uint32_t weight[2 * SYMBOLS];
    uint8_t depth[2 * SYMBOLS];
    for (int n = 0; n < SYMBOLS; n++) {
        /* Large differences are the rarest, so in this order the symbols are nearly sorted. */
        int symbol = n == 0 ? END : n % 2 ? 128 + n / 2 : 128 - n / 2, at = n;
        for (; at && weight[at - 1] > weights[symbol]; at--)
            weight[at] = weight[at - 1], order[at] = order[at - 1];
        weight[at] = weights[symbol], order[at] = (uint16_t)symbol;
    }
    int leaf = 0, branch = SYMBOLS, root = 2 * SYMBOLS - 2, longest = 0;
    for (int node = SYMBOLS; node <= root; node++) {
        weight[node] = 0;
        for (int child = 0; child < 2; child++) {
            int is_leaf = leaf < SYMBOLS && (branch == node || weight[leaf] <= weight[branch]);
            int lightest = is_leaf ? leaf++ : branch++;
            weight[node] += weight[lightest], parent[lightest] = (uint16_t)node;
        }
    }
    depth[root] = 0;
    for (int node = root - 1; node >= 0; node--) depth[node] = (uint8_t)(depth[parent[node]] + 1);
    for (int n = 0; n < SYMBOLS; n++) {
        lengths[order[n]] = depth[n];
        if (depth[n] > longest) longest = depth[n];
    }
    return longest;
}

/* Choose a code for the data from a sample of it. Every byte gets a code, even one not seen. */
EXPORT void huffman_code(const uint8_t *data, size_t size, uint8_t *lengths) {
    uint32_t counts[2][256] = {{0}}, weights[SYMBOLS] = {0}, total = 0;
    for (size_t start = 0; start < size; start += 1021 + size / 4096)
        for (size_t i = start; i < start + 192 && i + 1 < size; i += 2, total += 2)
            counts[0][data[i]]++, counts[1][data[i + 1]]++;
    for (int symbol = 0; symbol < END; symbol++) weights[symbol] = counts[0][symbol] + counts[1][symbol];
    uint32_t least = 1 + (total >> LONGEST);
    do {
        for (int symbol = 0; symbol < SYMBOLS; symbol++)
            if (weights[symbol] < least) weights[symbol] = least;
        least *= 2;
    } while (huffman_lengths(weights, lengths) > LONGEST);
}

/* Return the number of bits that the data would take in a code. */
EXPORT size_t huffman_bits(const uint8_t *data, size_t size, const uint8_t *lengths) {
    size_t bits = 0;
    for (size_t i = 0; i < size; i++) bits += lengths[data[i]];
    return bits;
}

typedef struct {
    uint8_t *out;
    uint64_t bits;
    unsigned count;
} Writer;

/* Append at most 56 bits, lowest first. This writes up to 8 bytes past the end of the stream. */
INLINE void put(Writer *writer, uint64_t bits, unsigned count) {
    writer->bits |= bits << writer->count;
    writer->count += count;
    __builtin_memcpy(writer->out, &writer->bits, 8);
    writer->out += writer->count >> 3;
    writer->bits >>= writer->count & 56;
    writer->count &= 7;
}

INLINE uint32_t mirrored(uint32_t code, int length) {
    uint32_t result = 0;
    for (; length; length--, code >>= 1) result = result << 1 | (code & 1);
    return result;
}

/* Write the data as one final DEFLATE block (RFC 1951), and return its size. `out` must have room
 * for twice the data and 256 bytes more. */
INLINE size_t encode_block(const uint8_t *data, size_t size, const uint8_t *lengths, uint8_t *out) {
    uint32_t codes[SYMBOLS], next[LONGEST + 2] = {0};
    for (int symbol = 0; symbol < SYMBOLS; symbol++) next[lengths[symbol] + 1] += 2;
    for (int length = 2; length <= LONGEST; length++) next[length] += 2 * next[length - 1];
    for (int symbol = 0; symbol < SYMBOLS; symbol++)
        codes[symbol] = mirrored(next[lengths[symbol]]++, lengths[symbol]);

    /* The header has 257 literal codes, two unused distance codes, and 4 bits for each length. */
    Writer writer = {out, 0, 0};
    put(&writer, 1 | 2 << 1 | 1 << 8 | 15 << 13, 17);
    for (int n = 0; n < 19; n++) put(&writer, n < 3 ? 0 : 4, 3);
    for (int n = 0; n < SYMBOLS + 2; n++) put(&writer, mirrored(n < SYMBOLS ? lengths[n] : 1, 4), 4);

    size_t i = 0;
    for (; i + 4 <= size; i += 4) {
        uint8_t a = data[i], b = data[i + 1], c = data[i + 2], d = data[i + 3];
        uint64_t low = codes[a] | codes[b] << lengths[a], high = codes[c] | codes[d] << lengths[c];
        unsigned half = (unsigned)lengths[a] + lengths[b];
        put(&writer, low | high << half, half + lengths[c] + lengths[d]);
    }
    for (; i < size; i++) put(&writer, codes[data[i]], lengths[data[i]]);
    put(&writer, codes[END], lengths[END]);
    put(&writer, 0, 7);
    return (size_t)(writer.out - out);
}

DISPATCHED(huffman_encode, encode_block,
           (const uint8_t *data, size_t size, const uint8_t *lengths, uint8_t *out),
           (data, size, lengths, out))
