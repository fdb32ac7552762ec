/* Runs of bytes, and the encodings of numbers and strings that several formats share. */
#pragma once

#include <flexor/flexor.h>

typedef struct fx_bytes {
    const unsigned char *data;
    size_t size;
} fx_bytes;

/* There must be that many. */
static inline fx_bytes fx_take_bytes(fx_bytes *bytes, size_t size) {
    bytes->data += size;
    bytes->size -= size;
    return (fx_bytes){bytes->data - size, size};
}

/* False if there is no whole variable-length integer. */
bool fx_take_varint(fx_bytes *bytes, uint64_t *value);

/* Points strings that have their sizes at one run of bytes after another. False unless they take just these bytes. */
bool fx_place_strings(fx_string *strings, int64_t count, fx_bytes bytes);

enum { FX_LONGEST_VARINT = 10 };

/* Returns the number of bytes that it stores. */
size_t fx_put_varint(unsigned char *at, uint64_t value);
