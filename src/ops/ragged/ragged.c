/* The cuts of ragged tensors, and padding. */
#include "ops/ragged.h"

#include <inttypes.h>

#include "cpu/kernel/copy.h"
#include "graph/infer.h"
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/shape.h"

fx_status fx_check_splits(const fx_tensor *splits, int64_t count) {
    if (!splits->count)
        return fx_reject("the row splits are empty");
    int64_t first = fx_tensor_integer(splits, 0), last = first;
    for (int64_t i = 1; i < splits->count; i++) {
        int64_t split = fx_tensor_integer(splits, i);
        if (split < last)
            return fx_reject("the row splits must be sorted, but splits[%" PRId64 "] = %" PRId64
                             " comes after %" PRId64,
                             i, split, last);
        last = split;
    }
    if (first != 0 || last != count)
        return fx_reject("the row splits must go from 0 to %" PRId64 ", not from %" PRId64 " to %" PRId64, count, first,
                         last);
    return FX_OK;
}

static fx_status checked_lengths_run(fx_call *call) {
    FX_TRY(fx_check_splits(call->inputs[1], fx_tensor_integer(call->inputs[2], 0)));
    return fx_run_view(call);
}

static fx_dim checked_lengths_element(fx_call *call, int output, int64_t index) {
    return fx_input_element(call, 0, index);
}

static fx_dim checked_lengths_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    if (measure == FX_ASPECT_SUM)
        return fx_element(b, output->node->inputs[2], 0);
    return fx_measure_of_input(b, output, measure);
}

/* Its inputs are the lengths, the splits that they came from, and the count. */
const fx_op fx_op_checked_lengths = {"checked_lengths",
                                     FX_ALLOCATES,
                                     0,
                                     0,
                                     fx_shape_as_input,
                                     checked_lengths_run,
                                     .element = checked_lengths_element,
                                     .measure = checked_lengths_measure};

static fx_status splits_shape(fx_call *call) {
    return fx_set_output(call, 0, &(fx_shape){1, {fx_dim_add(fx_input_shape(call, 0)->dims[0], 1)}});
}

static fx_status splits_run(fx_call *call) {
    const fx_tensor *out = call->outputs[0];
    const int64_t *lengths = call->inputs[0]->data, most = out->dtype == FX_INT32 ? INT32_MAX : FX_MAX_AXIS;
    fx_set_integer(out->data, out->dtype, 0, 0);
    for (int64_t row = 0, total = 0; row < out->count - 1; row++) {
        if (lengths[row] < 0 || lengths[row] > most - total)
            return fx_reject("row %" PRId64 " cannot have %" PRId64 " values after %" PRId64 " others, with %s splits",
                             row, lengths[row], total, fx_dtype_name(out->dtype));
        total += lengths[row];
        fx_set_integer(out->data, out->dtype, row + 1, total);
    }
    return FX_OK;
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

const fx_op fx_op_splits_of_lengths = {
    "splits_of_lengths",       FX_NEVER_WRAPS,           0, 0, splits_shape, splits_run,
    .element = splits_element, .measure = splits_measure};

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

static fx_status lengths_of_ids_run(fx_call *call) {
    const fx_tensor *ids = call->inputs[0], *out = call->outputs[0];
    FX_TRY(fx_check_indices(ids, "row_ids", 0, out->count));
    int64_t *lengths = memset(out->data, 0, fx_tensor_bytes(out));
    for (int64_t i = 0, last = 0; i < ids->count; i++) {
        int64_t row = fx_tensor_integer(ids, i);
        if (row < last)
            return fx_reject("the rows must be sorted, but row_ids[%" PRId64 "] = %" PRId64 " comes after %" PRId64, i,
                             row, last);
        lengths[last = row]++;
    }
    return FX_OK;
}

static fx_dim lengths_of_ids_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    return measure == FX_ASPECT_SUM ? fx_dim_resolve(output->node->inputs[0]->shape.dims[0]) : FX_DIM_NONE;
}

const fx_op fx_op_lengths_of_ids = {
    "lengths_of_ids", 0, 0, 0, lengths_of_ids_shape, lengths_of_ids_run, .measure = lengths_of_ids_measure};

fx_value *op_lengths_of_ids(fx_builder *b, fx_value *ids, fx_value *rows) {
    return fx_emit(b, &fx_op_lengths_of_ids, NULL, FX_INT64,
                   FX_VALUES(op_ensure_rank(b, op_index(b, ids), 1), op_ensure_rank(b, op_index(b, rows), 0)));
}

static fx_status longest_shape(fx_call *call) {
    return fx_set_output(call, 0, &(fx_shape){0});
}

static fx_status longest_run(fx_call *call) {
    const fx_tensor *lengths = call->inputs[0];
    int64_t least, greatest = 0;
    if (lengths->count)
        fx_index_extremes(lengths->data, FX_INT64, lengths->count, &least, &greatest);
    *(int64_t *)call->outputs[0]->data = fx_max(greatest, 0);
    return FX_OK;
}

static fx_dim longest_element(fx_call *call, int output, int64_t index) {
    fx_dim greatest = fx_infer_measure(call, 0, FX_ASPECT_MAX);
    return fx_assume_at_least(call, greatest, 0) ? greatest : fx_dim_max(greatest, 0);
}

const fx_op fx_op_longest = {"longest", FX_NEVER_WRAPS, 0, 0, longest_shape, longest_run, .element = longest_element};

fx_value *op_longest(fx_builder *b, fx_value *lengths) {
    return fx_emit(b, &fx_op_longest, NULL, FX_INT64, FX_VALUES(lengths));
}

fx_value *op_ragged_lengths(fx_builder *b, const fx_ragged *x, int level) {
    fx_value *count = level + 1 < x->depth ? op_sub(b, op_size(b, x->splits[level + 1], 0), fx_integer(b, 1))
                                           : op_size(b, x->values, 0);
    return op_lengths_of_splits(b, x->splits[level], count);
}

enum { DENSE_VALUES, DENSE_FILL, DENSE_SIZES, DENSE_SPLITS };

static fx_status to_dense_shape(fx_call *call) {
    const fx_shape *values = fx_input_shape(call, DENSE_VALUES), *fill = fx_input_shape(call, DENSE_FILL);
    fx_shape shape = {call->input_count - DENSE_SPLITS + 1}, value = {0};
    FX_TRY(fx_require_min_rank(call, DENSE_VALUES, 1, "the values"));
    FX_TRY(fx_input_vector(call, DENSE_SIZES, shape.rank, "the sizes", shape.dims));
    fx_shape_extend(&value, values, 1, values->rank);
    if (fill->rank != value.rank || !fx_merge_axes(call, &value, 0, fill, 0, fill->rank))
        return fx_reject("a default of %s does not suit values of %s", FX_SHAPE(fill), FX_SHAPE(values));
    fx_shape_extend(&shape, &value, 0, value.rank);
    return fx_set_output(call, 0, &shape);
}

/* Writes the items from `begin` up to `end` of one level as one axis of the output, and pads what is left of it. */
static void pad_axis(const fx_call *call, int axis, char *out, int64_t begin, int64_t end) {
    const fx_shape *shape = &call->outputs[0]->shape;
    const int depth = call->input_count - DENSE_SPLITS;
    const size_t value_bytes = fx_tensor_bytes(call->inputs[DENSE_FILL]);
    const int64_t kept = fx_min(end - begin, shape->dims[axis]), width = fx_shape_product(shape, axis + 1, depth + 1);
    const size_t item_bytes = (size_t)width * value_bytes;
    if (axis == depth && kept)
        fx_copy_bytes(out, (const char *)call->inputs[DENSE_VALUES]->data + (size_t)begin * item_bytes,
                      (size_t)kept * item_bytes);
    for (int64_t i = 0; axis < depth && i < kept; i++) {
        const fx_tensor *splits = call->inputs[DENSE_SPLITS + axis];
        pad_axis(call, axis + 1, out + (size_t)i * item_bytes, fx_tensor_integer(splits, begin + i),
                 fx_tensor_integer(splits, begin + i + 1));
    }
    if (kept < shape->dims[axis])
        fx_fill(out + (size_t)kept * item_bytes, call->inputs[DENSE_FILL]->data, value_bytes,
                (shape->dims[axis] - kept) * width);
}

static fx_status to_dense_run(fx_call *call) {
    int64_t count = call->inputs[DENSE_VALUES]->shape.dims[0];
    for (int input = call->input_count; input-- > DENSE_SPLITS; count = call->inputs[input]->count - 1)
        FX_TRY(fx_check_splits(call->inputs[input], count));
    if (call->outputs[0]->count)
        pad_axis(call, 0, call->outputs[0]->data, 0, count);
    return FX_OK;
}

const fx_op fx_op_ragged_to_dense = {
    "ragged_to_dense", 0, 0, 0, to_dense_shape, to_dense_run, .gradient = fx_moved_gradient};

fx_value *op_ragged_to_dense(fx_builder *b, const fx_ragged *x, fx_value *sizes, fx_value *fill) {
    fx_expect_dense(b, x->values);
    fx_expect_dtype(b, fill, x->values->dtype);
    fx_value *value_shape = op_slice_axis(b, op_shape(b, x->values, FX_INT64), 0, fx_integer(b, 1), NULL);
    fx_value *inputs[DENSE_SPLITS + FX_MAX_RANK] = {x->values, op_broadcast(b, fill, value_shape), op_index(b, sizes)};
    for (int level = 0; level < x->depth; level++)
        inputs[DENSE_SPLITS + level] = op_ensure_rank(b, op_index(b, x->splits[level]), 1);
    return fx_emit(b, &fx_op_ragged_to_dense, NULL, x->values->dtype, DENSE_SPLITS + x->depth, inputs);
}
