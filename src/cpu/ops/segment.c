/* Reductions into segments, and the other primitives that pair rows with their segments. */
#include "cpu/kernel/segment.h"

#include <inttypes.h>
#include <math.h>

#include "base/threads.h"
#include "cpu/kernel/copy.h"
#include "graph/backend.h"
#include "ops/reduce/primitives.h"

static void store_divisor(void *element, fx_dtype dtype, int64_t count, fx_scaling scaling) {
    double divisor = scaling == FX_BY_COUNT ? (double)count : sqrt((double)count);
    if (dtype == FX_FLOAT32)
        *(float *)element = (float)divisor;
    else if (dtype == FX_FLOAT64)
        *(double *)element = divisor;
    else
        fx_set_integer(element, dtype, 0, count);
}

typedef struct {
    const fx_tensor *out;
    int64_t width;
    const int64_t *counts;
    fx_scaling scaling;
} scaling_job;

/* The divisors are laid out a tile at a time, so that one vector loop serves rows of any width. */
static void divide_rows(void *context, int64_t first, int64_t end) {
    enum { TILE = 512 };
    const scaling_job *job = context;
    const fx_tensor *out = job->out;
    const fx_dtype dtype = fx_part_dtype(out->dtype);
    const int64_t parts = job->width * (dtype == out->dtype ? 1 : 2), total = end * parts,
                  *counts = job->counts + first;
    const size_t size = fx_dtype_sizes[dtype];
    const fx_loop divide = fx_chosen_kernels()->loop(FX_DIV, dtype);
    _Alignas(FX_ALIGNMENT) char tile[TILE * sizeof(double)];
    union {
        float single;
        double real;
        int64_t integer;
    } divisor = {0};
    for (int64_t begin = first * parts, left = 0; begin < total; begin += TILE) {
        int64_t length = fx_min(TILE, total - begin);
        for (int64_t done = 0, run; done < length; done += run, left -= run) {
            if (!left) {
                store_divisor(&divisor, dtype, fx_max(*counts++, 1), job->scaling);
                left = parts;
            }
            run = fx_min(left, length - done);
            fx_fill(tile + (size_t)done * size, &divisor, size, run);
        }
        char *elements = (char *)out->data + (size_t)begin * size;
        divide(elements, elements, tile, NULL, length);
    }
}

/* By runs, since adding to one count again and again waits on memory each time. Negative ids count as -1. */
static inline void count_ids(int64_t *counts, const void *ids, fx_dtype dtype, int64_t rows, bool sorted) {
    enum { LEAP = 8 };
    for (int64_t begin = 0, end = 0; begin < rows; begin = end) {
        const int64_t id = fx_integer_at(ids, dtype, end++);
        while (sorted && end + LEAP <= rows && fx_integer_at(ids, dtype, end + LEAP - 1) == id)
            end += LEAP;
        while (end < rows && fx_integer_at(ids, dtype, end) == id)
            end++;
        counts[fx_max(id, -1)] += end - begin;
    }
}

/* Divides each segment that has rows by their number, or by its root. */
static fx_status scale_segments(fx_call *call, int64_t segments, int64_t width, bool sorted) {
    const fx_segment_attributes *attributes = call->attributes;
    const fx_tensor *ids = call->inputs[FX_SEGMENT_IDS], *out = call->outputs[0];
    size_t bytes = (size_t)(segments + 1) * sizeof(int64_t);
    fx_buffer *buffer = fx_buffer_new(&call->runtime->pool, bytes);
    if (!buffer)
        return fx_out_of_memory();
    int64_t *counts = (int64_t *)memset(buffer->data, 0, bytes) + 1;
    if (ids->dtype == FX_INT32)
        count_ids(counts, ids->data, FX_INT32, ids->count, sorted);
    else
        count_ids(counts, ids->data, FX_INT64, ids->count, sorted);
    fx_parallel_ranges(call->runtime->threads, segments, 2 * width * (int64_t)fx_element_size(out), divide_rows,
                       &(scaling_job){out, width, counts, attributes->scaling});
    fx_buffer_release(buffer, &call->runtime->pool);
    return FX_OK;
}

/* With no indices, weights or widening, and with ids that are taken to be in no order. */
static fx_segment_work work_for(fx_call *call, fx_reduction reduction, const fx_tensor *out, const fx_tensor *data,
                                const fx_tensor *ids, const void *initial) {
    return (fx_segment_work){.reducer = fx_chosen_kernels()->reducer(reduction, out->dtype),
                             .job = {.out = out->data,
                                     .data = data->data,
                                     .ids = ids->data,
                                     .initial = initial,
                                     .empty = initial,
                                     .id_dtype = ids->dtype,
                                     .width = fx_shape_product(&out->shape, 1, out->shape.rank),
                                     .segments = out->shape.dims[0]},
                             .size = fx_element_size(out),
                             .rows = ids->count,
                             .threads = call->runtime->threads,
                             .pool = &call->runtime->pool};
}

/* The loops take no negative index, so the work is given copies in which such a row has a negative id instead. */
static fx_status run_dropping_rows(fx_segment_work work, bool *in_range) {
    fx_segment_job *job = &work.job;
    fx_buffer *buffer = fx_buffer_new(work.pool, 2 * (size_t)work.rows * sizeof(int64_t));
    if (!buffer)
        return fx_out_of_memory();
    int64_t *ids = (int64_t *)buffer->data, *indices = ids + work.rows, kept = 0;
    for (int64_t row = 0; row < work.rows; row++) {
        const int64_t index = fx_integer_at(job->indices, job->index_dtype, row);
        ids[row] = index < 0 ? -1 : fx_integer_at(job->ids, job->id_dtype, row);
        indices[row] = fx_max(index, 0);
        kept += index >= 0;
    }
    job->ids = ids;
    job->indices = indices;
    job->id_dtype = job->index_dtype = FX_INT64;
    work.sorted = false;
    work.rows = kept ? work.rows : 0; /* The data may have no row 0. */
    fx_status status = fx_segment_run(&work, in_range);
    fx_buffer_release(buffer, work.pool);
    return status;
}

static fx_status segment_run(fx_call *call) {
    const fx_segment_attributes *attributes = call->attributes;
    const fx_tensor *data = call->inputs[FX_SEGMENT_DATA], *ids = call->inputs[FX_SEGMENT_IDS], *out = call->outputs[0];
    int64_t segments = out->shape.dims[0], descent = fx_find_descent(ids->data, ids->dtype, ids->count);
    int64_t lowest = attributes->all_rows ? 0 : INT64_MIN;
    if (attributes->sorted && descent >= 0)
        return fx_reject("segment_ids must be sorted, but segment_ids[%" PRId64 "] = %" PRId64 " comes after %" PRId64,
                         descent, fx_tensor_integer(ids, descent), fx_tensor_integer(ids, descent - 1));
    fx_segment_work work = work_for(call, attributes->reduction, out, data, ids, attributes->initial);
    work.job.empty = call->inputs[FX_SEGMENT_FILL]->data;
    work.sorted = descent < 0;
    work.widen = data->dtype == out->dtype ? NULL : fx_chosen_kernels()->cast(data->dtype, out->dtype);
    work.narrow_size = fx_element_size(data);
    /* Sorted ids are judged by their ends, and others by the kernel as it goes, which saves a pass over them. */
    bool sound = work.sorted ? !ids->count || (fx_tensor_integer(ids, 0) >= lowest &&
                                               fx_tensor_integer(ids, ids->count - 1) < segments)
                             : out->count && !attributes->all_rows;
    if (!sound)
        FX_TRY(fx_check_indices(ids, "segment_ids", lowest, segments));
    bool drops = false;
    if (attributes->indices_input) {
        const fx_tensor *indices = call->inputs[attributes->indices_input];
        FX_TRY(attributes->indices_drop ? fx_check_ids(indices, "indices", data->shape.dims[0], &drops)
                                        : fx_check_indices(indices, "indices", 0, data->shape.dims[0]));
        work.job.indices = indices->data;
        work.job.index_dtype = indices->dtype;
    }
    if (!out->count)
        return FX_OK;
    if (attributes->weights_input) {
        const fx_tensor *weights = call->inputs[attributes->weights_input];
        work.job.weights = weights->data;
        work.job.heads = fx_shape_product(&weights->shape, ids->shape.rank, weights->shape.rank);
        work.job.head_width = work.job.width / work.job.heads;
    }
    FX_TRY(drops ? run_dropping_rows(work, &sound) : fx_segment_run(&work, &sound));
    if (!sound)
        return fx_check_indices(ids, "segment_ids", lowest, segments);
    return attributes->scaling ? scale_segments(call, segments, work.job.width, work.sorted) : FX_OK;
}

/* ---- Positions ---- */

static inline bool same_element(const void *a, const void *b, fx_dtype dtype, int64_t at) {
    if (dtype == FX_FLOAT64)
        return ((const double *)a)[at] == ((const double *)b)[at] || isnan(((const double *)a)[at]);
    if (dtype == FX_FLOAT32)
        return ((const float *)a)[at] == ((const float *)b)[at] || isnan(((const float *)a)[at]);
    return fx_integer_at(a, dtype, at) == fx_integer_at(b, dtype, at);
}

static inline void mark_rows(const fx_segment_job job, fx_dtype dtype) {
    const int64_t bytes = job.width * fx_dtype_sizes[dtype];
    /* Backwards, so that the first of equals stays. */
    for (int64_t row = job.row_end; row--;) {
        const int64_t id = fx_integer_at(job.ids, job.id_dtype, row);
        if (id < job.segment_begin || id >= job.segment_end)
            continue;
        int64_t *out = (int64_t *)job.out + id * job.width;
        const char *source = (const char *)job.data + row * bytes, *extreme = (const char *)job.partners + id * bytes;
        for (int64_t i = 0; i < job.width; i++)
            out[i] ^= (out[i] ^ row) & -(int64_t)same_element(source, extreme, dtype, i);
    }
}

enum { WIDE_POSITIONS = 8 };

/* Every part reads all ids, which pays only for wide rows. */
static int64_t position_parts(const fx_call *call) {
    const fx_tensor *out = call->outputs[0];
    const int64_t worth = call->inputs[FX_POSITION_DATA]->count * (int64_t)sizeof(int64_t) / FX_TASK_COST;
    return out->count / out->shape.dims[0] < WIDE_POSITIONS ? 1 : fx_min(call->runtime->threads, 1 + worth);
}

static void mark_part(void *context, int64_t part, int worker) {
    const fx_call *call = context;
    const fx_tensor *data = call->inputs[FX_POSITION_DATA], *ids = call->inputs[FX_POSITION_IDS],
                    *out = call->outputs[0];
    const int64_t segments = out->shape.dims[0], parts = position_parts(call);
    const fx_segment_job job = {.out = out->data,
                                .data = data->data,
                                .ids = ids->data,
                                .partners = call->inputs[FX_POSITION_EXTREMES]->data,
                                .id_dtype = ids->dtype,
                                .width = out->count / segments,
                                .segments = segments,
                                .row_end = ids->count,
                                .segment_begin = segments * part / parts,
                                .segment_end = segments * (part + 1) / parts};
    fx_fill((int64_t *)job.out + job.segment_begin * job.width, &(int64_t){-1}, sizeof(int64_t),
            (job.segment_end - job.segment_begin) * job.width);
    if (data->dtype != FX_FLOAT32)
        mark_rows(job, data->dtype == FX_UINT64 ? FX_INT64 : data->dtype);
    else if (job.width < WIDE_POSITIONS)
        mark_rows(job, FX_FLOAT32);
    else
        fx_chosen_kernels()->mark_partners(&job);
}

static fx_status position_run(fx_call *call) {
    if (call->outputs[0]->count)
        fx_parallel(call->runtime->threads, position_parts(call), mark_part, call);
    return FX_OK;
}

/* ---- Spreading, and softmax ---- */

static fx_gather spreading(void *out, const fx_tensor *table, const fx_tensor *ids, bool has_negatives) {
    const int64_t width = fx_shape_product(&table->shape, 1, table->shape.rank);
    return (fx_gather){.out = out,
                       .data = table->data,
                       .indices = ids->data,
                       .index_dtype = ids->dtype,
                       .batches = 1,
                       .outer = 1,
                       .rows = table->shape.dims[0],
                       .picks = ids->count,
                       .row_bytes = (size_t)width * fx_element_size(table),
                       .has_negatives = has_negatives};
}

static fx_status spread_run(fx_call *call) {
    const fx_tensor *table = call->inputs[0], *ids = call->inputs[1];
    bool has_negatives;
    FX_TRY(fx_check_ids(ids, "segment_ids", table->shape.dims[0], &has_negatives));
    const fx_gather gather = spreading(call->outputs[0]->data, table, ids, has_negatives);
    if (ids->count)
        fx_gather_run(&gather, call->runtime->threads);
    return FX_OK;
}

/* out = then(combine(in, each row's part of a table)), and zeros for a negative id. `then` may be NULL. */
typedef struct {
    fx_gather rows; /* from the table into `out` */
    const char *in;
    int64_t width;
    fx_loop combine, then;
} softmax_pass;

static void run_softmax_pass(void *context, int64_t begin, int64_t end) {
    const softmax_pass *pass = context;
    const int64_t bytes = (int64_t)pass->rows.row_bytes;
    _Alignas(FX_ALIGNMENT) char tile[8192];
    fx_gather part = pass->rows;
    part.out = tile;
    for (const int64_t most = fx_max((int64_t)sizeof tile / bytes, 1); begin < end; begin += part.picks) {
        part.picks = fx_min(most, end - begin);
        part.indices = (const char *)pass->rows.indices + begin * fx_dtype_sizes[part.index_dtype];
        char *out = (char *)pass->rows.out + begin * bytes;
        const char *operand = tile;
        if (most > 1)
            fx_gather_run(&part, 1);
        else
            operand = (const char *)part.data + fx_max(fx_integer_at(part.indices, part.index_dtype, 0), 0) * bytes;
        pass->combine(out, pass->in + begin * bytes, operand, NULL, part.picks * pass->width);
        if (pass->then)
            pass->then(out, out, out, out, part.picks * pass->width);
        for (int64_t i = 0; part.has_negatives && i < part.picks; i++)
            if (fx_integer_at(part.indices, part.index_dtype, i) < 0)
                memset(out + i * bytes, 0, (size_t)bytes);
    }
}

/* Reduces `in` into the table, and then combines each row with its segment's. */
static fx_status softmax_half(fx_call *call, fx_reduction reduction, const fx_tensor *in, const fx_tensor *table,
                              bool has_negatives) {
    const fx_tensor *ids = call->inputs[FX_SEGMENT_IDS];
    const fx_kernels *kernels = fx_chosen_kernels();
    const bool first = reduction == FX_MAX;
    double initial[2];
    fx_reduction_identity(reduction, in->dtype, initial);
    fx_segment_work work = work_for(call, reduction, table, in, ids, initial);
    work.sorted = fx_find_descent(ids->data, ids->dtype, ids->count) < 0;
    FX_TRY(fx_segment_run(&work, &(bool){true}));
    /* An infinite max is not taken off. */
    for (int64_t i = 0; first && i < table->count; i++)
        if (in->dtype == FX_FLOAT32 ? !isfinite(((float *)table->data)[i]) : !isfinite(((double *)table->data)[i]))
            memset((char *)table->data + (size_t)i * work.size, 0, work.size);
    softmax_pass pass = {spreading(call->outputs[0]->data, table, ids, has_negatives), in->data, work.job.width,
                         kernels->loop(first ? FX_SUB : FX_DIV, in->dtype),
                         first ? kernels->loop(FX_EXP, in->dtype) : NULL};
    fx_parallel_ranges(work.threads, ids->count, 4 * (int64_t)pass.rows.row_bytes + 16, run_softmax_pass, &pass);
    return FX_OK;
}

static fx_status segment_softmax_run(fx_call *call) {
    const fx_tensor *data = call->inputs[FX_SEGMENT_DATA], *ids = call->inputs[FX_SEGMENT_IDS], *out = call->outputs[0];
    const int64_t segments = fx_tensor_integer(call->inputs[FX_SOFTMAX_COUNT], 0);
    bool has_negatives;
    FX_TRY(fx_check_ids(ids, "segment_ids", segments, &has_negatives));
    if (!out->count)
        return FX_OK;
    fx_tensor table = {0};
    const fx_shape shape = {2, {fx_max(segments, 1), out->count / ids->count}};
    FX_TRY(fx_tensor_create(&table, out->dtype, &shape, &call->runtime->pool));
    fx_status status = softmax_half(call, FX_MAX, data, &table, has_negatives);
    if (!status)
        status = softmax_half(call, FX_SUM, out, &table, has_negatives);
    fx_tensor_release(&table, &call->runtime->pool);
    return status;
}

/* ---- Pairs of rows from two tables ---- */

static fx_status check_pairs(const fx_call *call, bool *has_negative_indices) {
    fx_tensor *const *in = call->inputs;
    FX_TRY(fx_check_ids(in[FX_PAIR_IDS], "segment_ids", in[FX_PAIR_PARTNERS]->shape.dims[0], &(bool){false}));
    return fx_check_ids(in[FX_PAIR_INDICES], "indices", in[FX_PAIR_DATA]->shape.dims[0], has_negative_indices);
}

static void dot_range(void *context, int64_t begin, int64_t end) {
    fx_segment_job job = *(const fx_segment_job *)context;
    job.row_begin = begin;
    job.row_end = end;
    fx_chosen_kernels()->dot_partners(&job);
}

static fx_status dots_run(fx_call *call) {
    const fx_tensor *partners = call->inputs[FX_PAIR_PARTNERS], *ids = call->inputs[FX_PAIR_IDS],
                    *data = call->inputs[FX_PAIR_DATA], *indices = call->inputs[FX_PAIR_INDICES],
                    *out = call->outputs[0];
    FX_TRY(check_pairs(call, &(bool){false}));
    if (!out->count)
        return FX_OK;
    if (!partners->count || !data->count) {
        memset(out->data, 0, fx_tensor_bytes(out));
        return FX_OK;
    }
    const int64_t width = data->count / data->shape.dims[0], heads = out->count / ids->count;
    fx_segment_job job = {.out = out->data,
                          .data = data->data,
                          .ids = ids->data,
                          .indices = indices->data,
                          .partners = partners->data,
                          .id_dtype = ids->dtype,
                          .index_dtype = indices->dtype,
                          .width = width,
                          .heads = heads,
                          .head_width = width / heads};
    fx_parallel_ranges(call->runtime->threads, ids->count, 2 * width * (int64_t)sizeof(float) + 16, dot_range, &job);
    return FX_OK;
}

static fx_status matches_run(fx_call *call) {
    static const float zero = 0;
    const fx_tensor *indices = call->inputs[FX_PAIR_INDICES], *out = call->outputs[0];
    bool drops, in_range;
    FX_TRY(check_pairs(call, &drops));
    if (!out->count)
        return FX_OK;
    fx_segment_work work = work_for(call, FX_SUM, out, call->inputs[FX_PAIR_DATA], call->inputs[FX_PAIR_IDS], &zero);
    work.job.indices = indices->data;
    work.job.index_dtype = indices->dtype;
    work.job.partners = call->inputs[FX_PAIR_PARTNERS]->data;
    work.job.keys = call->inputs[FX_PAIR_KEYS]->data;
    return drops ? run_dropping_rows(work, &in_range) : fx_segment_run(&work, &in_range);
}

const fx_kernel fx_cpu_segment_kernels[] = {{&fx_op_segment_reduce, segment_run},
                                            {&fx_op_segment_position, position_run},
                                            {&fx_op_segment_spread, spread_run},
                                            {&fx_op_segment_softmax, segment_softmax_run},
                                            {&fx_op_pair_dots, dots_run},
                                            {&fx_op_pair_matches, matches_run},
                                            {0}};
