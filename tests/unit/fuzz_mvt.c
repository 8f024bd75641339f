/* Encode seeded random shapes and properties, some cut short or damaged, and print a checksum. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mvt_geometry.c"
#include "mvt_layer.c"
#include "random.h"

static uint8_t draft[1 << 20];

static void put_word(Writer *out, uint32_t word) { put_bytes(out, (uint8_t *)&word, 4); }

static void put_random_shape(Writer *out, uint32_t type) {
    put_byte(out, 1), put_word(out, type);
    uint32_t parts = type > 2 ? below(4) : 1, spread = 1u << below(16);
    if (type > 2) put_word(out, parts);
    for (; parts; parts--) {
        if (type > 3) {
            put_random_shape(out, type - 3);
            continue;
        }
        uint32_t count = type == 1 ? 1 : below(below(30) ? 9 : 1100);
        if (type > 1) put_word(out, count);
        for (uint32_t i = 0; i < 2 * count; i++) {
            double value = (double)below(2 * spread) - spread + below(8) / 8.0;
            put_bytes(out, (uint8_t *)&value, 8);
        }
    }
}

/* Return a copy of the draft in a buffer of exactly its size. */
static uint8_t *copy_of_draft(size_t size) { return memcpy(malloc(size + !size), draft, size); }

int main(int count, char **arguments) {
    const char *pieces[] = {"\"a\"", "\"", "\\", "\\u00", ": ", ", ", "-", "1", ".", "9999999999", "t", "}"};
    uint64_t checksum = 0;
    for (int round = 30 * (count > 1 ? atoi(arguments[1]) : 1); round; round--) {
        Writer out = {draft, draft + sizeof draft};
        put_random_shape(&out, 1 + below(7));
        size_t size = below(9) ? (size_t)(out.at - draft) : below(out.at - draft);
        size_t room = 1 + (below(9) ? size : below(20));
        uint8_t *wkb = copy_of_draft(size), *commands = malloc(room);
        Frame frame = {0, 0, 1, 4096, 64};
        double tolerance = below(3);
        int64_t spans[] = {0, size}, found[3], start = 0;
        int is_clipped = below(4);
        size_t written =
            mvt_geometries(wkb, spans, 1, is_clipped ? &frame : NULL, &tolerance, found, commands, room);
        if (written == NO_ROOM && room > size && size > 4 && is_clipped) return 1;

        out.at = draft + sprintf((char *)draft, "%u", below(100)) + 1;
        for (int i = below(below(30) ? 20 : 900); i; i--) {
            const char *piece = pieces[below(sizeof pieces / sizeof *pieces)];
            put_bytes(&out, (const uint8_t *)piece, strlen(piece));
        }
        put_byte(&out, 0);
        size_t entries = 2 << below(8), section = 1 + below(3000);
        uint8_t *record = copy_of_draft(out.at - draft), *layer = malloc(SECTIONS * section);
        Entry *table = calloc(entries, sizeof *table);
        written = mvt_features(record, &start, 1, below(4), commands, found, (const uint8_t *)"\"a\"",
                               table, entries, layer, section);
        for (size_t i = 0; written != NO_ROOM && i < written; i++) checksum = checksum * 31 + layer[i];
        free(wkb), free(commands), free(record), free(layer), free(table);
    }
    printf("%llu\n", (unsigned long long)checksum);
}
