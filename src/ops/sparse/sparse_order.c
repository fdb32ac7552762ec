/* Ordering the entries of sparse tensors, and finding equal ones. */
#include "ops/index.h"
#include "ops/shape.h"
#include "ops/sparse/primitives.h"

static fx_status order_shape(fx_call *call) {
    fx_shape shape = {1, {fx_input_shape(call, 0)->dims[0]}};
    if (call->input_count > 1 && !fx_merge_axes(call, &shape, 0, fx_input_shape(call, 1), 0, 1))
        return fx_reject("indices of %s do not suit values of %s", FX_SHAPE(fx_input_shape(call, 0)),
                         FX_SHAPE(fx_input_shape(call, 1)));
    return fx_set_output(call, 0, &shape);
}

const fx_op fx_op_sparse_order = {.name = "sparse_order", .shape = order_shape};

static fx_status groups_shape(fx_call *call) {
    const fx_dim entries = fx_input_shape(call, 0)->dims[0];
    FX_TRY(order_shape(call));
    return fx_set_output(call, 1,
                         &(fx_shape){1, {fx_data_size(call, 1, 0, "distinct", fx_dim_min(entries, 1), entries)}});
}

const fx_op fx_op_sparse_groups = {.name = "sparse_groups", .flags = FX_DATA_SIZED, .shape = groups_shape};

static fx_value **emit_on_keys(fx_builder *b, const fx_op *op, int outputs, fx_value *indices, fx_value *strings) {
    fx_value *inputs[2] = {op_ensure_rank(b, op_int64(b, indices), 2)};
    if (strings) {
        fx_expect_dtype(b, strings, FX_STRING);
        inputs[1] = op_ensure_rank(b, strings, 1);
    }
    return fx_emit_many(b, op, NULL, outputs, (fx_dtype[]){FX_INT64, FX_INT64}, strings ? 2 : 1, inputs);
}

fx_value *op_sparse_order(fx_builder *b, fx_value *indices, fx_value *strings) {
    return emit_on_keys(b, &fx_op_sparse_order, 1, indices, strings)[0];
}

fx_groups op_sparse_groups(fx_builder *b, fx_value *indices, fx_value *strings) {
    fx_value **outputs = emit_on_keys(b, &fx_op_sparse_groups, 2, indices, strings);
    return (fx_groups){.ids = outputs[0], .firsts = outputs[1]};
}

fx_value *op_reduce_groups(fx_builder *b, fx_reduction reduction, fx_value *values, fx_groups groups) {
    return op_segment_reduce(
        b, (fx_segments){reduction, .data = values, .ids = groups.ids, .count = op_size(b, groups.firsts, 0)});
}

fx_sparse op_sparse_pick(fx_builder *b, fx_sparse x, fx_value *positions) {
    return (fx_sparse){op_gather(b, x.indices, positions, 0, 0), op_gather(b, x.values, positions, 0, 0), x.shape};
}

fx_sparse op_sparse_retain(fx_builder *b, fx_sparse x, fx_value *mask) {
    return op_sparse_pick(b, x, op_flatten(b, op_nonzero(b, mask)));
}
