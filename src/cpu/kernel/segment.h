/* Reductions into segments, split among threads. */
#pragma once

#include "cpu/kernel/kernels.h"
#include "tensor/buffer.h"

typedef struct fx_segment_work {
    const fx_reducer *reducer;
    fx_segment_job job; /* its ranges need not be set */
    size_t size;        /* of an element */
    int64_t rows;       /* the number of ids */
    bool sorted;
    int threads;
    fx_pool *pool;
    fx_loop widen; /* for data of a narrower dtype than the output's, or NULL */
    size_t narrow_size;
} fx_segment_work;

/* The first position whose id is less than the one before it, or -1. */
int64_t fx_find_descent(const void *ids, fx_dtype dtype, int64_t count);

/* Writes the whole output, which is not empty. Sorted ids must be below the number of segments. If another is not,
 * *in_range is false and the output is unspecified. The result's bits depend on the thread count only for a sum or
 * product of floats with unsorted ids. */
fx_status fx_segment_run(const fx_segment_work *work, bool *in_range);
