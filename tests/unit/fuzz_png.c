/* Encode seeded random images in buffers of exactly the promised sizes, and print a checksum. */
#include <stdio.h>
#include <stdlib.h>

#include "png.c"
#include "random.h"

int main(int count, char **arguments) {
    uint64_t checksum = 0;
    for (int round = count > 1 ? atoi(arguments[1]) : 1; round; round--) {
        size_t side = below(20) ? 40 : 400, step = 1 + below(4);
        size_t height = 1 + below(side), length = step * (1 + below(side)), size = height * (length + 1);
        uint8_t *image = malloc(height * length), *rows = malloc(size), *lengths = malloc(SYMBOLS);
        uint8_t *stream = malloc(2 * size + 256);
        uint32_t spread = 1 + below(256), is_skewed = below(2);
        for (size_t i = 0; i < height * length; i++)
            image[i] = (uint8_t)(is_skewed ? __builtin_ctz(1 + below(1 << 30)) : (int)below(spread));
        png_filter(image, height, length, step, rows);
        huffman_code(rows, size, lengths);
        uint32_t filled = 0; /* A valid code leaves no sequence of bits unused. */
        for (int symbol = 0; symbol < SYMBOLS; symbol++) filled += 1u << (LONGEST - lengths[symbol]);
        if (filled != 1u << LONGEST) return 1;
        /* The longest stream comes from data that the code was not made for. */
        for (size_t i = 0; round % 4 == 0 && i < size; i++) rows[i] = 128;
        size_t written = huffman_encode(rows, size, lengths, stream);
        if (8 * written < huffman_bits(rows, size, lengths)) return 2;
        for (size_t i = 0; i < written; i++) checksum = checksum * 31 + stream[i];
        free(image), free(rows), free(lengths), free(stream);
    }
    printf("%llu\n", (unsigned long long)checksum);
}
