/* Rows of float32 that go with ids in any order. Other dtypes take the general loops of reduce.inc. */
#include "cpu/kernel/isa/segment.h"

#include "cpu/kernel/carry.h"

bool FOR_ISA(fx_pick_rows)(const fx_segment_job *job, int64_t begin, segment_batch *batch) {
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

/* ---- Rows of up to a cache line. Each is a few instructions, so the processor overlaps their misses itself. ---- */

enum { GROUP = 8, ROWS_AHEAD = 384, STREAM_AHEAD_BYTES = 2048 };

/* A group's ids are read before any of its rows is stored. Where speculative store bypass is off, a load waits until
 * the address of every earlier store is known, which would otherwise cost a load's latency for each row. */
INLINE void read_ids(uint64_t *ids, const fx_segment_job *job, int64_t row) {
    const bool narrow = job->id_dtype == FX_INT32;
    PREFETCH_AT(job->ids, (row + ROWS_AHEAD) * (narrow ? 4 : 8), 3);
#pragma GCC unroll 8
    for (int i = 0; narrow && i < GROUP; i++)
        ids[i] = (uint64_t)index_at(job->ids, true, row + i);
#pragma GCC unroll 8
    for (int i = 0; !narrow && i < GROUP; i++)
        ids[i] = (uint64_t)index_at(job->ids, false, row + i);
}

/* The hardware's prefetcher falls behind a stream when other loads miss too. */
INLINE void prefetch_group(const float *rows, int64_t width) {
    for (int64_t at = 0; at < GROUP * width; at += LINE_FLOATS)
        PREFETCH_AT(rows + at, STREAM_AHEAD_BYTES, 3);
}

/* Consecutive rows with no weights, into all the segments. Returns the first row that it has not done: one of the last
 * few, or one whose id is too large. */
INLINE int64_t scatter_groups(fx_reduction reduction, const fx_segment_job *job, int64_t width) {
    uint8_t *counts = reduction == FX_SUM && job->carry ? job->carry->counts : NULL;
    const float *in = (const float *)job->data + job->row_begin * width;
    int64_t row = job->row_begin;
    for (; row + GROUP <= job->row_end; row += GROUP) {
        uint64_t ids[GROUP];
        read_ids(ids, job, row);
        prefetch_group(in, width);
#pragma GCC unroll 8
        for (int i = 0; i < GROUP; i++, in += width) {
            if (__builtin_expect(ids[i] < (uint64_t)job->segments, 1)) {
                combine_span(reduction, (row_places){(float *)job->out + ids[i] * (uint64_t)width, in}, 0, width, NULL,
                             false);
                if (counts)
                    fx_carry_count(job->carry, counts, (int64_t)ids[i]);
            } else if ((int64_t)ids[i] >= 0) {
                return row + i;
            }
        }
    }
    return row;
}

/* Here and below the job is copied, so that the compiler knows that no store changes it. */
INLINE bool scatter_narrow(fx_reduction reduction, const fx_segment_job *shared) {
    const fx_segment_job copy = *shared, *job = &copy;
    const int64_t width = job->width;
    const uint64_t first = (uint64_t)job->segment_begin, span = (uint64_t)job->segment_end - first;
    int64_t row = job->row_begin;
    if (!job->indices && !job->weights && span == (uint64_t)job->segments)
        row = width == 1    ? scatter_groups(reduction, job, 1)
              : width == 2  ? scatter_groups(reduction, job, 2)
              : width == 4  ? scatter_groups(reduction, job, 4)
              : width == 8  ? scatter_groups(reduction, job, 8)
              : width == 16 ? scatter_groups(reduction, job, 16)
                            : row;
    uint8_t *counts = reduction == FX_SUM && job->carry ? job->carry->counts : NULL;
    for (; row < job->row_end; row++) {
        const int64_t id = index_at(job->ids, job->id_dtype == FX_INT32, row);
        if (__builtin_expect((uint64_t)id - first >= span, 0)) {
            if (id >= job->segments)
                return false;
            continue;
        }
        const row_places places = {(float *)job->out + id * width,
                                   (const float *)job->data + source_of(job, row) * width};
        if (!job->indices)
            PREFETCH_AT(places.in, STREAM_AHEAD_BYTES, 3);
        if (job->weights || width == LINE_FLOATS)
            combine_row(reduction, job, places, row, false);
        else
            combine_few(reduction, places.out, places.in, NULL, width);
        if (counts)
            fx_carry_count(job->carry, counts, id);
    }
    return true;
}

INLINE bool add_to_double(const fx_segment_job *job, uint64_t id, int64_t row) {
    if (__builtin_expect(id < (uint64_t)job->segments, 1))
        ((double *)job->out)[id] += ((const float *)job->data)[row];
    else if ((int64_t)id >= 0)
        return false;
    return true;
}

bool FOR_ISA(fx_scatter_precisely)(const fx_segment_job *shared) {
    const fx_segment_job job = *shared;
    int64_t row = job.row_begin;
    for (; row + GROUP <= job.row_end; row += GROUP) {
        uint64_t ids[GROUP];
        read_ids(ids, &job, row);
        prefetch_group((const float *)job.data + row, 1);
#pragma GCC unroll 8
        for (int i = 0; i < GROUP; i++)
            if (!add_to_double(&job, ids[i], row + i))
                return false;
    }
    for (; row < job.row_end; row++)
        if (!add_to_double(&job, (uint64_t)index_at(job.ids, job.id_dtype == FX_INT32, row), row))
            return false;
    return true;
}

/* ---- Wider rows, each of which prefetches a later one ---- */

/* The offsets of a listed row in the tables of segments and of data, and those of the row to prefetch. */
typedef struct {
    int64_t segment, source, later_segment, later_source;
} row_offsets;

INLINE row_offsets offsets_of(const fx_segment_job *job, const segment_batch *batch, int i, int ahead) {
    const int later = i + ahead < batch->count ? i + ahead : i;
    return (row_offsets){batch->segments[i] * job->width, source_of(job, batch->rows[i]) * job->width,
                         batch->segments[later] * job->width, source_of(job, batch->rows[later]) * job->width};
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
        const vector_f32 terms = (vector_f32)(load(data + at.source + i) & hits);
        store(out + at.segment + i, (vector_i32)((vector_f32)load(out + at.segment + i) + terms));
    }
    for (; i < job->width; i++)
        out[at.segment + i] += keys[at.source + i] == wanted[at.segment + i] ? data[at.source + i] : 0;
}

INLINE bool scatter_wide(fx_reduction reduction, const fx_segment_job *shared, bool matching) {
    const fx_segment_job copy = *shared, *job = &copy;
    const size_t bytes = (size_t)job->width * sizeof(float);
    const int ahead = rows_ahead(bytes);
    uint8_t *counts = reduction == FX_SUM && job->carry ? job->carry->counts : NULL;
    float *out = job->out;
    const float *data = job->data;
    segment_batch batch;
    for (int64_t begin = job->row_begin; begin < job->row_end; begin += SEGMENT_BATCH) {
        if (!FOR_ISA(fx_pick_rows)(shared, begin, &batch))
            return false;
        for (int i = 0; i < batch.count; i++) {
            if (stops_gathering(job, bytes, i))
                return true;
            const row_offsets at = offsets_of(job, &batch, i, ahead);
            const row_places places = {out + at.segment, data + at.source, out + at.later_segment,
                                       data + at.later_source};
            if (!matching && bytes % CACHE_LINE) { /* The row may begin in a line that its pieces pass over. */
                __builtin_prefetch(places.later_out + (job->width & -LINE_FLOATS));
                __builtin_prefetch(places.later_in + (job->width & -LINE_FLOATS));
            }
            if (matching)
                add_matches(job, at);
            else
                combine_row(reduction, job, places, batch.rows[i], true);
            if (counts)
                fx_carry_count(job->carry, counts, batch.segments[i]);
        }
    }
    return true;
}

INLINE bool scatter(fx_reduction reduction, const fx_segment_job *job) {
    const bool streams = !job->indices && job->segment_end - job->segment_begin == job->segments;
    if (job->width < LINE_FLOATS || (job->width == LINE_FLOATS && streams))
        return scatter_narrow(reduction, job);
    return scatter_wide(reduction, job, false);
}

bool FOR_ISA(fx_scatter_floats)(fx_reduction reduction, const fx_segment_job *job) {
    if (job->keys)
        return scatter_wide(FX_SUM, job, true);
    return reduction == FX_SUM   ? scatter(FX_SUM, job)
           : reduction == FX_MIN ? scatter(FX_MIN, job)
                                 : scatter(FX_MAX, job);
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
            const row_offsets at = offsets_of(&job, &batch, i, ahead);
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

/* No chain of additions is much longer than a quarter of the count. */
INLINE float short_dot(const float *x, const float *y, int64_t count) {
    quad sums = {0};
    int64_t i = 0;
    if (count >= FLOAT_LANES) {
        vector_f32 wide = (vector_f32)load(x) * (vector_f32)load(y);
        for (i = FLOAT_LANES; i + FLOAT_LANES <= count; i += FLOAT_LANES)
            wide = fma_f32((vector_f32)load(x + i), (vector_f32)load(y + i), wide);
#pragma GCC unroll 4
        for (int lane = 0; lane < FLOAT_LANES; lane += 4)
            sums += (quad){wide[lane], wide[lane + 1], wide[lane + 2], wide[lane + 3]};
    }
    for (; i + 4 <= count; i += 4)
        sums += load_quad(x + i, 4) * load_quad(y + i, 4);
    if (count & 2)
        sums += load_quad(x + i, 2) * load_quad(y + i, 2);
    sums += __builtin_shufflevector(sums, sums, 2, 3, 2, 3);
    return sums[0] + sums[1] + (count & 1 ? x[count - 1] * y[count - 1] : -0.0F);
}

INLINE void dot_heads(float *out, const float *x, const float *y, int64_t heads, int64_t count) {
    enum { BLOCK = 2 * FX_CHAIN };
    for (int64_t head = 0; head < heads; head++, x += count, y += count) {
        double total = -0.0;
        for (int64_t at = 0; count > BLOCK && at < count; at += BLOCK)
            total += short_dot(x + at, y + at, fx_min(BLOCK, count - at));
        out[head] = count > BLOCK ? (float)total : short_dot(x, y, count);
    }
}

void FOR_ISA(fx_dot_partners)(const fx_segment_job *shared) {
    const fx_segment_job job = *shared;
    const size_t bytes = (size_t)job.width * sizeof(float);
    const int ahead = rows_ahead(bytes);
    const bool narrow = job.id_dtype == FX_INT32;
    for (int64_t row = job.row_begin; row < job.row_end && !stops_gathering(&job, bytes, row); row++) {
        const int64_t later = row + ahead < job.row_end ? row + ahead : row;
        prefetch_row((const float *)job.partners + fx_max(index_at(job.ids, narrow, later), 0) * job.width, bytes);
        prefetch_row((const float *)job.data + fx_max(source_of(&job, later), 0) * job.width, bytes);
        const int64_t id = index_at(job.ids, narrow, row), source = source_of(&job, row);
        float *out = (float *)job.out + row * job.heads;
        if ((id | source) < 0) {
            memset(out, 0, (size_t)job.heads * sizeof(float));
            continue;
        }
        const float *x = (const float *)job.partners + id * job.width,
                    *y = (const float *)job.data + source * job.width;
        if (job.head_width == 8)
            dot_heads(out, x, y, job.heads, 8);
        else if (job.head_width == 16)
            dot_heads(out, x, y, job.heads, 16);
        else
            dot_heads(out, x, y, job.heads, job.head_width);
    }
}
