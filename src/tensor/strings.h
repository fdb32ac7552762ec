/* Searching in strings, which hold any bytes, and building them. */
#pragma once

#include <flexor/flexor.h>
#include <string.h>

/* A growing run of bytes. Start from {0}. Once memory runs out, `failed` is set and nothing more is added. */
typedef struct fx_spool {
    char *data;
    size_t size, capacity;
    bool failed;
} fx_spool;

/* Makes room for more bytes. False if memory has run out. */
bool fx_spool_grow(fx_spool *bytes, size_t more);
void fx_spool_free(fx_spool *bytes);

/* Adds uninitialised bytes and returns them, or NULL. */
static inline char *fx_spool_extend(fx_spool *bytes, size_t size) {
    if (size >= bytes->capacity - bytes->size && !fx_spool_grow(bytes, size))
        return NULL;
    bytes->size += size;
    return bytes->data + bytes->size - size;
}

static inline void fx_spool_add(fx_spool *bytes, const void *data, size_t size) {
    char *end = size ? fx_spool_extend(bytes, size) : NULL;
    if (end)
        memcpy(end, data, size);
}

static inline void fx_spool_add_string(fx_spool *bytes, fx_string string) {
    fx_spool_add(bytes, string.data, string.size);
}

static inline void fx_spool_add_char(fx_spool *bytes, char byte) {
    fx_spool_add(bytes, &byte, 1);
}

/* ASCII's white space, whatever the locale. */
static inline bool fx_is_space(char byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* An empty string may have no data, which must not be offset. */
static inline fx_string fx_substring(fx_string string, size_t begin, size_t end) {
    fx_string part = {begin ? string.data + begin : string.data, end - begin};
    return part;
}

static inline bool fx_same_string(fx_string a, fx_string b) {
    return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

/* Without the white space at its ends. */
fx_string fx_strip(fx_string string);

/* Where a part that is not empty next starts, from `from` on; the string's size if it does not. */
size_t fx_find(fx_string string, size_t from, fx_string part);
