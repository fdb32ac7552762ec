#include <inttypes.h>

#include "kernel/copy.h"
#include "ops/index.h"
#include "ops/map.h"

fx_value *op_index(fx_builder *b, fx_value *x) {
    return x->dtype == FX_INT32 ? x : op_int64(b, x);
}

fx_value *op_int64(fx_builder *b, fx_value *x) {
    if (!fx_is_integer(x->dtype))
        fx_expect_index(b, x);
    return op_cast(b, x, FX_INT64);
}

fx_status fx_check_indices(const fx_tensor *indices, const char *name, int64_t low, int64_t end) {
    int64_t bad = fx_find_out_of_range(indices->data, indices->dtype, indices->count, low, end);
    if (bad < 0)
        return FX_OK;
    return fx_reject("%s%s = %" PRId64 " is not in [0, %" PRId64 ")", name,
                     indices->shape.rank ? FX_POSITION(&indices->shape, bad) : "", fx_tensor_integer(indices, bad),
                     end);
}

typedef struct {
    int64_t axis, batch_axes;
} gather_attributes;

static fx_status gather_shape(fx_call *call) {
    const gather_attributes *attributes = call->attributes;
    const fx_shape *data = fx_input_shape(call, 0), *indices = fx_input_shape(call, 1);
    int64_t batch = attributes->batch_axes < 0 ? attributes->batch_axes + indices->rank : attributes->batch_axes;
    int axis;
    FX_TRY(fx_resolve_axis(attributes->axis, data->rank, &axis));
    fx_shape shape = *data;
    if (batch < 0 || batch > axis || !fx_merge_axes(call, &shape, 0, indices, 0, (int)batch))
        return fx_reject("cannot gather along axis %d of %s by indices of %s with %" PRId64 " batch axes", axis,
                         FX_SHAPE(data), FX_SHAPE(indices), attributes->batch_axes);
    shape.rank = axis;
    fx_shape_extend(&shape, indices, (int)batch, indices->rank);
    fx_shape_extend(&shape, data, axis + 1, data->rank);
    if (!call->node)
        *(fx_gather *)call->plan = (fx_gather){.index_dtype = call->inputs[1]->dtype,
                                               .batches = fx_shape_product(data, 0, (int)batch),
                                               .outer = fx_shape_product(data, (int)batch, axis),
                                               .rows = data->dims[axis],
                                               .picks = fx_shape_product(indices, (int)batch, indices->rank),
                                               .row_bytes = (size_t)fx_shape_product(data, axis + 1, data->rank) *
                                                            fx_element_size(call->inputs[0])};
    return fx_set_output(call, 0, &shape);
}

static fx_status gather_run(fx_call *call) {
    fx_gather *gather = call->plan;
    if (!call->outputs[0]->count)
        return FX_OK;
    FX_TRY(fx_check_indices(call->inputs[1], "indices", 0, gather->rows));
    gather->out = call->outputs[0]->data;
    gather->data = call->inputs[0]->data;
    gather->indices = call->inputs[1]->data;
    fx_gather_run(gather, call->runtime->threads);
    return FX_OK;
}

static const fx_op gather = {"gather",   0,         sizeof(gather_attributes), sizeof(fx_gather), gather_shape,
                             gather_run, .moves = 1};

fx_value *op_gather(fx_builder *b, fx_value *x, fx_value *indices, int64_t axis, int64_t batch_axes) {
    fx_expect_dense(b, x);
    return fx_emit(b, &gather, &(gather_attributes){axis, batch_axes}, x->dtype, FX_VALUES(x, op_index(b, indices)));
}

static fx_status gather_nd_shape(fx_call *call) {
    const fx_shape *data = fx_input_shape(call, 0), *indices = fx_input_shape(call, 1);
    FX_TRY(fx_require_min_rank(call, 0, 1, "the data"));
    FX_TRY(fx_require_min_rank(call, 1, 1, "the indices"));
    fx_dim depth = indices->dims[indices->rank - 1];
    if (!fx_require_at_least(call, data->rank, depth))
        return fx_reject("indices of %s have too many coordinates for %s", FX_SHAPE(indices), FX_SHAPE(data));
    if (!fx_dim_is_number(depth))
        return fx_set_output(call, 0, &(fx_shape){FX_UNKNOWN_RANK});
    fx_shape shape = {0};
    fx_shape_extend(&shape, indices, 0, indices->rank - 1);
    fx_shape_extend(&shape, data, (int)depth, data->rank);
    return fx_set_output(call, 0, &shape);
}

static fx_status gather_nd_run(fx_call *call) {
    const fx_tensor *data = call->inputs[0], *indices = call->inputs[1];
    int depth = (int)indices->shape.dims[indices->shape.rank - 1];
    int64_t picks = fx_shape_product(&indices->shape, 0, indices->shape.rank - 1);
    size_t bytes = (size_t)fx_shape_product(&data->shape, depth, data->shape.rank) * fx_element_size(data);
    for (int64_t pick = 0; bytes && pick < picks; pick++) {
        int64_t row = 0;
        for (int axis = 0; axis < depth; axis++) {
            int64_t index = fx_tensor_integer(indices, pick * depth + axis);
            if (index < 0 || index >= data->shape.dims[axis])
                return fx_reject("indices%s = %" PRId64 " is out of range for axis %d of %s",
                                 FX_POSITION(&indices->shape, pick * depth + axis), index, axis,
                                 FX_SHAPE(&data->shape));
            row = row * data->shape.dims[axis] + index;
        }
        fx_copy_bytes((char *)call->outputs[0]->data + (size_t)pick * bytes,
                      (const char *)data->data + (size_t)row * bytes, bytes);
    }
    return FX_OK;
}

static const fx_op gather_nd = {"gather_nd", 0, 0, 0, gather_nd_shape, gather_nd_run, .moves = 1};

fx_value *op_gather_nd(fx_builder *b, fx_value *x, fx_value *indices) {
    fx_expect_dense(b, x);
    return fx_emit(b, &gather_nd, NULL, x->dtype, FX_VALUES(x, op_index(b, indices)));
}
