/* Reductions along an axis and into segments. */
#include "base/stop.h"
#include "cpu/kernel/carry.h"
#include "cpu/kernel/isa/vector.h"

enum { SEGMENT_BATCH = 1024, PREFETCH_BYTES = 1024, LINES_AHEAD = 32, CACHED_BYTES = 256 * 1024 };

/* Gathering wide rows again and again takes time that no memory stands for. Polls on one row in 16. */
INLINE bool stops_gathering(const fx_segment_job *job, size_t bytes, int64_t row) {
    enum { WIDE_BYTES = 512, POLLED_ROWS = 16 };
    return bytes > WIDE_BYTES && job->indices && row % POLLED_ROWS == 0 && fx_must_stop(POLLED_ROWS * (int64_t)bytes);
}

enum { HELD_PACKS = 8, STREAMED_BYTES = 16384 };

typedef struct {
    int count;
    int64_t rows[SEGMENT_BATCH], segments[SEGMENT_BATCH];
} segment_batch;

INLINE int64_t index_at(const void *indices, bool narrow, int64_t at) {
    return narrow ? ((const int32_t *)indices)[at] : ((const int64_t *)indices)[at];
}

INLINE int64_t source_of(const fx_segment_job *job, int64_t row) {
    return job->indices ? index_at(job->indices, job->index_dtype == FX_INT32, row) : row;
}

/* Lists the rows of a batch that belong to this job. With no branch on the id, its order costs nothing, and the list
 * lets the rows be prefetched. False if an id is too large. */
static bool pick_rows(const fx_segment_job *job, int64_t begin, segment_batch *batch) {
    int64_t end = job->row_end - begin < SEGMENT_BATCH ? job->row_end : begin + SEGMENT_BATCH, greatest = -1;
    uint64_t first = (uint64_t)job->segment_begin, span = (uint64_t)job->segment_end - first;
    const void *ids = job->ids;
    const bool narrow = job->id_dtype == FX_INT32;
    int64_t count = 0;
    for (int64_t row = begin; row < end; row++) {
        int64_t id = index_at(ids, narrow, row);
        batch->rows[count] = row;
        batch->segments[count] = id;
        count += (uint64_t)id - first < span;
        greatest = id > greatest ? id : greatest;
    }
    batch->count = (int)count;
    return greatest < job->segments;
}

INLINE void prefetch_row(const void *row, size_t bytes) {
    for (size_t at = 0; at < bytes && at < PREFETCH_BYTES; at += CACHE_LINE)
        __builtin_prefetch((const char *)row + at);
}

/* How many rows ahead to prefetch. */
INLINE int rows_ahead(size_t bytes) {
    return bytes >= PREFETCH_BYTES ? 2 : LINES_AHEAD / (int)((bytes + CACHE_LINE - 1) / CACHE_LINE);
}

INLINE bool add_to_double(double *out, uint64_t segments, int64_t id, float term) {
    if (__builtin_expect((uint64_t)id < segments, 1))
        out[id] += term;
    else if (id >= 0)
        return false;
    return true;
}

/* As an integer, since the place may be past the array's end. `locality` is as for __builtin_prefetch. */
#define PREFETCH_AT(array, offset, locality)                                                                           \
    __builtin_prefetch((const void *)((uintptr_t)(array) + (uintptr_t)(offset)), 0, locality) /* NOLINT */

/* Sums that the L2 cache does not hold are fetched ahead. The rows pass the caches by, to leave them to the sums. */
INLINE bool scatter_into_doubles(const fx_segment_job *job, bool narrow) {
    enum { GROUP = 8, SUMS_AHEAD = 128, ROWS_AHEAD = 3 * SUMS_AHEAD };
    double *out = job->out;
    const float *data = job->data;
    const void *ids = job->ids;
    const uint64_t segments = (uint64_t)job->segments;
    const int64_t end = job->row_end,
                  fetching_end = segments * sizeof *out > CACHED_BYTES ? end - SUMS_AHEAD - GROUP : 0;
    int64_t row = job->row_begin;
    for (; row < fetching_end; row += GROUP) {
        PREFETCH_AT(ids, (row + ROWS_AHEAD) * (narrow ? 4 : 8), 0);
        PREFETCH_AT(data, (row + ROWS_AHEAD) * 4, 0);
#pragma GCC unroll 8
        for (int i = 0; i < GROUP; i++)
            PREFETCH_AT(out, (uint64_t)index_at(ids, narrow, row + SUMS_AHEAD + i) * sizeof *out, 2);
#pragma GCC unroll 8
        for (int i = 0; i < GROUP; i++)
            if (!add_to_double(out, segments, index_at(ids, narrow, row + i), data[row + i]))
                return false;
    }
#pragma GCC unroll 4
    for (; row < end; row++)
        if (!add_to_double(out, segments, index_at(ids, narrow, row), data[row]))
            return false;
    return true;
}

static bool scatter_precisely(const fx_segment_job *job) {
    return job->id_dtype == FX_INT32 ? scatter_into_doubles(job, true) : scatter_into_doubles(job, false);
}

/* Further fields of the reducer may follow. */
#define SPECIALISE(name, reduction, ...)                                                                               \
    static void TYPED(name##_rows)(void *out, const void *in, int64_t count, int64_t length) {                         \
        TYPED(rows)(reduction, out, in, count, length);                                                                \
    }                                                                                                                  \
    static void TYPED(name##_columns)(void *out, const void *in, int64_t count, int64_t width, int64_t stride) {       \
        TYPED(columns)(reduction, out, in, count, width, stride);                                                      \
    }                                                                                                                  \
    static bool TYPED(name##_scatter)(const fx_segment_job *job) {                                                     \
        return TYPED(scatter)(reduction, *job);                                                                        \
    }                                                                                                                  \
    static void TYPED(name##_runs)(const fx_segment_job *job) {                                                        \
        TYPED(runs)(reduction, *job);                                                                                  \
    }                                                                                                                  \
    static const fx_reducer TYPED(name) = {TYPED(name##_rows), TYPED(name##_columns), TYPED(name##_scatter),           \
                                           TYPED(name##_runs), __VA_ARGS__};

#define T uint8_t
#define EXTREMES_ONLY
#define SUFFIX u8
#include "cpu/kernel/isa/reduce.inc"

#define T int32_t
#define SUFFIX i32
#include "cpu/kernel/isa/reduce.inc"

#define T int64_t
#define SUFFIX i64
#include "cpu/kernel/isa/reduce.inc"

#define T uint64_t
#define EXTREMES_ONLY
#define SUFFIX u64
#include "cpu/kernel/isa/reduce.inc"

#ifdef __AVX512F__
/* Two instructions, where GCC makes five of the portable form. */
INLINE vector_f32 extreme_f32(fx_reduction reduction, vector_f32 x, vector_f32 y) {
    const __mmask16 numbers = _mm512_cmp_ps_mask(x, x, _CMP_ORD_Q);
    return reduction == FX_MIN ? _mm512_mask_min_ps(x, numbers, x, y) : _mm512_mask_max_ps(x, numbers, x, y);
}
#define EXTREME extreme_f32
#endif

/* TOTAL is the type in double precision of one whose sums drift. */
#define T float
#define TOTAL double
#define SUM_FIELDS .scatter_precisely = scatter_precisely, .drifting = FX_FLOAT32
#define SUFFIX f32
#include "cpu/kernel/isa/reduce.inc"

#define T double
#define SUFFIX f64
#include "cpu/kernel/isa/reduce.inc"

#define UNORDERED

#define T float _Complex
#define TOTAL double _Complex
#define SUM_FIELDS .drifting = FX_COMPLEX64
#define SUFFIX c64
#include "cpu/kernel/isa/reduce.inc"

#define T double _Complex
#define SUFFIX c128
#include "cpu/kernel/isa/reduce.inc"

/* A product of booleans is their minimum, and signed and unsigned sums and products wrap alike. */
const fx_reducer *FOR_ISA(fx_find_reducer)(fx_reduction reduction, fx_dtype dtype) {
    static const fx_reducer *const reducers[FX_DTYPE_COUNT][FX_REDUCTION_COUNT] = {
        [FX_BOOL] = {NULL, &min_u8, &min_u8, &max_u8},
        [FX_INT32] = {&sum_i32, &product_i32, &min_i32, &max_i32},
        [FX_INT64] = {&sum_i64, &product_i64, &min_i64, &max_i64},
        [FX_UINT64] = {&sum_i64, &product_i64, &min_u64, &max_u64},
        [FX_FLOAT32] = {&sum_f32, &product_f32, &min_f32, &max_f32},
        [FX_FLOAT64] = {&sum_f64, &product_f64, &min_f64, &max_f64},
        [FX_COMPLEX64] = {&sum_c64, &product_c64},
        [FX_COMPLEX128] = {&sum_c128, &product_c128},
    };
    return reducers[dtype][reduction];
}
