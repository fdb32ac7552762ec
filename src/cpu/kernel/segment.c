#include "cpu/kernel/segment.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/stop.h"
#include "base/threads.h"
#include "cpu/kernel/carry.h"
#include "cpu/kernel/copy.h"

enum {
    DESCENT_BLOCK = 64,
    SORTED_PARTS = 4, /* for each thread */
    SAMPLES = 512,
    WIDENED_BYTES = 16384,
    LARGE_OUTPUT_BYTES = 4 << 20,
    /* When the segments are shared out every thread reads all ids, which pays only for rows at least this wide. */
    WIDE_ROW_BYTES = 64
};

static inline bool descends(const void *ids, fx_dtype dtype, int64_t begin) {
    int any = 0;
    for (int64_t i = 0; i < DESCENT_BLOCK; i++)
        any |= fx_integer_at(ids, dtype, begin + i) < fx_integer_at(ids, dtype, begin + i - 1);
    return any;
}

int64_t fx_find_descent(const void *ids, fx_dtype dtype, int64_t count) {
    int64_t at = 1;
    while (at + DESCENT_BLOCK <= count &&
           !(dtype == FX_INT32 ? descends(ids, FX_INT32, at) : descends(ids, FX_INT64, at)))
        at += DESCENT_BLOCK;
    for (; at < count; at++)
        if (fx_integer_at(ids, dtype, at) < fx_integer_at(ids, dtype, at - 1))
            return at;
    return -1;
}

typedef struct {
    const fx_segment_work *work;
    int64_t parts;
    size_t row_bytes, out_bytes;
    int64_t *samples;   /* sorted, where unsorted segments are shared out */
    char *copies;       /* of the output, where rows are shared out */
    bool precise;       /* every part has a copy, in float64; else all but the first have one */
    char *widened;      /* a block of rows for each worker, where the data is narrow */
    char *totals;       /* a row in double precision for each worker, where runs of sorted ids could drift */
    fx_carry **carries; /* for the output, and then for each copy */
    atomic_bool out_of_range;
} split;

static int64_t id_at(const fx_segment_work *work, int64_t row) {
    return fx_integer_at(work->job.ids, work->job.id_dtype, row);
}

/* The first row whose sorted id is at least `segment`. */
static int64_t first_row_of(const fx_segment_work *work, int64_t segment) {
    int64_t low = 0, high = work->rows;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (id_at(work, middle) < segment)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* So that each part gets about as many rows, however the ids are distributed. */
static int64_t first_segment_of(const split *s, int64_t part) {
    const fx_segment_work *work = s->work;
    if (part == 0 || part == s->parts)
        return part ? work->job.segments : 0;
    int64_t id = s->samples ? s->samples[SAMPLES * part / s->parts] : id_at(work, work->rows * part / s->parts);
    return fx_min(fx_max(id, 0), work->job.segments);
}

static size_t widened_stride(const split *s) {
    return (size_t)fx_round_up((int64_t)s->row_bytes, WIDENED_BYTES);
}

static size_t totals_stride(const split *s) {
    return (size_t)fx_round_up(2 * (int64_t)s->row_bytes, FX_ALIGNMENT);
}

static bool scatter_rows(const split *s, const fx_segment_job *job) {
    return (s->precise ? s->work->reducer->scatter_precisely : s->work->reducer->scatter)(job);
}

static bool widen_and_scatter(const split *s, const fx_segment_job *job, char *block) {
    const fx_segment_work *work = s->work;
    const int64_t most = (int64_t)(widened_stride(s) / s->row_bytes), bytes = job->width * (int64_t)work->narrow_size;
    const char *data = job->data;
    fx_segment_job part = *job;
    part.data = block;
    part.indices = NULL;
    part.row_begin = 0;
    for (int64_t begin = job->row_begin; begin < job->row_end && !fx_must_stop(most * bytes); begin += most) {
        part.row_end = fx_min(most, job->row_end - begin);
        part.ids = (const char *)job->ids + begin * fx_dtype_sizes[job->id_dtype];
        part.weights = job->weights ? (const char *)job->weights + (size_t)(begin * job->heads) * work->size : NULL;
        const int64_t together = job->indices ? 1 : part.row_end;
        for (int64_t row = 0; row < part.row_end; row += together) {
            const char *source =
                data + (job->indices ? fx_integer_at(job->indices, job->index_dtype, begin + row) : begin) * bytes;
            work->widen(block + (size_t)row * s->row_bytes, source, source, source, together * job->width);
        }
        if (!scatter_rows(s, &part))
            return false;
    }
    return true;
}

static void scatter(split *s, const fx_segment_job *job, int worker) {
    const fx_segment_work *work = s->work;
    if (s->precise)
        memset(job->out, 0, 2 * s->out_bytes);
    else
        fx_fill((char *)job->out + (size_t)job->segment_begin * s->row_bytes, job->initial, work->size,
                (job->segment_end - job->segment_begin) * job->width);
    if (!(work->widen ? widen_and_scatter(s, job, s->widened + (size_t)worker * widened_stride(s))
                      : scatter_rows(s, job)))
        s->out_of_range = true;
}

static bool goes_by_runs(const fx_segment_work *work) {
    return work->sorted && !work->widen;
}

static fx_status begin_carry(const split *s, fx_carry **carry, const fx_segment_job *job) {
    return fx_carry_begin(carry,
                          &(fx_sums){.data = job->out,
                                     .dtype = s->work->reducer->drifting,
                                     .count = job->segments,
                                     .width = job->width,
                                     .ids = (const char *)job->ids + job->row_begin * fx_dtype_sizes[job->id_dtype],
                                     .id_dtype = job->id_dtype,
                                     .rows = job->row_end - job->row_begin},
                          s->work->pool);
}

static void own_segments(void *context, int64_t part, int worker) {
    split *s = context;
    const fx_segment_work *work = s->work;
    fx_segment_job job = work->job;
    job.segment_begin = first_segment_of(s, part);
    job.segment_end = first_segment_of(s, part + 1);
    job.row_begin = work->sorted ? first_row_of(work, job.segment_begin) : 0;
    job.row_end = work->sorted ? first_row_of(work, job.segment_end) : work->rows;
    job.carry = s->carries[0];
    job.totals = s->totals ? (double *)(s->totals + (size_t)worker * totals_stride(s)) : NULL;
    if (goes_by_runs(work))
        work->reducer->runs(&job);
    else
        scatter(s, &job, worker);
}

static size_t copy_stride(const split *s) {
    return (size_t)fx_round_up((int64_t)s->out_bytes * (s->precise ? 2 : 1), 2 * (int64_t)FX_ALIGNMENT);
}

static char *output_of(const split *s, int64_t part) {
    return s->precise || part ? s->copies + (size_t)(s->precise ? part : part - 1) * copy_stride(s) : s->work->job.out;
}

static fx_segment_job share_of_rows(const split *s, int64_t part) {
    fx_segment_job job = s->work->job;
    job.out = output_of(s, part);
    job.row_begin = s->work->rows * part / s->parts;
    job.row_end = s->work->rows * (part + 1) / s->parts;
    job.segment_begin = 0;
    job.segment_end = job.segments;
    job.carry = s->carries[part];
    return job;
}

static void own_rows(void *context, int64_t part, int worker) {
    const fx_segment_job job = share_of_rows(context, part);
    scatter(context, &job, worker);
}

/* In pairs, so that many threads add little rounding. A range of a copy's elements is one row, which goes into the one
 * segment that is the same range of another. */
static void merge_copies(void *context, int64_t begin, int64_t end) {
    static const int32_t id = 0;
    const split *s = context;
    const size_t offset = (size_t)begin * s->work->size;
    for (int64_t step = 1; step < s->parts; step *= 2)
        for (int64_t part = 0; part + step < s->parts; part += 2 * step)
            s->work->reducer->scatter(&(fx_segment_job){.out = output_of(s, part) + offset,
                                                        .data = output_of(s, part + step) + offset,
                                                        .ids = &id,
                                                        .id_dtype = FX_INT32,
                                                        .width = end - begin,
                                                        .segments = 1,
                                                        .row_end = 1,
                                                        .segment_end = 1});
}

static void merge_precise_copies(void *context, int64_t begin, int64_t end) {
    enum { TILE = 512 };
    const split *s = context;
    const fx_loop add = fx_chosen_kernels()->loop(FX_ADD, FX_FLOAT64);
    const fx_loop narrow = fx_chosen_kernels()->cast(FX_FLOAT64, FX_FLOAT32);
    double tile[TILE];
    for (int64_t count; begin < end; begin += count) {
        const double *sums = (const double *)output_of(s, 0) + begin;
        count = fx_min(TILE, end - begin);
        for (int64_t part = 1; part < s->parts; part++, sums = tile)
            add(tile, sums, (const double *)output_of(s, part) + begin, NULL, count);
        narrow((float *)s->work->job.out + begin, sums, sums, sums, count);
    }
}

static fx_status share_rows(split *s) {
    const fx_segment_work *work = s->work;
    fx_buffer *copies = fx_buffer_new(work->pool, (size_t)(s->precise ? s->parts : s->parts - 1) * copy_stride(s));
    if (!copies)
        return fx_out_of_memory();
    fx_carry *carries[FX_MAX_THREADS];
    s->copies = copies->data;
    s->carries = memset(carries, 0, (size_t)s->parts * sizeof(fx_carry *));
    fx_status status = FX_OK;
    for (int64_t part = 0; !status && !s->precise && part < s->parts; part++) {
        const fx_segment_job job = share_of_rows(s, part);
        status = begin_carry(s, &carries[part], &job);
    }
    if (!status)
        fx_parallel(work->threads, s->parts, own_rows, s);
    for (int64_t part = 0; part < s->parts; part++)
        fx_carry_end(carries[part], work->pool);
    s->carries = NULL;
    if (!status)
        fx_parallel_ranges(work->threads, work->job.segments * work->job.width, s->parts * (int64_t)work->size,
                           s->precise ? merge_precise_copies : merge_copies, s);
    fx_buffer_release(copies, work->pool);
    return status;
}

static int ascending(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static fx_status share_segments(split *s) {
    const fx_segment_work *work = s->work;
    fx_carry *carry = NULL;
    fx_buffer *totals = NULL;
    if (!goes_by_runs(work)) {
        fx_segment_job all = work->job;
        all.row_begin = 0;
        all.row_end = work->rows;
        FX_TRY(begin_carry(s, &carry, &all));
    } else if (work->reducer->drifting && work->rows > FX_CHAIN) {
        if (!(totals = fx_buffer_new(work->pool, (size_t)fx_min(work->threads, s->parts) * totals_stride(s))))
            return fx_out_of_memory();
        s->totals = totals->data;
    }
    int64_t samples[SAMPLES];
    if (!work->sorted && s->parts > 1) {
        for (int i = 0; i < SAMPLES; i++)
            samples[i] = id_at(work, work->rows / SAMPLES * i + work->rows % SAMPLES * i / SAMPLES);
        qsort(samples, SAMPLES, sizeof *samples, ascending);
        s->samples = samples;
    }
    s->carries = &carry;
    fx_parallel(work->threads, s->parts, own_segments, s);
    s->samples = NULL;
    s->carries = NULL;
    fx_carry_end(carry, work->pool);
    fx_buffer_release(totals, work->pool);
    return FX_OK;
}

typedef struct {
    const fx_segment_work *work;
    atomic_bool *empty; /* for each segment, and at -1 for dropped rows */
} emptiness;

/* It seldom writes, so threads do not take cache lines from each other. */
static void rule_out_used(void *context, int64_t begin, int64_t end) {
    const emptiness *search = context;
    const fx_segment_job job = search->work->job;
    atomic_bool *empty = search->empty;
    for (int64_t row = begin; row < end; row++) {
        atomic_bool *mark =
            empty + fx_max(fx_integer_at(job.ids, job.id_dtype == FX_INT32 ? FX_INT32 : FX_INT64, row), -1);
        if (atomic_load_explicit(mark, memory_order_relaxed))
            atomic_store_explicit(mark, false, memory_order_relaxed);
    }
}

static bool begins_as_initial(const split *s, int64_t segment) {
    const char *first = (const char *)s->work->job.out + (size_t)segment * s->row_bytes;
    const void *initial = s->work->job.initial;
    return !(s->work->size == 4 ? memcmp(first, initial, 4) : memcmp(first, initial, s->work->size));
}

/* After a scatter, an empty segment still holds its initial value; but so may one that has rows. */
static fx_status fill_empty(const split *s) {
    const fx_segment_work *work = s->work;
    const fx_segment_job *job = &work->job;
    int64_t first = 0;
    while (first < job->segments && !begins_as_initial(s, first))
        first++;
    if (first == job->segments)
        return FX_OK;
    fx_buffer *buffer = fx_buffer_new(work->pool, (size_t)(job->segments + 1) * sizeof(atomic_bool));
    if (!buffer)
        return fx_out_of_memory();
    emptiness search = {work, (atomic_bool *)buffer->data + 1};
    for (int64_t segment = -1; segment < job->segments; segment++)
        atomic_init(&search.empty[segment], segment >= first && begins_as_initial(s, segment));
    fx_parallel_ranges(work->threads, work->rows, sizeof(int64_t), rule_out_used, &search);
    for (int64_t segment = first; segment < job->segments; segment++)
        if (atomic_load_explicit(&search.empty[segment], memory_order_relaxed))
            fx_fill((char *)job->out + (size_t)segment * s->row_bytes, job->empty, work->size, job->width);
    fx_buffer_release(buffer, work->pool);
    return FX_OK;
}

static fx_status share_work(split *s) {
    const fx_segment_work *work = s->work;
    /* A copy of the output pays if it takes in a few times more rows than it has. Narrow rows have no other way. */
    bool wide = s->row_bytes >= WIDE_ROW_BYTES;
    int64_t copies = fx_min(s->parts, work->rows / work->job.segments / (wide ? 4 : 2));
    /* Gathered rows come in no order however they are shared out, so then a large copy only costs cache. */
    copies = wide && work->job.indices && s->out_bytes >= LARGE_OUTPUT_BYTES ? 0 : copies;
    /* For single elements, adding in float64 costs less than counting. */
    s->precise = !work->sorted && copies && work->rows > FX_CHAIN && work->reducer->scatter_precisely &&
                 work->job.width == 1 && !work->job.indices && !work->job.weights;
    if (s->precise || (!work->sorted && copies > 1 && (!wide || copies == s->parts))) {
        s->parts = copies;
        return share_rows(s);
    }
    s->parts = work->sorted || wide ? s->parts : 1;
    return share_segments(s);
}

fx_status fx_segment_run(const fx_segment_work *work, bool *in_range) {
    split s = {work, .row_bytes = (size_t)work->job.width * work->size};
    s.out_bytes = s.row_bytes * (size_t)work->job.segments;
    double worth = (double)work->rows * (double)(s.row_bytes + sizeof(int64_t)) / (double)FX_TASK_COST;
    int64_t most = work->sorted && work->threads > 1 ? work->threads * SORTED_PARTS : work->threads;
    s.parts = worth < (double)most ? fx_max((int64_t)worth, 1) : most;
    fx_buffer *widened = NULL;
    if (work->widen) {
        if (!(widened = fx_buffer_new(work->pool, (size_t)fx_min(work->threads, s.parts) * widened_stride(&s))))
            return fx_out_of_memory();
        s.widened = widened->data;
    }
    fx_status status = share_work(&s);
    fx_buffer_release(widened, work->pool);
    *in_range = !s.out_of_range;
    bool filled = goes_by_runs(work) || !memcmp(work->job.initial, work->job.empty, work->size);
    return status || filled || !*in_range ? status : fill_empty(&s);
}
