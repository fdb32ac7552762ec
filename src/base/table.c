#include "base/table.h"

#include "base/stop.h"

enum { LONG_PROBE = 1024 };

struct fx_table_entry {
    const void *key;
    size_t length;
    uint64_t hash;
    void *value;
};

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

uint64_t fx_hash(const void *bytes, size_t length) {
    const unsigned char *at = bytes;
    uint64_t hash = length, word;
    for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; length; length--)
        word = word << 8 | *at++;
    return mix(mix(hash, word), 0);
}

static struct fx_table_entry *probe(const fx_table *table, const void *key, size_t length, uint64_t hash) {
    for (size_t i = hash;; i++) {
        struct fx_table_entry *entry = &table->entries[i & (table->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->length == length && !memcmp(entry->key, key, length)))
            return entry;
    }
}

void *fx_table_get(const fx_table *table, const void *key, size_t length) {
    return table->count ? probe(table, key, length, fx_hash(key, length))->value : NULL;
}

static void grow(fx_arena *arena, fx_table *table) {
    fx_table larger = {.count = table->count, .capacity = table->capacity ? 4 * table->capacity : 16};
    larger.entries = FX_NEW(arena, struct fx_table_entry, larger.capacity);
    for (size_t i = 0; i < table->capacity; i++) {
        const struct fx_table_entry *entry = &table->entries[i];
        if (entry->key)
            *probe(&larger, entry->key, entry->length, entry->hash) = *entry;
    }
    *table = larger;
}

void fx_table_put(fx_arena *arena, fx_table *table, const void *key, size_t length, void *value) {
    if (4 * (table->count + 1) > 3 * table->capacity)
        grow(arena, table);
    uint64_t hash = fx_hash(key, length);
    struct fx_table_entry *entry = probe(table, key, length, hash);
    /* A file's names can be made to collide, and then take the square of their number. */
    if ((((size_t)(entry - table->entries) - hash) & (table->capacity - 1)) > LONG_PROBE)
        fx_check(fx_watch_poll());
    table->count += !entry->key;
    *entry = (struct fx_table_entry){key, length, hash, value};
}

void fx_table_forget(fx_table *table, const char *name) {
    probe(table, name, strlen(name), fx_hash(name, strlen(name)))->value = NULL;
}
