#include <inttypes.h>
#include <math.h>

#include "graph/infer.h"
#include "kernel/copy.h"
#include "kernel/reduce.h"
#include "ops/index.h"
#include "ops/map.h"
#include "ops/reduce.h"
#include "ops/shape.h"

typedef struct {
    const fx_reducer *reducer;
    double initial[2], empty[2]; /* one element each */
    fx_scaling scaling;
    int sorted;
    int count_input, indices_input; /* 0 if absent */
} segment_attributes;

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
    const segment_attributes *attributes = call->attributes;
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

static fx_status check_ids(const fx_tensor *ids, int64_t segments, bool sorted) {
    for (int64_t i = 1; sorted && i < ids->count; i++)
        if (fx_tensor_integer(ids, i) < fx_tensor_integer(ids, i - 1))
            return fx_reject("segment_ids must be sorted, but segment_ids[%" PRId64 "] = %" PRId64
                             " comes after %" PRId64,
                             i, fx_tensor_integer(ids, i), fx_tensor_integer(ids, i - 1));
    return fx_check_indices(ids, "segment_ids", sorted ? 0 : INT64_MIN, segments);
}

static void divide_row(void *row, fx_dtype dtype, int64_t width, int64_t count, fx_scaling scaling) {
    double divisor = scaling == FX_BY_COUNT ? (double)count : sqrt((double)count);
    for (int64_t i = 0; dtype == FX_FLOAT32 && i < width; i++)
        ((float *)row)[i] /= (float)divisor;
    for (int64_t i = 0; dtype == FX_FLOAT64 && i < width; i++)
        ((double *)row)[i] /= divisor;
    for (int64_t i = 0; dtype == FX_UINT64 && i < width; i++)
        ((uint64_t *)row)[i] /= (uint64_t)count;
    for (int64_t i = 0; fx_is_index(dtype) && i < width; i++)
        fx_set_integer(row, dtype, i, fx_integer_at(row, dtype, i) / count);
}

/* Scales each segment by its number of rows, and fills those that have none. */
static fx_status finish_segments(fx_call *call, int64_t segments, int64_t width) {
    const segment_attributes *attributes = call->attributes;
    const fx_tensor *ids = call->inputs[1], *out = call->outputs[0];
    fx_buffer *buffer = fx_buffer_new(&call->runtime->pool, (size_t)segments * sizeof(int64_t));
    if (!buffer)
        return fx_out_of_memory();
    int64_t *counts = memset(buffer->data, 0, (size_t)segments * sizeof(int64_t));
    for (int64_t i = 0; i < ids->count; i++)
        if (fx_tensor_integer(ids, i) >= 0)
            counts[fx_tensor_integer(ids, i)]++;
    for (int64_t segment = 0; segment < segments; segment++) {
        char *row = (char *)out->data + (size_t)(segment * width) * fx_element_size(out);
        if (!counts[segment])
            fx_fill(row, attributes->empty, fx_element_size(out), width);
        else if (attributes->scaling)
            divide_row(row, out->dtype, width, counts[segment], attributes->scaling);
    }
    fx_buffer_release(buffer, &call->runtime->pool);
    return FX_OK;
}

static fx_status segment_run(fx_call *call) {
    const segment_attributes *attributes = call->attributes;
    const fx_tensor *data = call->inputs[0], *ids = call->inputs[1], *out = call->outputs[0];
    int64_t segments = out->shape.dims[0];
    fx_segment_job job = {.out = out->data,
                          .data = data->data,
                          .ids = ids->data,
                          .id_dtype = ids->dtype,
                          .width = fx_shape_product(&out->shape, 1, out->shape.rank)};
    FX_TRY(check_ids(ids, segments, attributes->sorted));
    if (attributes->indices_input) {
        const fx_tensor *indices = call->inputs[attributes->indices_input];
        FX_TRY(fx_check_indices(indices, "indices", 0, data->shape.dims[0]));
        job.indices = indices->data;
        job.index_dtype = indices->dtype;
    }
    size_t size = fx_element_size(out);
    fx_segment_run(attributes->reducer, job, size, attributes->initial, ids->count, segments, attributes->sorted,
                   call->runtime->threads);
    bool finished = !out->count || (!attributes->scaling && !memcmp(attributes->initial, attributes->empty, size));
    return finished ? FX_OK : finish_segments(call, segments, job.width);
}

static const fx_op segment = {"segment_reduce", 0, sizeof(segment_attributes), 0, segment_shape, segment_run};

fx_value *op_segment_reduce(fx_builder *b, fx_segments segments) {
    fx_dtype dtype = segments.data->dtype, compute = fx_compute_dtype(dtype);
    segment_attributes attributes = {fx_chosen_kernels()->reducer(segments.reduction, compute),
                                     .scaling = segments.scaling, .sorted = segments.sorted};
    if (!attributes.reducer || (segments.scaling == FX_BY_ROOT_OF_COUNT && !fx_is_float(dtype)))
        fx_refuse_dtype(b, dtype);
    fx_reduction_identity(segments.reduction, compute, attributes.initial);
    if (!segments.sorted && segments.reduction >= FX_MIN) {
        double extreme;
        fx_dtype_extreme(dtype, segments.reduction == FX_MIN, &extreme);
        fx_convert(attributes.initial, compute, &extreme, dtype, 1);
    }
    if (!segments.sorted || segments.reduction == FX_PRODUCT)
        memcpy(attributes.empty, attributes.initial, sizeof attributes.empty);

    fx_value *ids = op_index(b, segments.ids);
    fx_value *inputs[4] = {op_widen(b, segments.data), segments.sorted ? op_ensure_rank(b, ids, 1) : ids};
    int count = 2;
    if (segments.count)
        inputs[attributes.count_input = count++] = op_ensure_rank(b, op_index(b, segments.count), 0);
    if (segments.indices)
        inputs[attributes.indices_input = count++] = op_index(b, segments.indices);
    return op_cast(b, fx_emit(b, &segment, &attributes, compute, count, inputs), dtype);
}
