/* Reductions over the middle axis of [outer, length, inner], split among threads. */
#pragma once

#include "cpu/kernel/kernels.h"
#include "tensor/buffer.h"

typedef struct fx_reduce {
    const fx_reducer *reducer;
    size_t size; /* of an element */
    void *out;
    const void *in;
    int64_t outer, length, inner; /* none is 0 */
} fx_reduce;

fx_status fx_reduce_run(fx_reduce job, int threads, fx_pool *pool);
