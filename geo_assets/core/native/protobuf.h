/* Write the fields of Protocol Buffers into a buffer of a fixed size. */
#pragma once
#include "native.h"

#define NO_ROOM SIZE_MAX

/* A writer drops what does not fit. Its buffer counts as too small once it is full. */
typedef struct {
    uint8_t *at, *end;
} Writer;

INLINE void put_byte(Writer *out, uint8_t byte) {
    if (out->at < out->end) *out->at++ = byte;
}

INLINE void put_bytes(Writer *out, const uint8_t *bytes, size_t count) {
    size_t room = out->end - out->at, fitting = count < room ? count : room;
    __builtin_memcpy(out->at, bytes, fitting);
    out->at += fitting;
}

INLINE void put_varint(Writer *out, uint64_t value) {
    for (; value > 127; value >>= 7) put_byte(out, value | 128);
    put_byte(out, value);
}

INLINE size_t varint_size(uint64_t value) { return (63 - __builtin_clzll(value | 1)) / 7 + 1; }

INLINE uint64_t zigzag(int64_t value) { return (uint64_t)value << 1 ^ (uint64_t)(value >> 63); }

INLINE void put_number_field(Writer *out, int field, uint64_t value) {
    put_byte(out, field << 3);
    put_varint(out, value);
}

/* Start a field that holds text, a message or packed numbers. */
INLINE void put_field_header(Writer *out, int field, size_t size) {
    put_byte(out, field << 3 | 2);
    put_varint(out, size);
}

INLINE size_t field_size(size_t size) { return 1 + varint_size(size) + size; }
