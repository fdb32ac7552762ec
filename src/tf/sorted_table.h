/* The file of sorted keys and values that indexes a checkpoint. */
#pragma once

#include "base/table.h"

typedef struct fx_bytes {
    const unsigned char *data;
    size_t size;
} fx_bytes;

/* Takes a variable-length integer off the front. False if there is none. */
bool fx_take_varint(fx_bytes *bytes, uint64_t *value);

/* Every entry, as an fx_bytes by its key, with all checksums verified. May raise. */
fx_table fx_read_sorted_table(fx_arena *arena, const char *path);
