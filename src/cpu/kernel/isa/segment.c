/* Rows of float32 and their segments. Other dtypes take the general loops of reduce.inc. */
#include "cpu/kernel/isa/segment.h"

#include "cpu/kernel/carry.h"

/* A loop that is a function of its own has all the registers. It copies its job, so that no store can change that. */
#define LOOP static __attribute__((noinline))

INLINE bool list_rows(const fx_segment_job *job, int64_t begin, segment_batch *batch, bool narrow) {
    const int64_t end = fx_min(begin + SEGMENT_BATCH, job->row_end);
    const uint64_t first = (uint64_t)job->segment_begin, span = (uint64_t)job->segment_end - first;
    const void *ids = job->ids;
    int64_t count = 0, greatest = -1;
    uint64_t farthest = 0;
#pragma omp simd reduction(max : farthest)
    for (int64_t row = begin; row < end; row++) {
        const uint64_t offset = (uint64_t)index_at(ids, narrow, row) - first;
        batch->rows[row - begin] = row;
        batch->segments[row - begin] = (int64_t)(offset + first);
        farthest = offset > farthest ? offset : farthest;
    }
    batch->count = (int)(end - begin);
    if (farthest < span)
        return true;
    for (int64_t row = begin; row < end; row++) {
        const int64_t id = index_at(ids, narrow, row);
        batch->rows[count] = row;
        batch->segments[count] = id;
        count += (uint64_t)id - first < span;
        greatest = id > greatest ? id : greatest;
    }
    batch->count = (int)count;
    return greatest < job->segments;
}

bool FOR_ISA(fx_pick_rows)(const fx_segment_job *shared, int64_t begin, segment_batch *batch) {
    const fx_segment_job job = *shared;
    const bool in_range =
        job.id_dtype == FX_INT32 ? list_rows(&job, begin, batch, true) : list_rows(&job, begin, batch, false);
    const int count = batch->count;
    for (int i = 0; i < count; i++)
        batch->sources[i] = source_of(&job, batch->rows[i]);
    for (int i = 0; count && i < LINES_AHEAD; i++) {
        batch->segments[count + i] = batch->segments[0];
        batch->sources[count + i] = batch->sources[0];
    }
    return in_range;
}

INLINE uint8_t *counts_of(fx_reduction reduction, const fx_segment_job *job) {
    return reduction == FX_SUM && job->carry ? job->carry->counts : NULL;
}

/* ---- Rows of up to a cache line, where each instruction counts ---- */

enum { SEGMENTS_AHEAD = 64, IDS_AHEAD = 384, STREAM_AHEAD_BYTES = 2048, L2_BYTES = 1 << 20 };

/* Whether the ids of a line of single elements are all in range, and for a min or max no element is NaN. */
INLINE bool is_plain_line(fx_reduction reduction, const void *ids, bool narrow, int64_t segments, const float *in) {
    const int id_bytes = LINE_FLOATS * (narrow ? 4 : 8);
    vector_i32 signs = {0};
#pragma GCC unroll 8
    for (int at = 0; at < id_bytes; at += VECTOR_BYTES) {
        const vector_i32 own = load((const char *)ids + at);
        signs |= narrow ? own | ((int32_t)fx_min(segments - 1, INT32_MAX) - own)
                        : (vector_i32)(((vector_i64)own | (segments - 1 - (vector_i64)own)) & INT64_MIN);
    }
#pragma GCC unroll 4
    for (int i = 0; i < LINE_FLOATS; i += FLOAT_LANES)
        if (reduction != FX_SUM)
            signs |= (vector_f32)load(in + i) != (vector_f32)load(in + i); /* NOLINT: true of NaN alone */
    return all_lanes(signs >= 0);
}

/* Consecutive rows with no weights, into all the segments, at a width that is a constant. If `precise`, the segments
 * are of float64. Returns the first row that it has not done: one of the last few, or one whose id is too large. */
INLINE int64_t scatter_fixed(fx_reduction reduction, const fx_segment_job *job, int width, bool narrow, bool precise) {
    const int group = width == 1 ? LINE_FLOATS : width == 2 ? 4 : width <= 4 ? 2 : 1, id_size = narrow ? 4 : 8;
    const uint64_t segments = (uint64_t)job->segments,
                   bytes = precise ? sizeof(double) : (uint64_t)width * sizeof(float);
    const bool far = width > 2 || segments * bytes > L2_BYTES;
    uint8_t *counts = precise ? NULL : counts_of(reduction, job);
    char *out = job->out;
    const char *ids = job->ids;
    const float *in = (const float *)job->data + job->row_begin * width;
    int64_t row = job->row_begin;
    for (const int64_t end = job->row_end - group - (far ? SEGMENTS_AHEAD : 0); row <= end;
         row += group, in += group * width) {
        /* The hardware's prefetcher falls behind a stream when other loads miss too. */
        for (int at = 0; at < group * id_size; at += CACHE_LINE)
            PREFETCH_AT(ids, (row + IDS_AHEAD) * id_size + at, 3);
        PREFETCH_AT(in, STREAM_AHEAD_BYTES, 3);
#pragma GCC unroll 16
        for (int i = 0; i < group; i++) {
            if (!far)
                break;
            const uint64_t later = (uint64_t)index_at(ids, narrow, row + SEGMENTS_AHEAD + i) * bytes;
            PREFETCH_AT(out, later, 3);
            if (width > 4 && CACHE_LINE % bytes)
                PREFETCH_AT(out, later + bytes - 1, 3);
        }
        if (width == 1 && !counts && is_plain_line(reduction, ids + row * id_size, narrow, (int64_t)segments, in)) {
#pragma GCC unroll 16
            for (int i = 0; i < group; i++) {
                const int64_t id = index_at(ids, narrow, row + i);
                if (precise)
                    ((double *)out)[id] += in[i];
                else
                    ((float *)out)[id] = combine_numbers(reduction, ((float *)out)[id], in[i]);
            }
            continue;
        }
#pragma GCC unroll 4
        for (int i = 0; i < group; i++) {
            const uint64_t id = (uint64_t)index_at(ids, narrow, row + i);
            if (__builtin_expect(id >= segments, 0)) {
                if ((int64_t)id >= 0)
                    return row + i;
            } else if (precise) {
                ((double *)out)[id] += in[i];
            } else {
                combine_span(reduction, (row_places){(float *)(out + id * bytes), in + i * width}, 0, width, NULL,
                             false);
                if (counts)
                    fx_carry_count(job->carry, counts, (int64_t)id);
            }
        }
    }
    return row;
}

INLINE int64_t scatter_of_width(fx_reduction reduction, const fx_segment_job *job, int width) {
    return job->id_dtype == FX_INT32 ? scatter_fixed(reduction, job, width, true, false)
                                     : scatter_fixed(reduction, job, width, false, false);
}

INLINE int64_t scatter_usual_widths(fx_reduction reduction, const fx_segment_job *job) {
    switch (job->width) {
    case 1: return scatter_of_width(reduction, job, 1);
    case 2: return scatter_of_width(reduction, job, 2);
    case 3: return scatter_of_width(reduction, job, 3);
    case 4: return scatter_of_width(reduction, job, 4);
    case 5: return scatter_of_width(reduction, job, 5);
    case 6: return scatter_of_width(reduction, job, 6);
    case 7: return scatter_of_width(reduction, job, 7);
    case 8: return scatter_of_width(reduction, job, 8);
    case 10: return scatter_of_width(reduction, job, 10);
    case 12: return scatter_of_width(reduction, job, 12);
    case 16: return scatter_of_width(reduction, job, 16);
    default: return job->row_begin;
    }
}

LOOP int64_t scatter_usual(fx_reduction reduction, const fx_segment_job *job) {
    return reduction == FX_SUM   ? scatter_usual_widths(FX_SUM, job)
           : reduction == FX_MIN ? scatter_usual_widths(FX_MIN, job)
                                 : scatter_usual_widths(FX_MAX, job);
}

bool FOR_ISA(fx_scatter_precisely)(const fx_segment_job *job) {
    const bool narrow = job->id_dtype == FX_INT32;
    int64_t row = narrow ? scatter_fixed(FX_SUM, job, 1, true, true) : scatter_fixed(FX_SUM, job, 1, false, true);
    for (; row < job->row_end; row++) {
        const int64_t id = index_at(job->ids, narrow, row);
        if (id >= job->segments)
            return false;
        if (id >= 0)
            ((double *)job->out)[id] += ((const float *)job->data)[row];
    }
    return true;
}

/* The segment is held in registers, as pieces of `count` floats. The last ones overlap, and then get equal results. */
INLINE void run_in_pieces(fx_reduction reduction, const fx_segment_job *job, float *target, int64_t row, int64_t end,
                          int pieces, int count) {
    const int64_t width = job->width, last = width - count;
    quad held[4];
#pragma GCC unroll 4
    for (int i = 0; i < pieces; i++)
        held[i] = *(const float *)job->initial - (quad){0};
    for (; row < end; row++) {
        const float *source = (const float *)job->data + source_of(job, row) * width;
        PREFETCH_AT(job->data, source_of(job, fx_min(row + LINES_AHEAD, job->row_end - 1)) * width * 4, 3);
#pragma GCC unroll 4
        for (int i = 0; i < pieces; i++) {
            const quad y = load_quad(source + (i ? fx_min((int64_t)i * count, last) : 0), count);
            held[i] = reduction == FX_SUM ? held[i] + y : extreme_quad(reduction, y, held[i]);
        }
    }
#pragma GCC unroll 4
    for (int i = 0; i < pieces; i++)
        store_quad(target + fx_min((int64_t)i * count, last), held[i], count);
}

INLINE void narrow_run(fx_reduction reduction, const fx_segment_job *job, float *target, int64_t row, int64_t end) {
    if (job->width < 4)
        run_in_pieces(reduction, job, target, row, end, 2, 2);
    else if (job->width <= 8)
        run_in_pieces(reduction, job, target, row, end, 2, 4);
    else
        run_in_pieces(reduction, job, target, row, end, 4, 4);
}

void FOR_ISA(fx_narrow_run)(fx_reduction reduction, const fx_segment_job *job, float *target, int64_t row,
                            int64_t end) {
    if (reduction == FX_SUM)
        narrow_run(FX_SUM, job, target, row, end);
    else if (reduction == FX_MIN)
        narrow_run(FX_MIN, job, target, row, end);
    else
        narrow_run(FX_MAX, job, target, row, end);
}

/* ---- Any rows. They are listed in batches, and each prefetches a later one. ---- */

/* The offsets of a listed row in the tables of segments and of data, and those of the row to prefetch. */
typedef struct {
    int64_t segment, source, later_segment, later_source;
} row_offsets;

INLINE row_offsets offsets_of(const segment_batch *batch, int i, int ahead, int64_t width) {
    return (row_offsets){batch->segments[i] * width, batch->sources[i] * width, batch->segments[i + ahead] * width,
                         batch->sources[i + ahead] * width};
}

INLINE void add_matches(const fx_segment_job *job, row_offsets at) {
    float *out = job->out;
    const float *data = job->data, *keys = job->keys, *wanted = job->partners;
    int64_t i = 0;
    for (; i + FLOAT_LANES <= job->width; i += FLOAT_LANES) {
        __builtin_prefetch(out + at.later_segment + i);
        __builtin_prefetch(wanted + at.later_segment + i);
        __builtin_prefetch(data + at.later_source + i);
        __builtin_prefetch(keys + at.later_source + i);
        const vector_i32 hits = (vector_f32)load(keys + at.source + i) == (vector_f32)load(wanted + at.segment + i);
        combine_lanes(FX_SUM, out + at.segment + i, (vector_f32)(load(data + at.source + i) & hits));
    }
    for (; i < job->width; i++)
        out[at.segment + i] += keys[at.source + i] == wanted[at.segment + i] ? data[at.source + i] : 0;
}

typedef enum { PLAIN, WEIGHTED, MATCHED } row_kind;

/* The widths are constants where that pays. head_width is 0 unless it is one. */
INLINE void scatter_batch(fx_reduction reduction, const fx_segment_job job, const segment_batch *batch, row_kind kind,
                          int64_t width, int head_width) {
    const int ahead = rows_ahead((size_t)width * sizeof(float));
    uint8_t *counts = counts_of(reduction, &job);
    float *out = job.out;
    const float *data = job.data;
    for (int i = 0, count = batch->count; i < count && !stops_gathering(&job, (size_t)width * sizeof(float), i); i++) {
        const row_offsets at = offsets_of(batch, i, ahead, width);
        const row_places places = {out + at.segment, data + at.source, out + at.later_segment, data + at.later_source};
        if (kind == MATCHED)
            add_matches(&job, at);
        else if (head_width)
            add_even_heads(places, width, head_width,
                           (const float *)job.weights + batch->rows[i] * (width / head_width), true);
        else if (kind == WEIGHTED)
            combine_weighted(reduction, &job, places, batch->rows[i], true);
        else
            combine_span(reduction, places, 0, width, NULL, true);
        if (counts)
            fx_carry_count(job.carry, counts, batch->segments[i]);
    }
}

INLINE void scatter_plain_batch(fx_reduction reduction, const fx_segment_job *job, const segment_batch *batch) {
    if (job->width == 1)
        scatter_batch(reduction, *job, batch, PLAIN, 1, 0);
    else if (job->width == 32)
        scatter_batch(reduction, *job, batch, PLAIN, 32, 0);
    else if (job->width == 64)
        scatter_batch(reduction, *job, batch, PLAIN, 64, 0);
    else
        scatter_batch(reduction, *job, batch, PLAIN, job->width, 0);
}

LOOP void scatter_plain(fx_reduction reduction, const fx_segment_job *job, const segment_batch *batch) {
    if (reduction == FX_SUM)
        scatter_plain_batch(FX_SUM, job, batch);
    else if (reduction == FX_MIN)
        scatter_plain_batch(FX_MIN, job, batch);
    else
        scatter_plain_batch(FX_MAX, job, batch);
}

LOOP void scatter_weighted(fx_reduction reduction, const fx_segment_job *job, const segment_batch *batch) {
    const int64_t heads = reduction == FX_SUM && job->width == 64 ? job->heads : 0;
    if (heads == 1)
        scatter_batch(FX_SUM, *job, batch, WEIGHTED, 64, 64);
    else if (heads == 4)
        scatter_batch(FX_SUM, *job, batch, WEIGHTED, 64, 16);
    else if (heads == 8)
        scatter_batch(FX_SUM, *job, batch, WEIGHTED, 64, 8);
    else if (reduction == FX_SUM)
        scatter_batch(FX_SUM, *job, batch, WEIGHTED, job->width, 0);
    else if (reduction == FX_MIN)
        scatter_batch(FX_MIN, *job, batch, WEIGHTED, job->width, 0);
    else
        scatter_batch(FX_MAX, *job, batch, WEIGHTED, job->width, 0);
}

LOOP void scatter_matched(const fx_segment_job *job, const segment_batch *batch) {
    scatter_batch(FX_SUM, *job, batch, MATCHED, job->width, 0);
}

bool FOR_ISA(fx_scatter_floats)(fx_reduction reduction, const fx_segment_job *job) {
    const bool streams = !job->indices && !job->weights && job->segment_end - job->segment_begin == job->segments;
    segment_batch batch;
    for (int64_t row = streams ? scatter_usual(reduction, job) : job->row_begin;
         row < job->row_end && !stops_gathering(job, (size_t)job->width * sizeof(float), 0); row += SEGMENT_BATCH) {
        if (!FOR_ISA(fx_pick_rows)(job, row, &batch))
            return false;
        if (job->keys)
            scatter_matched(job, &batch);
        else if (job->weights)
            scatter_weighted(reduction, job, &batch);
        else
            scatter_plain(reduction, job, &batch);
    }
    return true;
}

/* ---- Rows beside their segments' partners ---- */

void FOR_ISA(fx_mark_partners)(const fx_segment_job *shared) {
    const fx_segment_job job = *shared;
    const size_t bytes = (size_t)job.width * sizeof(float);
    const int ahead = rows_ahead(2 * bytes);
    int64_t *positions = job.out;
    const float *data = job.data, *partners = job.partners;
    segment_batch batch;
    for (int64_t begin = job.row_begin; begin < job.row_end; begin += SEGMENT_BATCH) {
        FOR_ISA(fx_pick_rows)(shared, begin, &batch);
        for (int i = 0; i < batch.count; i++) {
            const row_offsets at = offsets_of(&batch, i, ahead, job.width);
            const int64_t row = batch.rows[i];
            prefetch_row(positions + at.later_segment, 2 * bytes);
            prefetch_row(partners + at.later_segment, bytes);
            prefetch_row(data + at.later_source, bytes);
#pragma omp simd
            for (int64_t j = 0; j < job.width; j++) {
                const float x = data[at.source + j];
                const int64_t old = positions[at.segment + j];
                const int64_t hit = -(int64_t)((x == partners[at.segment + j]) | (x != x)); /* NOLINT: NaN */
                positions[at.segment + j] = old ^ ((old ^ row) & hit & old >> 63);
            }
        }
    }
}

/* Four sums of products, in which no chain of additions is much longer than a quarter of the count. */
INLINE quad partial_dot(const float *x, const float *y, int64_t count) {
    quad sums = -(quad){0};
    int64_t i = 0;
    if (count >= FLOAT_LANES) {
        vector_f32 wide = (vector_f32)load(x) * (vector_f32)load(y);
        for (i = FLOAT_LANES; i + FLOAT_LANES <= count; i += FLOAT_LANES)
            wide = fma_f32((vector_f32)load(x + i), (vector_f32)load(y + i), wide);
        quad parts[FLOAT_LANES / 4];
        memcpy(parts, &wide, sizeof parts);
#pragma GCC unroll 4
        for (int part = 0; part < FLOAT_LANES / 4; part++)
            sums += parts[part];
    }
    for (; i + 4 <= count; i += 4)
        sums += load_quad(x + i, 4) * load_quad(y + i, 4);
    if (count & 2)
        sums += load_quad(x + i, 2) * load_quad(y + i, 2);
    if (count & 1)
        sums += (quad){x[count - 1] * y[count - 1]};
    return sums;
}

/* The sums of x's neighbouring lanes, and then of y's. */
INLINE quad add_neighbours(quad x, quad y) {
    return __builtin_shufflevector(x, y, 0, 2, 4, 6) + __builtin_shufflevector(x, y, 1, 3, 5, 7);
}

INLINE void dot_heads(float *out, const float *x, const float *y, int64_t heads, int64_t count, bool by_fours) {
    enum { BLOCK = 2 * FX_CHAIN };
    for (; by_fours && heads; heads -= 4, out += 4, x += 4 * count, y += 4 * count) {
        const quad first = add_neighbours(partial_dot(x, y, count), partial_dot(x + count, y + count, count));
        const quad second = add_neighbours(partial_dot(x + 2 * count, y + 2 * count, count),
                                           partial_dot(x + 3 * count, y + 3 * count, count));
        store_quad(out, add_neighbours(first, second), 4);
    }
    for (; heads; heads--, x += count, y += count) {
        double total = -0.0;
        for (int64_t at = 0; at < count; at += BLOCK) {
            const quad sums = partial_dot(x + at, y + at, fx_min(BLOCK, count - at)),
                       pairs = add_neighbours(sums, sums);
            total += pairs[0] + pairs[1];
        }
        *out++ = (float)total;
    }
}

INLINE void dot_rows(const fx_segment_job job, int64_t heads, int64_t head_width, bool by_fours) {
    const int64_t width = heads * head_width;
    const size_t bytes = (size_t)width * sizeof(float);
    const int ahead = rows_ahead(bytes);
    const bool narrow = job.id_dtype == FX_INT32, narrow_indices = job.index_dtype == FX_INT32;
    const float *partners = job.partners, *data = job.data;
    for (int64_t row = job.row_begin; row < job.row_end && !stops_gathering(&job, bytes, row); row++) {
        const int64_t later = row + ahead < job.row_end ? row + ahead : row;
        prefetch_row(partners + fx_max(index_at(job.ids, narrow, later), 0) * width, bytes);
        prefetch_row(data + fx_max(index_at(job.indices, narrow_indices, later), 0) * width, bytes);
        const int64_t id = index_at(job.ids, narrow, row), source = index_at(job.indices, narrow_indices, row);
        float *out = (float *)job.out + row * heads;
        if ((id | source) < 0)
            memset(out, 0, (size_t)heads * sizeof(float));
        else
            dot_heads(out, partners + id * width, data + source * width, heads, head_width, by_fours);
    }
}

void FOR_ISA(fx_dot_partners)(const fx_segment_job *job) {
    if (job->heads == 1 && job->head_width == 64)
        dot_rows(*job, 1, 64, false);
    else if (job->heads == 8 && job->head_width == 8)
        dot_rows(*job, 8, 8, true);
    else if (job->heads == 4 && job->head_width == 16)
        dot_rows(*job, 4, 16, true);
    else
        dot_rows(*job, job->heads, job->head_width, false);
}
