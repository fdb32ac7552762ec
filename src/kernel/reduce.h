/* Reductions over the middle axis of [outer, length, inner], and into segments, split among threads. */
#pragma once

#include "kernel/kernels.h"
#include "tensor/buffer.h"

/* Stores the value that changes nothing when combined: 0, 1, or the dtype's extreme, an infinity if it has one. */
void fx_reduction_identity(fx_reduction reduction, fx_dtype dtype, void *element);

typedef struct fx_reduce {
    const fx_reducer *reducer;
    size_t size; /* of an element */
    void *out;
    const void *in;
    int64_t outer, length, inner; /* none is 0 */
} fx_reduce;

fx_status fx_reduce_run(fx_reduce job, int threads, fx_pool *pool);

/* Fills `segments` rows of the output with `initial`, then combines all rows into them. Only the job's pointers,
 * dtypes and width need be set. Rows are combined in their order, so the result does not depend on the threads. */
void fx_segment_run(const fx_reducer *reducer, fx_segment_job job, size_t size, const void *initial, int64_t rows,
                    int64_t segments, bool sorted, int threads);
