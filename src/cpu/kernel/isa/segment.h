/* What the loops over segments share: finding a job's rows, fetching them ahead, and combining rows of float32. */
#pragma once

#include "base/stop.h"
#include "cpu/kernel/isa/vector.h"

enum { SEGMENT_BATCH = 1024, PREFETCH_BYTES = 1024, LINES_AHEAD = 32, CACHED_BYTES = 256 * 1024 };

INLINE int64_t index_at(const void *indices, bool narrow, int64_t at) {
    return narrow ? ((const int32_t *)indices)[at] : ((const int64_t *)indices)[at];
}

INLINE int64_t source_of(const fx_segment_job *job, int64_t row) {
    return job->indices ? index_at(job->indices, job->index_dtype == FX_INT32, row) : row;
}

/* Gathering wide rows again and again takes time that no memory stands for. Polls on one row in 16. */
INLINE bool stops_gathering(const fx_segment_job *job, size_t bytes, int64_t row) {
    enum { WIDE_BYTES = 512, POLLED_ROWS = 16 };
    return bytes > WIDE_BYTES && job->indices && row % POLLED_ROWS == 0 && fx_must_stop(POLLED_ROWS * (int64_t)bytes);
}

/* For each row: its position among the ids, its segment, and its row of data. The last two lists go on past `count`
 * with rows that are harmless to prefetch. */
typedef struct {
    int count;
    int64_t rows[SEGMENT_BATCH], segments[SEGMENT_BATCH + LINES_AHEAD], sources[SEGMENT_BATCH + LINES_AHEAD];
} segment_batch;

/* Lists the rows of a batch that belong to this job. With no branch on the id, its order costs nothing, and the list
 * lets the rows be prefetched. False if an id is too large. */
bool FOR_ISA(fx_pick_rows)(const fx_segment_job *job, int64_t begin, segment_batch *batch);

/* The `scatter` of a float32 sum, min or max, and the `scatter_precisely` of the sum. */
bool FOR_ISA(fx_scatter_floats)(fx_reduction reduction, const fx_segment_job *job);
bool FOR_ISA(fx_scatter_precisely)(const fx_segment_job *job);

/* Reduces some rows with no weights, of 2 floats up to a cache line, into `target`. */
void FOR_ISA(fx_narrow_run)(fx_reduction reduction, const fx_segment_job *job, float *target, int64_t row, int64_t end);

/* As an integer, since the place may be past the array's end. `locality` is as for __builtin_prefetch. */
#define PREFETCH_AT(array, offset, locality)                                                                           \
    __builtin_prefetch((const void *)((uintptr_t)(array) + (uintptr_t)(offset)), 0, locality) /* NOLINT */

INLINE void prefetch_row(const void *row, size_t bytes) {
    for (size_t at = 0; at < bytes && at < PREFETCH_BYTES; at += CACHE_LINE)
        __builtin_prefetch((const char *)row + at);
}

/* How many rows ahead to prefetch. */
INLINE int rows_ahead(size_t bytes) {
    return bytes >= PREFETCH_BYTES ? 2 : LINES_AHEAD / (int)((bytes + CACHE_LINE - 1) / CACHE_LINE);
}

/* ---- Sums, mins and maxes of float32. Of equals, such as 0 and -0, the first stays. ---- */

enum { FLOAT_LANES = VECTOR_BYTES / sizeof(float), LINE_FLOATS = CACHE_LINE / sizeof(float) };

typedef float quad __attribute__((vector_size(16)));
typedef double quad_halves __attribute__((vector_size(16)));

/* Of 4 floats, or of 2 and then zeros. */
INLINE quad load_quad(const float *from, int count) {
    quad whole;
    double half;
    if (count == 2) {
        memcpy(&half, from, sizeof half);
        return (quad)(quad_halves){half};
    }
    memcpy(&whole, from, sizeof whole);
    return whole;
}

INLINE void store_quad(float *to, quad value, int count) {
    if (count == 2)
        memcpy(to, &(double){((quad_halves)value)[0]}, sizeof(double));
    else
        memcpy(to, &value, sizeof value);
}

/* Of equals, y. x86's min and max give y if either is NaN. GCC makes twice the instructions of the portable form. */
INLINE vector_f32 extreme_f32(fx_reduction reduction, vector_f32 x, vector_f32 y) {
#if defined(__AVX512F__)
    const __mmask16 numbers = _mm512_cmp_ps_mask(x, x, _CMP_ORD_Q);
    return reduction == FX_MIN ? _mm512_mask_min_ps(x, numbers, x, y) : _mm512_mask_max_ps(x, numbers, x, y);
#elif defined(__AVX2__)
    return _mm256_blendv_ps(reduction == FX_MIN ? _mm256_min_ps(x, y) : _mm256_max_ps(x, y), x,
                            _mm256_cmp_ps(x, x, _CMP_UNORD_Q));
#else
    return CHOOSE((reduction == FX_MIN ? x < y : x > y) | (x != x), x, y); /* NOLINT: true of NaN alone */
#endif
}

INLINE quad extreme_quad(fx_reduction reduction, quad x, quad y) {
#if VECTOR_BYTES > 16
    return _mm_blendv_ps(reduction == FX_MIN ? _mm_min_ps(x, y) : _mm_max_ps(x, y), x, _mm_cmpunord_ps(x, x));
#else
    return extreme_f32(reduction, x, y);
#endif
}

INLINE void combine_lanes(fx_reduction reduction, float *out, vector_f32 y) {
    const vector_f32 x = (vector_f32)load(out);
    store(out, (vector_i32)(reduction == FX_SUM ? x + y : extreme_f32(reduction, y, x)));
}

/* Each combines floats at `in`, times a weight that may be NULL, into those at `out`. */

INLINE void combine_vector(fx_reduction reduction, float *out, const float *in, const float *weight) {
    combine_lanes(reduction, out, weight ? (vector_f32)load(in) * *weight : (vector_f32)load(in));
}

INLINE void combine_quad(fx_reduction reduction, float *out, const float *in, const float *weight, int count) {
    const quad x = load_quad(out, count), y = weight ? load_quad(in, count) * *weight : load_quad(in, count);
    store_quad(out, reduction == FX_SUM ? x + y : extreme_quad(reduction, y, x), count);
}

/* It keeps a NaN in x, and loses one in y. */
INLINE float combine_numbers(fx_reduction reduction, float x, float y) {
    return reduction == FX_SUM ? x + y : reduction == FX_MIN ? (y < x ? y : x) : (y > x ? y : x);
}

INLINE void combine_float(fx_reduction reduction, float *out, const float *in, const float *weight) {
    const float y = weight ? *in * *weight : *in;
    *out = combine_numbers(reduction, *out, y);
    if (reduction != FX_SUM && __builtin_expect(__builtin_isnan(y), 0))
        *(volatile float *)out = y; /* which keeps this a branch, and seldom taken */
}

/* Fewer than a line's floats, in pieces that do not overlap: a load that spans two recent stores waits for both. */
INLINE void combine_few(fx_reduction reduction, float *out, const float *in, const float *weight, int64_t count) {
    if (count & 8) {
        if (FLOAT_LANES == 8) {
            combine_vector(reduction, out, in, weight);
        } else {
            combine_quad(reduction, out, in, weight, 4);
            combine_quad(reduction, out + 4, in + 4, weight, 4);
        }
    }
    if (count & 4)
        combine_quad(reduction, out + (count & 8), in + (count & 8), weight, 4);
    if (count & 2)
        combine_quad(reduction, out + (count & 12), in + (count & 12), weight, 2);
    if (count & 1)
        combine_float(reduction, out + count - 1, in + count - 1, weight);
}

/* Where a row goes and comes from, and the same for a later row, which `fetch` prefetches meanwhile. */
typedef struct {
    float *out;
    const float *in, *later_out, *later_in;
} row_places;

INLINE void combine_span(fx_reduction reduction, row_places row, int64_t at, int64_t count, const float *weight,
                         bool fetch) {
    for (const int64_t end = at + (count & -LINE_FLOATS); at < end; at += LINE_FLOATS) {
        if (fetch) {
            __builtin_prefetch(row.later_out + at);
            __builtin_prefetch(row.later_in + at);
        }
#pragma GCC unroll 4
        for (int i = 0; i < LINE_FLOATS; i += FLOAT_LANES)
            combine_vector(reduction, row.out + at + i, row.in + at + i, weight);
    }
    count &= LINE_FLOATS - 1;
    if (!count)
        return;
    if (fetch) {
        /* A row that is not of whole lines may end in one more than its width fills. */
        __builtin_prefetch(row.later_out + at);
        __builtin_prefetch(row.later_in + at);
        __builtin_prefetch(row.later_out + at + count - 1);
        __builtin_prefetch(row.later_in + at + count - 1);
    }
    combine_few(reduction, row.out + at, row.in + at, weight, count);
}

/* A row of whole lines, whose heads' width is a constant: 8, or whole lines too. */
INLINE void add_even_heads(row_places row, int64_t width, int head_width, const float *weights, bool fetch) {
    for (int64_t at = 0; at < width; at += LINE_FLOATS) {
        const float *weight = weights + at / head_width;
        if (fetch) {
            __builtin_prefetch(row.later_out + at);
            __builtin_prefetch(row.later_in + at);
        }
#pragma GCC unroll 4
        for (int i = 0; i < LINE_FLOATS; i += FLOAT_LANES) {
            vector_f32 factors = splat_f32(weight[i / head_width]);
            if (head_width < FLOAT_LANES)
                factors = CHOOSE(leading_lanes(VECTOR_BYTES / 2), factors, splat_f32(weight[1]));
            combine_lanes(FX_SUM, row.out + at + i, (vector_f32)load(row.in + at + i) * factors);
        }
    }
}

/* The row of the id at `position`, times its weights. */
INLINE void combine_weighted(fx_reduction reduction, const fx_segment_job *job, row_places row, int64_t position,
                             bool fetch) {
    const float *weights = (const float *)job->weights + position * job->heads;
    if (reduction == FX_SUM && job->head_width == 8 && job->heads % 2 == 0)
        add_even_heads(row, job->width, 8, weights, fetch);
    else if (reduction == FX_SUM && job->head_width == 16)
        add_even_heads(row, job->width, 16, weights, fetch);
    else
        for (int64_t at = 0; at < job->width; at += job->head_width, weights++)
            combine_span(reduction, row, at, job->head_width, &(float){*weights}, fetch);
}
