/* Moving elements, by their size in bytes, and checking the indices that say where. */
#pragma once

#include <string.h>

#include "base/limits.h"
#include "tensor/tensor.h"

/* memcpy, without the call for the short runs that narrow rows give. bytes is not 0. */
static inline void fx_copy_bytes(void *restrict to, const void *restrict from, size_t bytes) {
    char *out = to;
    const char *in = from;
    if (bytes > 32 || bytes < 4) {
        memcpy(out, in, bytes);
    } else if (bytes >= 16) {
        memcpy(out, in, 16);
        memcpy(out + bytes - 16, in + bytes - 16, 16);
    } else if (bytes >= 8) {
        memcpy(out, in, 8);
        memcpy(out + bytes - 8, in + bytes - 8, 8);
    } else {
        memcpy(out, in, 4);
        memcpy(out + bytes - 4, in + bytes - 4, 4);
    }
}

/* Writes `count` copies of a block of any size. */
void fx_fill(void *out, const void *block, size_t size, int64_t count);
void fx_fill_parallel(void *out, const void *block, size_t size, int64_t count, int threads);

/* A box of elements, and how to step through it on each side. Strides are in bytes, and may be negative, and 0 in the
 * source. Start from {.size = the element size}, and add the axes outermost first. */
typedef struct fx_copy {
    size_t size;
    int rank;
    bool empty;
    struct fx_copy_axis {
        int64_t count, to, from;
    } axes[2 * FX_MAX_RANK];
} fx_copy;

void fx_copy_add_axis(fx_copy *copy, int64_t count, int64_t to_stride, int64_t from_stride);
void fx_copy_run(const fx_copy *copy, void *to, const void *from, int threads);

/* Along one axis, on this thread. Neither the size nor the count is 0. */
void fx_copy_line(size_t size, char *to, const char *from, struct fx_copy_axis line);

/* out[b][o][i] is row indices[b][i] of data[b][o]. The indices are int32 or int64, and in range. */
typedef struct fx_gather {
    void *out;
    const void *data, *indices;
    fx_dtype index_dtype;
    int64_t batches, outer, rows, picks;
    size_t row_bytes;
    bool has_negatives; /* some indices are, and get zeros */
} fx_gather;

void fx_gather_run(const fx_gather *gather, int threads);

/* Fails, naming the first of the int32 or int64 indices that is outside [low, end). */
fx_status fx_check_indices(const fx_tensor *indices, const char *name, int64_t low, int64_t end);

/* The same, for indices of which a negative one stands for no row. Tells whether there is such a one. */
fx_status fx_check_ids(const fx_tensor *ids, const char *name, int64_t end, bool *has_negatives);

/* Fails unless the row splits rise from 0 to `count`. */
fx_status fx_check_splits(const fx_tensor *splits, int64_t count);

/* The least and greatest of `count` > 0 int32 or int64 values. */
void fx_index_extremes(const void *indices, fx_dtype dtype, int64_t count, int64_t *least, int64_t *greatest);
