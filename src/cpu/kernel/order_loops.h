/* The innermost loops that compare elements, for one compute dtype. They run on one thread, over sizes that are not 0.
 */
#pragma once

#include "base/memory.h"
#include "tensor/dtype.h"

typedef struct fx_order_loops {
    /* The first position of the largest or smallest element in each row, or in each of `width` columns. NaN is passed
     * over, and 0 is the answer if nothing is beyond the other end of the dtype's finite range. A row or column is no
     * longer than FX_MAX_ORDERED. */
    void (*extreme_rows)(int64_t *out, const void *in, int64_t rows, int64_t length, bool largest);
    void (*extreme_columns)(int64_t *out, const void *in, int64_t rows, int64_t width, int64_t stride, bool largest);

    /* A row's k largest elements and their positions, largest first. Equal ones keep their order, and NaN is above all.
     * The scratch has fx_top_scratch_bytes. */
    void (*top)(void *values, int64_t *positions, const void *row, int64_t length, int64_t k, void *scratch);

    /* For each value, how many elements of a sorted row are less than it, or with `right` no greater. */
    void (*search)(int64_t *out, const void *sorted, int64_t length, const void *values, int64_t count, bool right);
} fx_order_loops;

/* `top` keeps three lists of this many items, each twice the size of an element. */
static inline int64_t fx_top_room(int64_t length, int64_t k) {
    return fx_min(length, 4 * k) + 128;
}

static inline size_t fx_top_scratch_bytes(int64_t length, int64_t k, size_t size) {
    return (size_t)fx_round_up(3 * fx_top_room(length, k) * 2 * (int64_t)size, FX_ALIGNMENT);
}
