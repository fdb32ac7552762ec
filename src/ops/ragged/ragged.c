/* The cuts of ragged tensors, and padding. */
#include "graph/infer.h"
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/ragged/primitives.h"

static fx_dim checked_lengths_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    if (measure == FX_ASPECT_SUM)
        return fx_element(b, output->node->inputs[2], 0);
    return fx_measure_of_input(b, output, measure);
}

/* Its inputs are the lengths, the splits that they came from, and the count. */
const fx_op fx_op_checked_lengths = {.name = "checked_lengths",
                                     .shape = fx_shape_as_input,
                                     .element = fx_element_of_input,
                                     .measure = checked_lengths_measure};

static fx_status splits_shape(fx_call *call) {
    return fx_set_output(call, 0, &(fx_shape){1, {fx_dim_add(fx_input_shape(call, 0)->dims[0], 1)}});
}

static fx_dim splits_element(fx_call *call, int output, int64_t index) {
    fx_dim total = 0;
    for (int64_t row = 0; row < index; row++)
        total = fx_dim_add(total, fx_input_element(call, 0, row));
    return total;
}

static fx_dim splits_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    if (measure == FX_ASPECT_MAX)
        return fx_measure_of_input(b, output, FX_ASPECT_SUM);
    return measure == FX_ASPECT_MIN ? 0 : FX_DIM_NONE;
}

const fx_op fx_op_splits_of_lengths = {.name = "splits_of_lengths",
                                       .flags = FX_NEVER_WRAPS,
                                       .shape = splits_shape,
                                       .element = splits_element,
                                       .measure = splits_measure};

fx_value *op_splits_of_lengths(fx_builder *b, fx_value *lengths, fx_dtype dtype) {
    if (!fx_is_index(dtype))
        fx_refuse_dtype(b, dtype);
    return fx_emit(b, &fx_op_splits_of_lengths, NULL, dtype, FX_VALUES(lengths));
}

fx_value *op_lengths_of_splits(fx_builder *b, fx_value *splits, fx_value *count) {
    splits = op_ensure_rank(b, op_index(b, splits), 1);
    fx_value *lengths = splits->node->op == &fx_op_splits_of_lengths
                            ? splits->node->inputs[0]
                            : op_int64(b, op_sub(b, op_slice_axis(b, splits, 0, fx_integer(b, 1), NULL),
                                                 op_slice_axis(b, splits, 0, NULL, fx_integer(b, -1))));
    return fx_emit(b, &fx_op_checked_lengths, NULL, FX_INT64, FX_VALUES(lengths, splits, count));
}

static fx_status lengths_of_ids_shape(fx_call *call) {
    fx_dim rows = fx_input_element(call, 1, 0);
    if (!fx_require_at_least(call, rows, 0))
        return fx_reject("there cannot be %s rows", FX_DIM(rows));
    return fx_set_output(call, 0, &(fx_shape){1, {rows}});
}

static fx_dim lengths_of_ids_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    return measure == FX_ASPECT_SUM ? fx_dim_resolve(output->node->inputs[0]->shape.dims[0]) : FX_DIM_NONE;
}

const fx_op fx_op_lengths_of_ids = {
    .name = "lengths_of_ids", .shape = lengths_of_ids_shape, .measure = lengths_of_ids_measure};

fx_value *op_lengths_of_ids(fx_builder *b, fx_value *ids, fx_value *rows) {
    return fx_emit(b, &fx_op_lengths_of_ids, NULL, FX_INT64,
                   FX_VALUES(op_ensure_rank(b, op_index(b, ids), 1), op_ensure_rank(b, op_index(b, rows), 0)));
}

static fx_dim longest_element(fx_call *call, int output, int64_t index) {
    fx_dim greatest = fx_infer_measure(call, 0, FX_ASPECT_MAX);
    return fx_assume_at_least(call, greatest, 0) ? greatest : fx_dim_max(greatest, 0);
}

const fx_op fx_op_longest = {
    .name = "longest", .flags = FX_NEVER_WRAPS, .shape = fx_scalar_shape, .element = longest_element};

fx_value *op_longest(fx_builder *b, fx_value *lengths) {
    return fx_emit(b, &fx_op_longest, NULL, FX_INT64, FX_VALUES(lengths));
}

fx_value *op_ragged_lengths(fx_builder *b, const fx_ragged *x, int level) {
    fx_value *count = level + 1 < x->depth ? op_sub(b, op_size(b, x->splits[level + 1], 0), fx_integer(b, 1))
                                           : op_size(b, x->values, 0);
    return op_lengths_of_splits(b, x->splits[level], count);
}

static fx_status to_dense_shape(fx_call *call) {
    const fx_shape *values = fx_input_shape(call, FX_DENSE_VALUES), *fill = fx_input_shape(call, FX_DENSE_FILL);
    fx_shape shape = {call->input_count - FX_DENSE_SPLITS + 1}, value = {0};
    FX_TRY(fx_require_min_rank(call, FX_DENSE_VALUES, 1, "the values"));
    FX_TRY(fx_input_vector(call, FX_DENSE_SIZES, shape.rank, "the sizes", shape.dims));
    fx_shape_extend(&value, values, 1, values->rank);
    if (fill->rank != value.rank || !fx_merge_axes(call, &value, 0, fill, 0, fill->rank))
        return fx_reject("a default of %s does not suit values of %s", FX_SHAPE(fill), FX_SHAPE(values));
    fx_shape_extend(&shape, &value, 0, value.rank);
    return fx_set_output(call, 0, &shape);
}

const fx_op fx_op_ragged_to_dense = {.name = "ragged_to_dense", .shape = to_dense_shape, .gradient = fx_moved_gradient};

fx_value *op_ragged_to_dense(fx_builder *b, const fx_ragged *x, fx_value *sizes, fx_value *fill) {
    fx_expect_dense(b, x->values);
    fx_expect_dtype(b, fill, x->values->dtype);
    fx_value *value_shape = op_slice_axis(b, op_shape(b, x->values, FX_INT64), 0, fx_integer(b, 1), NULL);
    fx_value *inputs[FX_DENSE_SPLITS + FX_MAX_RANK] = {x->values, op_broadcast(b, fill, value_shape),
                                                       op_index(b, sizes)};
    for (int level = 0; level < x->depth; level++)
        inputs[FX_DENSE_SPLITS + level] = op_ensure_rank(b, op_index(b, x->splits[level]), 1);
    return fx_emit(b, &fx_op_ragged_to_dense, NULL, x->values->dtype, FX_DENSE_SPLITS + x->depth, inputs);
}
