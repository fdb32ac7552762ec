#include <inttypes.h>

#include "graph/infer.h"
#include "ops/gradient/backward.h"
#include "ops/index/primitives.h"
#include "ops/index/ranges.h"
#include "ops/shape/sequence.h"

fx_value *op_index(fx_builder *b, fx_value *x) {
    return x->dtype == FX_INT32 ? x : op_int64(b, x);
}

fx_value *op_int64(fx_builder *b, fx_value *x) {
    if (!fx_is_integer(x->dtype))
        fx_expect_index(b, x);
    return op_cast(b, x, FX_INT64);
}

static fx_status gather_shape(fx_call *call) {
    const fx_gather_attributes *attributes = call->attributes;
    const fx_shape *data = fx_input_shape(call, 0), *indices = fx_input_shape(call, 1);
    int64_t batch = attributes->batch_axes < 0 ? attributes->batch_axes + indices->rank : attributes->batch_axes;
    int axis;
    FX_TRY(fx_resolve_axis(attributes->axis, data->rank, &axis));
    fx_shape shape = *data;
    if (batch < 0 || batch > axis || !fx_merge_axes(call, &shape, 0, indices, 0, (int)batch))
        return fx_reject("cannot gather along axis %d of %s by indices of %s with %" PRId64 " batch axes", axis,
                         FX_SHAPE(data), FX_SHAPE(indices), attributes->batch_axes);
    if (call->node)
        fx_assume_mask_fits(call->builder, call->node->inputs[1], data->dims[axis]);
    shape.rank = axis;
    fx_shape_extend(&shape, indices, (int)batch, indices->rank);
    fx_shape_extend(&shape, data, axis + 1, data->rank);
    *(fx_gather_attributes *)call->plan = (fx_gather_attributes){axis, batch};
    if (call->node)
        fx_require_indices(call, 1, (fx_index_range){0, data->dims[axis], &shape});
    return fx_set_output(call, 0, &shape);
}

/* Of a vector too long to have its elements moved, or by indices that are formulas. */
static fx_dim gather_element(fx_call *call, int output, int64_t index) {
    fx_value *x = call->node->inputs[0];
    if (x->shape.rank != 1 || (fx_can_have_elements(x) && call->node->inputs[1]->constant))
        return FX_DIM_NONE;
    return fx_sequence_at(call->builder, x, fx_input_element(call, 1, index));
}

static fx_dim gather_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_value *const *inputs = output->node->inputs;
    return fx_sequence_counts_up(b, inputs[0]) ? fx_measure(b, inputs[1], measure) : FX_DIM_NONE;
}

fx_value *fx_ungather(fx_builder *b, fx_backward *back, fx_value *given, fx_value *indices, int64_t along,
                      int batch_axes) {
    const int rank = along ? fx_rank(b, back->node->inputs[0]) : 1, axis = fx_axis(b, along, rank);
    fx_value *rows = fx_recall_size(back, 0, axis);
    if (!axis && back->sum && given->dtype == fx_compute_dtype(given->dtype))
        return op_scatter(b, FX_UPDATE_ADD, fx_take_sum(back, 0), indices, given);
    if (!axis)
        return op_segment_reduce(b, (fx_segments){FX_SUM, .data = given, .ids = indices, .count = rows});
    /* With the picks moved next to the batch axes, each batch has segments of its own. */
    const fx_axes swap = {4, {0, 2, 1, 3}};
    fx_axes picking = {0};
    for (int at = batch_axes; at < fx_rank(b, indices); at++)
        picking.at[picking.count++] = at;
    fx_value *batches = fx_recall_count(back, 0, batch_axes), *outer = fx_recall_count(back, batch_axes, axis),
             *inner = fx_recall_count(back, axis + 1, rank), *picks = op_count(b, indices, picking, FX_INT64);
    fx_value *ids = op_add(b, op_reshape(b, op_int64(b, indices), FX_VALUES(batches, picks)),
                           op_expand_dims(b, op_mul(b, op_positions(b, batches), rows), 1));
    given = op_transpose(b, op_reshape(b, given, FX_VALUES(batches, outer, picks, inner)), swap);
    given = op_segment_reduce(b, (fx_segments){FX_SUM, .data = given, .ids = ids, .count = op_mul(b, batches, rows)});
    given = op_transpose(b, op_reshape(b, given, FX_VALUES(batches, rows, outer, inner)), swap);
    return op_reshape(b, given, FX_VALUES(fx_recall_shape(back, 0)));
}

static fx_value *gather_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_gather_attributes *attributes = back->node->attributes;
    fx_value *indices = fx_recall_input(back, 1);
    if (attributes->axis && back->node->outputs[0]->shape.rank < 0)
        return fx_moved_gradient(b, back, input);
    int64_t batch_axes = attributes->batch_axes + (attributes->batch_axes < 0 ? fx_rank(b, indices) : 0);
    return fx_ungather(b, back, back->given[0], indices, attributes->axis, (int)batch_axes);
}

static uint32_t gather_row_inputs(const fx_node *node) {
    const fx_gather_attributes *attributes = node->attributes;
    return !attributes->axis && !attributes->batch_axes && node->inputs[1]->shape.rank &&
                   fx_shape_count(&node->outputs[0]->shape)
               ? FX_INPUT(1)
               : 0;
}

const fx_op fx_op_gather = {.name = "gather",
                            .attribute_size = sizeof(fx_gather_attributes),
                            .plan_size = sizeof(fx_gather_attributes),
                            .shape = gather_shape,
                            .moves = FX_INPUT(0),
                            .element = gather_element,
                            .measure = gather_measure,
                            .row_inputs = gather_row_inputs,
                            .gradient = gather_gradient};

fx_value *op_gather(fx_builder *b, fx_value *x, fx_value *indices, int64_t axis, int64_t batch_axes) {
    fx_expect_dense(b, x);
    return fx_emit(b, &fx_op_gather, &(fx_gather_attributes){axis, batch_axes}, x->dtype,
                   FX_VALUES(x, op_index(b, indices)));
}

fx_status fx_picked_shape(fx_call *call, fx_shape *shape) {
    const fx_shape *data = fx_input_shape(call, 0), *indices = fx_input_shape(call, 1);
    FX_TRY(fx_require_min_rank(call, 0, 1, "the data"));
    FX_TRY(fx_require_min_rank(call, 1, 1, "the indices"));
    fx_dim depth = indices->dims[indices->rank - 1];
    if (!fx_require_at_least(call, data->rank, depth))
        return fx_reject("indices of %s have too many coordinates for %s", FX_SHAPE(indices), FX_SHAPE(data));
    shape->rank = fx_dim_is_number(depth) ? 0 : FX_UNKNOWN_RANK;
    if (fx_dim_is_number(depth)) {
        fx_shape_extend(shape, indices, 0, indices->rank - 1);
        fx_shape_extend(shape, data, (int)depth, data->rank);
    }
    return FX_OK;
}

static fx_status gather_nd_shape(fx_call *call) {
    fx_shape shape;
    FX_TRY(fx_picked_shape(call, &shape));
    if (call->node && !*(const bool *)call->attributes)
        fx_require_positions(call, &shape);
    return fx_set_output(call, 0, &shape);
}

static fx_value *gather_nd_gradient(fx_builder *b, fx_backward *back, int input) {
    return op_scatter_nd(b, FX_UPDATE_ADD, fx_take_sum(back, 0), fx_recall_input(back, 1), back->given[0],
                         *(const bool *)back->node->attributes);
}

const fx_op fx_op_gather_nd = {.name = "gather_nd",
                               .attribute_size = sizeof(bool),
                               .shape = gather_nd_shape,
                               .moves = FX_INPUT(0),
                               .gradient = gather_nd_gradient};

static fx_value *gather_positions(fx_builder *b, fx_value *x, fx_value *indices, bool lenient) {
    fx_expect_dense(b, x);
    return fx_emit(b, &fx_op_gather_nd, &lenient, x->dtype, FX_VALUES(x, op_index(b, indices)));
}

fx_value *op_gather_nd(fx_builder *b, fx_value *x, fx_value *indices) {
    return gather_positions(b, x, indices, false);
}

fx_value *op_gather_nd_or_zero(fx_builder *b, fx_value *x, fx_value *indices) {
    return gather_positions(b, x, indices, true);
}
