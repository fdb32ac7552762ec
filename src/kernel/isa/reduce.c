/* Reductions along an axis and into segments. */
#include "kernel/isa/vector.h"

enum { SEGMENT_BATCH = 512, SEGMENT_LOOKAHEAD = 8, CACHE_LINE = 64, PREFETCH_BYTES = 512 };

typedef struct {
    int count;
    int64_t rows[SEGMENT_BATCH], sources[SEGMENT_BATCH], segments[SEGMENT_BATCH];
} segment_batch;

/* Lists the rows of a batch that belong to this job. With no branch on the id, its order costs nothing, and the list
 * lets the rows be prefetched. */
static void pick_rows(const fx_segment_job *job, int64_t begin, segment_batch *batch) {
    int64_t end = job->row_end - begin < SEGMENT_BATCH ? job->row_end : begin + SEGMENT_BATCH;
    uint64_t first = (uint64_t)job->segment_begin, span = (uint64_t)job->segment_end - first;
    const int32_t *narrow = job->id_dtype == FX_INT32 ? job->ids : NULL;
    const int64_t *wide = job->ids;
    int count = 0;
    for (int64_t row = begin; row < end; row++) {
        int64_t id = narrow ? narrow[row] : wide[row];
        batch->rows[count] = row;
        batch->segments[count] = id;
        count += (uint64_t)id - first < span;
    }
    if (!job->indices)
        memcpy(batch->sources, batch->rows, (size_t)count * sizeof(int64_t));
    for (int i = 0; job->indices && i < count; i++)
        batch->sources[i] = fx_integer_at(job->indices, job->index_dtype, batch->rows[i]);
    batch->count = count;
}

INLINE void prefetch_row(const void *row, size_t bytes) {
    for (size_t at = 0; at < bytes && at < PREFETCH_BYTES; at += CACHE_LINE)
        __builtin_prefetch((const char *)row + at);
}

#define SPECIALISE(name, reduction)                                                                                    \
    static void TYPED(name##_rows)(void *out, const void *in, int64_t count, int64_t length) {                         \
        TYPED(rows)(reduction, out, in, count, length);                                                                \
    }                                                                                                                  \
    static void TYPED(name##_columns)(void *out, const void *in, int64_t count, int64_t width, int64_t stride) {       \
        TYPED(columns)(reduction, out, in, count, width, stride);                                                      \
    }                                                                                                                  \
    static void TYPED(name##_segments)(const fx_segment_job *job) {                                                    \
        TYPED(segments)(reduction, job);                                                                               \
    }                                                                                                                  \
    static const fx_reducer TYPED(name) = {TYPED(name##_rows), TYPED(name##_columns), TYPED(name##_segments)};

#define T uint8_t
#define SUFFIX u8
#include "kernel/isa/reduce.inc"

#define T int32_t
#define SUFFIX i32
#include "kernel/isa/reduce.inc"

#define T int64_t
#define SUFFIX i64
#include "kernel/isa/reduce.inc"

#define T uint64_t
#define SUFFIX u64
#include "kernel/isa/reduce.inc"

#define T float
#define SUFFIX f32
#include "kernel/isa/reduce.inc"

#define T double
#define SUFFIX f64
#include "kernel/isa/reduce.inc"

const fx_reducer *FOR_ISA(fx_find_reducer)(fx_reduction reduction, fx_dtype dtype) {
    static const fx_reducer *const *const tables[FX_DTYPE_COUNT] = {
        [FX_BOOL] = reducers_u8,    [FX_INT32] = reducers_i32,   [FX_INT64] = reducers_i64,
        [FX_UINT64] = reducers_u64, [FX_FLOAT32] = reducers_f32, [FX_FLOAT64] = reducers_f64};
    return tables[dtype] && (dtype != FX_BOOL || reduction != FX_SUM) ? tables[dtype][reduction] : NULL;
}
