/* Reductions into segments, and the positions of their extremes. */
#include "cpu/kernel/segment.h"

#include <inttypes.h>
#include <math.h>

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

/* The divisors are laid out a tile at a time, so that one vector loop serves rows of any width. */
static void divide_rows(const fx_tensor *out, int64_t width, const int64_t *counts, fx_scaling scaling) {
    enum { TILE = 512 };
    const fx_dtype dtype = fx_part_dtype(out->dtype);
    const int64_t parts = dtype == out->dtype ? 1 : 2, total = out->count * parts;
    const size_t size = fx_dtype_sizes[dtype];
    const fx_loop divide = fx_chosen_kernels()->loop(FX_DIV, dtype);
    _Alignas(FX_ALIGNMENT) char tile[TILE * sizeof(double)];
    union {
        float single;
        double real;
        int64_t integer;
    } divisor = {0};
    for (int64_t begin = 0, left = 0; begin < total; begin += TILE) {
        int64_t length = fx_min(TILE, total - begin);
        for (int64_t done = 0, run; done < length; done += run, left -= run) {
            if (!left) {
                store_divisor(&divisor, dtype, fx_max(*counts++, 1), scaling);
                left = width * parts;
            }
            run = fx_min(left, length - done);
            fx_fill(tile + (size_t)done * size, &divisor, size, run);
        }
        char *elements = (char *)out->data + (size_t)begin * size;
        divide(elements, elements, tile, NULL, length);
    }
}

/* Divides each segment that has rows by their number, or by its root. */
static fx_status scale_segments(fx_call *call, int64_t segments, int64_t width) {
    const fx_segment_attributes *attributes = call->attributes;
    const fx_tensor *ids = call->inputs[FX_SEGMENT_IDS], *out = call->outputs[0];
    size_t bytes = (size_t)(segments + 1) * sizeof(int64_t);
    fx_buffer *buffer = fx_buffer_new(&call->runtime->pool, bytes);
    if (!buffer)
        return fx_out_of_memory();
    int64_t *counts = (int64_t *)memset(buffer->data, 0, bytes) + 1;
    /* By runs, since adding to one count again and again waits on memory each time. */
    for (int64_t begin = 0, end = 0; begin < ids->count; begin = end) {
        const int64_t id = fx_tensor_integer(ids, begin);
        while (end < ids->count && fx_tensor_integer(ids, end) == id)
            end++;
        counts[fx_max(id, -1)] += end - begin;
    }
    divide_rows(out, width, counts, attributes->scaling);
    fx_buffer_release(buffer, &call->runtime->pool);
    return FX_OK;
}

static fx_status segment_run(fx_call *call) {
    const fx_segment_attributes *attributes = call->attributes;
    const fx_tensor *data = call->inputs[FX_SEGMENT_DATA], *ids = call->inputs[FX_SEGMENT_IDS], *out = call->outputs[0];
    int64_t segments = out->shape.dims[0], descent = fx_find_descent(ids->data, ids->dtype, ids->count);
    int64_t lowest = attributes->all_rows ? 0 : INT64_MIN;
    if (attributes->sorted && descent >= 0)
        return fx_reject("segment_ids must be sorted, but segment_ids[%" PRId64 "] = %" PRId64 " comes after %" PRId64,
                         descent, fx_tensor_integer(ids, descent), fx_tensor_integer(ids, descent - 1));
    fx_segment_work work = {fx_chosen_kernels()->reducer(attributes->reduction, out->dtype),
                            {.out = out->data,
                             .data = data->data,
                             .ids = ids->data,
                             .initial = attributes->initial,
                             .empty = call->inputs[FX_SEGMENT_FILL]->data,
                             .id_dtype = ids->dtype,
                             .width = fx_shape_product(&out->shape, 1, out->shape.rank),
                             .segments = segments},
                            fx_element_size(out),
                            ids->count,
                            descent < 0,
                            call->runtime->threads,
                            &call->runtime->pool,
                            data->dtype == out->dtype ? NULL : fx_chosen_kernels()->cast(data->dtype, out->dtype),
                            fx_element_size(data)};
    /* Sorted ids are judged by their ends, and others by the kernel as it goes, which saves a pass over them. */
    bool sound = work.sorted ? !ids->count || (fx_tensor_integer(ids, 0) >= lowest &&
                                               fx_tensor_integer(ids, ids->count - 1) < segments)
                             : out->count && !attributes->all_rows;
    if (!sound)
        FX_TRY(fx_check_indices(ids, "segment_ids", lowest, segments));
    if (attributes->indices_input) {
        const fx_tensor *indices = call->inputs[attributes->indices_input];
        FX_TRY(fx_check_indices(indices, "indices", 0, data->shape.dims[0]));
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
    FX_TRY(fx_segment_run(&work, &sound));
    if (!sound)
        return fx_check_indices(ids, "segment_ids", lowest, segments);
    return attributes->scaling ? scale_segments(call, segments, work.job.width) : FX_OK;
}

static inline bool same_element(const void *a, const void *b, fx_dtype dtype, int64_t at) {
    if (dtype == FX_FLOAT32)
        return ((const float *)a)[at] == ((const float *)b)[at] || isnan(((const float *)a)[at]);
    if (dtype == FX_FLOAT64)
        return ((const double *)a)[at] == ((const double *)b)[at] || isnan(((const double *)a)[at]);
    return fx_integer_at(a, dtype, at) == fx_integer_at(b, dtype, at);
}

static inline void mark_row(int64_t *out, const void *data, const void *extremes, fx_dtype dtype, int64_t width,
                            int64_t row) {
    for (int64_t i = 0; i < width; i++)
        out[i] ^= (out[i] ^ row) & -(int64_t)same_element(data, extremes, dtype, i);
}

static fx_status position_run(fx_call *call) {
    const fx_tensor *data = call->inputs[FX_POSITION_DATA], *ids = call->inputs[FX_POSITION_IDS],
                    *extremes = call->inputs[FX_POSITION_EXTREMES], *out = call->outputs[0];
    int64_t width = fx_shape_product(&out->shape, 1, out->shape.rank), bytes = width * (int64_t)fx_element_size(data);
    fx_fill(out->data, &(int64_t){-1}, sizeof(int64_t), out->count);
    /* Backwards, so that the first of equals stays. */
    for (int64_t row = out->count ? ids->count : 0; row--;) {
        int64_t id = fx_tensor_integer(ids, row);
        if (id < 0)
            continue;
        int64_t *target = (int64_t *)out->data + id * width;
        const char *source = (const char *)data->data + row * bytes,
                   *extreme = (const char *)extremes->data + id * bytes;
        if (data->dtype == FX_FLOAT32)
            mark_row(target, source, extreme, FX_FLOAT32, width, row);
        else
            mark_row(target, source, extreme, data->dtype == FX_UINT64 ? FX_INT64 : data->dtype, width, row);
    }
    return FX_OK;
}

const fx_kernel fx_cpu_segment_kernels[] = {
    {&fx_op_segment_reduce, segment_run}, {&fx_op_segment_position, position_run}, {0}};
