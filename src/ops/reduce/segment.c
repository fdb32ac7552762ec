#include <inttypes.h>
#include <math.h>

#include "cpu/kernel/copy.h"
#include "cpu/kernel/reduce.h"
#include "cpu/kernel/segment.h"
#include "graph/infer.h"
#include "ops/index.h"
#include "ops/map.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sparse.h"

enum { DATA, IDS, FILL };

static fx_dim last_id_plus_one(fx_call *call) {
    const fx_tensor *ids = call->inputs[1];
    if (!call->node)
        return ids->count ? fx_dim_add(fx_input_element(call, 1, ids->count - 1), 1) : 0;
    if (!fx_assume_at_least(call, ids->shape.dims[0], 1))
        return ids->shape.dims[0] == 0 ? 0 : FX_DIM_NONE;
    return fx_dim_add(fx_infer_measure(call, 1, FX_ASPECT_MAX), 1);
}

/* out[i] reduces the rows of data whose id is i. */
static fx_status segment_shape(fx_call *call) {
    const fx_segment_attributes *attributes = call->attributes;
    const fx_shape *data = fx_input_shape(call, 0), *ids = fx_input_shape(call, 1);
    if (attributes->sorted)
        FX_TRY(fx_require_rank(call, 1, 1, "segment_ids"));
    fx_shape rows = *fx_input_shape(call, attributes->indices_input);
    if (attributes->indices_input) {
        FX_TRY(fx_require_rank(call, attributes->indices_input, ids->rank, "indices"));
        FX_TRY(fx_require_min_rank(call, 0, 1, "the data"));
    }
    if (!fx_merge_axes(call, &rows, 0, ids, 0, ids->rank))
        return fx_reject("segment_ids has the shape %s, but %s shape %s does not start with that", FX_SHAPE(ids),
                         attributes->indices_input ? "the indices'" : "the data's", FX_SHAPE(&rows));
    FX_TRY(fx_require_rank(call, FILL, 0, "fill"));
    fx_shape weights = *fx_input_shape(call, attributes->weights_input);
    if (attributes->weights_input &&
        (weights.rank != ids->rank || !fx_merge_axes(call, &weights, 0, ids, 0, ids->rank)))
        return fx_reject("weights has the shape %s, but segment_ids has %s", FX_SHAPE(&weights), FX_SHAPE(ids));
    if (attributes->count_input)
        FX_TRY(fx_require_rank(call, attributes->count_input, 0, "num_segments"));
    fx_shape shape = {
        1, {attributes->count_input ? fx_input_element(call, attributes->count_input, 0) : last_id_plus_one(call)}};
    if (!fx_require_at_least(call, shape.dims[0], attributes->count_input || ids->dims[0] == 0 || call->node ? 0 : 1))
        return attributes->count_input
                   ? fx_reject("num_segments is %s, and must not be negative", FX_DIM(shape.dims[0]))
                   : fx_reject("segment_ids ends with %s, which is out of range", FX_DIM(fx_dim_sub(shape.dims[0], 1)));
    fx_shape_extend(&shape, data, attributes->indices_input ? 1 : ids->rank, data->rank);
    return fx_set_output(call, 0, &shape);
}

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
    const fx_tensor *ids = call->inputs[IDS], *out = call->outputs[0];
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
    const fx_tensor *data = call->inputs[DATA], *ids = call->inputs[IDS], *out = call->outputs[0];
    int64_t segments = out->shape.dims[0], descent = fx_find_descent(ids->data, ids->dtype, ids->count);
    int64_t lowest = attributes->all_rows ? 0 : INT64_MIN;
    if (attributes->sorted && descent >= 0)
        return fx_reject("segment_ids must be sorted, but segment_ids[%" PRId64 "] = %" PRId64 " comes after %" PRId64,
                         descent, fx_tensor_integer(ids, descent), fx_tensor_integer(ids, descent - 1));
    fx_segment_work work = {
        attributes->reducer,
        {.out = out->data,
         .data = data->data,
         .ids = ids->data,
         .weights = attributes->weights_input ? call->inputs[attributes->weights_input]->data : NULL,
         .initial = attributes->initial,
         .empty = call->inputs[FILL]->data,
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
    FX_TRY(fx_segment_run(&work, &sound));
    if (!sound)
        return fx_check_indices(ids, "segment_ids", lowest, segments);
    return attributes->scaling ? scale_segments(call, segments, work.job.width) : FX_OK;
}

const fx_op fx_op_segment_reduce = {"segment_reduce", 0,           sizeof(fx_segment_attributes),  0,
                                    segment_shape,    segment_run, .gradient = fx_segment_gradient};

static fx_value *greatest_id_plus_one(fx_builder *b, fx_value *ids) {
    fx_value *greatest = op_int64(b, op_reduce(b, FX_MAX, ids, (fx_axes){FX_EVERY_AXIS}, false));
    return op_add(b, op_maximum(b, greatest, fx_integer(b, -1)), fx_integer(b, 1));
}

fx_value *op_segment_reduce(fx_builder *b, fx_segments segments) {
    segments = op_fuse_lookup(b, segments);
    fx_dtype dtype = segments.data->dtype, compute = fx_compute_dtype(dtype);
    fx_segment_attributes attributes = {fx_chosen_kernels()->reducer(segments.reduction, compute),
                                        .reduction = segments.reduction, .scaling = segments.scaling,
                                        .sorted = segments.sorted, .all_rows = segments.sorted || segments.all_rows};
    if (!attributes.reducer || (segments.scaling == FX_BY_ROOT_OF_COUNT && fx_is_integer(dtype)))
        fx_refuse_dtype(b, dtype);
    bool from_extreme = segments.reduction >= FX_MIN && !segments.sorted && !segments.as_sorted;
    fx_reduction_identity(segments.reduction, compute, attributes.initial);
    if (from_extreme) {
        double extreme;
        fx_dtype_extreme(dtype, segments.reduction == FX_MIN, &extreme);
        fx_convert(attributes.initial, compute, &extreme, dtype, 1);
    }
    fx_value *fill = segments.fill  ? op_cast(b, segments.fill, compute)
                     : from_extreme ? fx_constant_data(b, compute, &(fx_shape){0}, attributes.initial)
                                    : fx_scalar(b, compute, segments.reduction == FX_PRODUCT);
    fx_value *ids = op_index(b, segments.ids);
    fx_value *inputs[6] = {op_widen(b, segments.data), segments.sorted ? op_ensure_rank(b, ids, 1) : ids, fill};
    int count = FILL + 1;
    if (segments.count || !segments.sorted)
        inputs[attributes.count_input = count++] =
            segments.count ? op_ensure_rank(b, op_index(b, segments.count), 0) : greatest_id_plus_one(b, ids);
    if (segments.indices)
        inputs[attributes.indices_input = count++] = op_index(b, segments.indices);
    if (segments.weights)
        inputs[attributes.weights_input = count++] = op_cast(b, segments.weights, compute);
    return op_cast(b, fx_emit(b, &fx_op_segment_reduce, &attributes, compute, count, inputs), dtype);
}
