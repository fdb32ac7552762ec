/* Entries lie one after another, under an open index with linear probing that is at most half full. */
#include "tensor/lookup.h"

#include "base/table.h"

enum { FIRST_CAPACITY = 8, KEYS_AHEAD = 16 };

typedef struct fx_lookup_slot {
    uint64_t hash;
    int64_t entry; /* one more than its index, or 0 */
} slot;

static void release_table(void *table) {
    fx_lookup_clear(table);
}

static void size_column(fx_lookup_column *column) {
    column->width = fx_shape_count(&column->shape);
    column->bytes = (size_t)column->width * fx_dtype_sizes[column->dtype];
}

fx_lookup *fx_lookup_new(fx_arena *arena, const fx_lookup *model) {
    fx_lookup *table = fx_arena_copy(arena, model, sizeof *model);
    size_column(&table->keys);
    size_column(&table->values);
    /* So that a stream of lookups cannot keep a writer waiting. */
    table->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    atomic_init(&table->ready, table->kind != FX_LOOKUP_FIXED);
    fx_arena_own(arena, release_table, table);
    return table;
}

static bool is_one_integer(const fx_lookup_column *keys) {
    return keys->dtype != FX_STRING && keys->width == 1;
}

/* No two integers have the same hash. */
static inline uint64_t hash_key(const fx_lookup_column *keys, const void *key) {
    uint64_t hash = 0;
    for (int64_t i = 0; i < keys->width; i++) {
        const fx_string *strings = key;
        hash += keys->dtype == FX_STRING ? fx_hash(strings[i].data, strings[i].size)
                                         : (uint64_t)fx_integer_at(key, keys->dtype, i);
        hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

bool fx_lookup_same(const fx_lookup_column *column, const void *a, const void *b) {
    if (column->dtype != FX_STRING)
        return !memcmp(a, b, column->bytes);
    const fx_string *x = a, *y = b;
    for (int64_t i = 0; i < column->width; i++)
        if (x[i].size != y[i].size || (x[i].size && memcmp(x[i].data, y[i].data, x[i].size) != 0))
            return false;
    return true;
}

static size_t mask_of(const fx_lookup *table) {
    return 2 * (size_t)table->capacity - 1;
}

/* The key's slot, or the free one that it would take. */
static inline slot *probe(const fx_lookup *table, const void *key, uint64_t hash) {
    for (size_t mask = mask_of(table), at = hash & mask;; at = (at + 1) & mask) {
        slot *found = &table->slots[at];
        if (!found->entry ||
            (found->hash == hash && (is_one_integer(&table->keys) ||
                                     fx_lookup_same(&table->keys, key, fx_lookup_row(&table->keys, found->entry - 1)))))
            return found;
    }
}

/* Fetches the keys that probes will most likely compare with: first their rows, and then their bytes. */
static void prefetch_keys(const fx_lookup *table, const uint64_t *hashes, size_t count) {
    const fx_string *keys[KEYS_AHEAD];
    for (size_t i = 0; i < count; i++) {
        keys[i] = fx_lookup_row(&table->keys, fx_max(table->slots[hashes[i] & mask_of(table)].entry - 1, 0));
        __builtin_prefetch(keys[i]);
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(keys[i]->data);
}

/* Several keys are hashed before any is probed, so that their cache misses overlap. */
void fx_lookup_find(const fx_lookup *table, const void *keys, int64_t count, int64_t *entries) {
    const size_t bytes = table->keys.bytes;
    for (int64_t first = 0; first < count; first += KEYS_AHEAD) {
        const char *group = (const char *)keys + (size_t)first * bytes;
        const size_t size = (size_t)fx_min(KEYS_AHEAD, count - first);
        uint64_t hashes[KEYS_AHEAD];
        if (!table->count) {
            memset(entries + first, -1, size * sizeof *entries);
            continue;
        }
        for (size_t i = 0; i < size; i++) {
            hashes[i] = hash_key(&table->keys, group + i * bytes);
            __builtin_prefetch(&table->slots[hashes[i] & mask_of(table)]);
        }
        if (table->keys.dtype == FX_STRING)
            prefetch_keys(table, hashes, size);
        for (size_t i = 0; i < size; i++)
            entries[(size_t)first + i] = probe(table, group + i * bytes, hashes[i])->entry - 1;
    }
}

/* A row's strings share one allocation, which starts at the first. */
static bool copy_row(const fx_lookup_column *column, int64_t entry, const void *source) {
    fx_string *strings = memcpy(fx_lookup_row(column, entry), source, column->bytes);
    if (column->dtype != FX_STRING || !column->width)
        return true;
    size_t total = 1;
    for (int64_t i = 0; i < column->width; i++)
        if (__builtin_add_overflow(total, strings[i].size, &total))
            return false;
    char *bytes = fx_allocate(total);
    if (!bytes)
        return false;
    for (int64_t i = 0; i < column->width; bytes += strings[i++].size)
        strings[i].data = strings[i].size ? memcpy(bytes, strings[i].data, strings[i].size) : bytes;
    return true;
}

static void free_row(const fx_lookup_column *column, int64_t entry) {
    if (column->dtype == FX_STRING && column->width)
        fx_free((void *)((fx_string *)fx_lookup_row(column, entry))->data);
}

static void replace_row(const fx_lookup_column *column, int64_t entry, int64_t by) {
    free_row(column, entry);
    memmove(fx_lookup_row(column, entry), fx_lookup_row(column, by), column->bytes);
}

static bool grow_column(fx_lookup_column *column, int64_t capacity) {
    size_t bytes;
    char *rows =
        __builtin_mul_overflow(column->bytes + 1, capacity, &bytes) ? NULL : fx_reallocate(column->rows, bytes);
    column->rows = rows ? rows : column->rows;
    return rows;
}

static bool grow(fx_lookup *table) {
    const int64_t capacity = fx_max(FIRST_CAPACITY, 2 * table->capacity);
    const size_t mask = 2 * (size_t)capacity - 1;
    slot *slots = grow_column(&table->keys, capacity) && grow_column(&table->values, capacity)
                      ? fx_allocate_zeroed(mask + 1, sizeof *slots)
                      : NULL;
    if (!slots)
        return false;
    for (int64_t i = 0; i < 2 * table->capacity; i++) {
        size_t at = table->slots[i].hash & mask;
        while (table->slots[i].entry && slots[at].entry)
            at = (at + 1) & mask;
        if (table->slots[i].entry)
            slots[at] = table->slots[i];
    }
    fx_free(table->slots);
    table->slots = slots;
    table->capacity = capacity;
    return true;
}

/* The value is copied past the last entry first, so that a failure loses nothing. */
fx_status fx_lookup_put(fx_lookup *table, const void *key, const void *value) {
    const int64_t spare = table->count;
    if ((spare == table->capacity && !grow(table)) || !copy_row(&table->values, spare, value))
        return fx_out_of_memory();
    uint64_t hash = hash_key(&table->keys, key);
    slot *found = probe(table, key, hash);
    if (found->entry) {
        replace_row(&table->values, found->entry - 1, spare);
    } else if (copy_row(&table->keys, spare, key)) {
        *found = (slot){hash, ++table->count};
    } else {
        free_row(&table->values, spare);
        return fx_out_of_memory();
    }
    return FX_OK;
}

/* Moves later slots back into a freed one, wherever a probe would no longer reach them. */
static void free_slot(const fx_lookup *table, size_t hole) {
    const size_t mask = mask_of(table);
    for (size_t at = (hole + 1) & mask; table->slots[at].entry; at = (at + 1) & mask)
        if (((at - table->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    table->slots[hole] = (slot){0};
}

/* The last entry takes the place of the one that goes. */
void fx_lookup_remove(fx_lookup *table, const void *key) {
    slot *found = table->count ? probe(table, key, hash_key(&table->keys, key)) : NULL;
    if (!found || !found->entry)
        return;
    const int64_t entry = found->entry - 1, last = --table->count;
    const void *last_key = fx_lookup_row(&table->keys, last);
    probe(table, last_key, hash_key(&table->keys, last_key))->entry = entry + 1;
    free_slot(table, (size_t)(found - table->slots));
    replace_row(&table->keys, entry, last);
    replace_row(&table->values, entry, last);
}

void fx_lookup_clear(fx_lookup *table) {
    for (int64_t entry = 0; entry < table->count; entry++) {
        free_row(&table->keys, entry);
        free_row(&table->values, entry);
    }
    fx_free(table->keys.rows);
    fx_free(table->values.rows);
    fx_free(table->slots);
    table->keys.rows = table->values.rows = NULL;
    table->slots = NULL;
    table->count = table->capacity = 0;
}
