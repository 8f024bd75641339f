/* Write the features, keys and values of one layer of a Mapbox Vector Tile. */
#include "protobuf.h"

double strtod(const char *, char **);

enum { FEATURES, KEYS, VALUES, TAGS, SECTIONS };
enum { MOST_DIGITS = 400 };
#define HIDDEN UINT32_MAX

typedef struct {
    const uint8_t *start, *end;
} Text;

/* A key or a value that the layer has, by its JSON text. */
typedef struct {
    const uint8_t *start;
    uint32_t size : 30, section : 2, number;
} Entry;

typedef struct {
    Writer out[SECTIONS];
    Entry *table;
    uint32_t counts[SECTIONS];
    size_t mask, free;
    const uint8_t *hidden;
} Layer;

/* Return the next string or literal of a flat JSON object that ends in NUL. */
static Text next_token(const uint8_t **at) {
    const uint8_t *start = *at;
    while (*start == '{' || *start == ' ' || *start == ':' || *start == ',') start++;
    const uint8_t *end = start;
    if (*start == '"') {
        for (end++; *end && *end != '"'; end++) end += *end == '\\' && end[1];
        if (!*end++) end = start;
    } else {
        while (*end && *end != ',' && *end != '}') end++;
    }
    *at = end;
    return (Text){start, end};
}

static uint8_t escaped(uint8_t letter) {
    for (const char *pair = "b\bf\fn\nr\rt\t"; *pair; pair += 2)
        if (*pair == letter) return pair[1];
    return letter;
}

/* Write a JSON string's characters, or only count them. PostgreSQL escapes none beyond ASCII. */
static size_t unescape(Text text, Writer *out) {
    size_t size = 0;
    for (const uint8_t *at = text.start + 1; at < text.end - 1; size++) {
        uint8_t byte = *at++;
        if (byte == '\\') {
            byte = escaped(*at++);
            if (byte == 'u' && text.end - at > 4)
                for (int i = 0; i < 4; i++, at++) byte = byte << 4 | ((*at & 15) + 9 * (*at > '9'));
        }
        if (out) put_byte(out, byte);
    }
    return size;
}

static int parse_whole(Text text, uint64_t *number) {
    if (text.start == text.end || text.end - text.start > 19) return 0;
    for (*number = 0; text.start < text.end; text.start++) {
        if (*text.start < '0' || *text.start > '9') return 0;
        *number = 10 * *number + (*text.start - '0');
    }
    return 1;
}

/* The decimal point becomes an exponent, so that the result does not depend on the locale. */
static double parse_real(Text text) {
    char digits[MOST_DIGITS + 6], *at = digits;
    int decimals = 0, has_point = 0;
    for (; text.start < text.end && at < digits + MOST_DIGITS; text.start++)
        if (*text.start == '.') has_point = 1;
        else *at++ = *text.start, decimals += has_point;
    *at++ = 'e', *at++ = '-';
    for (int power = 100; power; power /= 10) *at++ = '0' + decimals / power % 10;
    *at = 0;
    return strtod(digits, NULL);
}

static void put_number_value(Writer *out, int field, uint64_t number) {
    put_field_header(out, 4, 1 + varint_size(number));
    put_number_field(out, field, number);
}

static void put_value(Writer *out, Text text) {
    int is_negative = *text.start == '-';
    uint64_t whole;
    if (*text.start == '"') {
        size_t size = unescape(text, NULL);
        put_field_header(out, 4, field_size(size));
        put_field_header(out, 1, size);
        unescape(text, out);
    } else if (*text.start == 't' || *text.start == 'f') {
        put_number_value(out, 7, *text.start == 't');
    } else if (parse_whole((Text){text.start + is_negative, text.end}, &whole) &&
               whole <= (uint64_t)INT64_MAX + is_negative) {
        put_number_value(out, is_negative ? 6 : 5, is_negative ? zigzag(-whole) : whole);
    } else {
        double real = parse_real(text);
        put_field_header(out, 4, 9);
        put_byte(out, 3 << 3 | 1);
        put_bytes(out, (const uint8_t *)&real, 8);
    }
}

static int is_same(Text text, const uint8_t *start, size_t size) {
    return (size_t)(text.end - text.start) == size && !__builtin_memcmp(text.start, start, size);
}

static int is_hidden(const Layer *layer, Text key) {
    const uint8_t *at = layer->hidden;
    for (Text name; name = next_token(&at), name.start != name.end;)
        if (is_same(name, key.start, key.end - key.start)) return 1;
    return 0;
}

/* Return the number of a key or a value, and add it to the layer if it is new. */
static uint32_t number_of(Layer *layer, int section, Text text) {
    uint64_t hash = 0xcbf29ce484222325;
    for (const uint8_t *at = text.start; at < text.end; at++) hash = (hash ^ *at) * 0x100000001b3;
    Entry *entry;
    for (hash ^= hash >> 32; (entry = layer->table + (hash & layer->mask))->start; hash++)
        if (entry->section == section && is_same(text, entry->start, entry->size))
            return entry->number;
    if (!layer->free) return HIDDEN;
    layer->free--;
    *entry = (Entry){text.start, text.end - text.start, section, HIDDEN};
    Writer *out = layer->out + section;
    if (section == VALUES) {
        put_value(out, text);
    } else {
        if (is_hidden(layer, text)) return HIDDEN;
        put_field_header(out, 3, unescape(text, NULL));
        unescape(text, out);
    }
    return entry->number = layer->counts[section]++;
}

/* Write the numbers of a feature's keys and values to the section TAGS, and return their size. */
static size_t collect_tags(Layer *layer, const uint8_t *at) {
    Writer tags = layer->out[TAGS];
    for (;;) {
        Text key = next_token(&at), value = next_token(&at);
        if (value.start == value.end) return tags.at - layer->out[TAGS].at;
        uint32_t number = number_of(layer, KEYS, key);
        if (number == HIDDEN) continue;
        put_varint(&tags, number);
        put_varint(&tags, number_of(layer, VALUES, value));
    }
}

/* Write a feature. Its key is its id if it is a whole number, written without leading zeros. */
static void put_feature(Layer *layer, const uint8_t *record, size_t key_start, Text commands,
                        int type) {
    const uint8_t *key_end = record + __builtin_strlen((const char *)record);
    Text key = {key_start < (size_t)(key_end - record) ? record + key_start : key_end, key_end};
    uint64_t id = 0;
    int has_id = parse_whole(key, &id) && id <= INT64_MAX &&
                 (*key.start != '0' || key.end - key.start == 1);
    size_t tags = collect_tags(layer, key_end + 1), size = commands.end - commands.start;
    Writer *out = layer->out + FEATURES;
    put_field_header(out, 2, (has_id ? 1 + varint_size(id) : 0) + (tags ? field_size(tags) : 0) + 2 +
                                 field_size(size));
    if (has_id) put_number_field(out, 1, id);
    if (tags) put_field_header(out, 2, tags);
    put_bytes(out, layer->out[TAGS].at, tags);
    put_number_field(out, 3, type);
    put_field_header(out, 4, size);
    put_bytes(out, commands.start, size);
}

/* Write the features that have commands, and then their keys and values. Return the size of that.
 *
 * A feature's record holds its key and the JSON of its properties, each followed by NUL. The first
 * `key_start` bytes of a key are skipped. `shapes` is what `mvt_geometries` gave. `hidden` lists the
 * properties to leave out, as JSON strings. `table` is zeroed, and has a power of two of entries.
 * `out` has `room` bytes for each of the sections.
 */
EXPORT size_t mvt_features(const uint8_t *records, const int64_t *starts, size_t count,
                           size_t key_start, const uint8_t *commands, const int64_t *shapes,
                           const uint8_t *hidden, Entry *table, size_t entries, uint8_t *out,
                           size_t room) {
    Layer layer = {.table = table, .mask = entries - 1, .free = entries - 1, .hidden = hidden};
    for (int i = 0; i < SECTIONS; i++) layer.out[i] = (Writer){out + i * room, out + (i + 1) * room};
    for (size_t i = 0; i < count; i++, shapes += 3) {
        Text own = {commands + shapes[0], commands + shapes[1]};
        if (own.start < own.end) put_feature(&layer, records + starts[i], key_start, own, shapes[2]);
    }
    size_t size = 0;
    for (int i = 0; i < TAGS; i++) {
        if (layer.out[i].at == layer.out[i].end || !layer.free) return NO_ROOM;
        size_t length = layer.out[i].at - (out + i * room);
        __builtin_memmove(out + size, out + i * room, length);
        size += length;
    }
    return size;
}
