/* A hash table from byte strings to pointers, in an arena. Start from {0}. Keys are not copied. */
#pragma once

#include <string.h>

#include "base/arena.h"

typedef struct fx_table {
    struct fx_table_entry *entries;
    size_t count, capacity;
} fx_table;

uint64_t fx_hash(const void *bytes, size_t length);

/* NULL if the key is absent. */
void *fx_table_get(const fx_table *table, const void *key, size_t length);
void fx_table_put(fx_arena *arena, fx_table *table, const void *key, size_t length, void *value);

/* Makes a name that is there read as absent. It keeps its room. */
void fx_table_forget(fx_table *table, const char *name);

static inline void *fx_table_named(const fx_table *table, const char *name) {
    return fx_table_get(table, name, strlen(name));
}

static inline void fx_table_name(fx_arena *arena, fx_table *table, const char *name, void *value) {
    fx_table_put(arena, table, name, strlen(name), value);
}
