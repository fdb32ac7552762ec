/* A range for each row. */
#include <inttypes.h>
#include <math.h>

#include "graph/infer.h"
#include "ops/index.h"
#include "ops/ragged.h"
#include "ops/shape.h"

/* Each input is a scalar, or has an element for each row. */
static fx_status count_rows(fx_call *call, fx_dim *rows) {
    bool found = false;
    *rows = 1;
    for (int input = 0; input < call->input_count; input++) {
        const fx_shape *shape = fx_input_shape(call, input);
        if (shape->rank > 1)
            return fx_reject("the bounds of ranges must be scalars or vectors, not of %s", FX_SHAPE(shape));
        if (shape->rank == 0)
            continue;
        if (!found)
            *rows = shape->dims[0];
        if (!fx_merge_size(call, rows, shape->dims[0]))
            return fx_reject("it has bounds for %s ranges, and others for %s", FX_DIM(*rows), FX_DIM(shape->dims[0]));
        found = true;
    }
    return FX_OK;
}

static int64_t integer_of_row(const fx_tensor *x, int64_t row) {
    return fx_tensor_integer(x, x->shape.rank ? row : 0);
}

static double real_of_row(const fx_tensor *x, int64_t row) {
    int64_t index = x->shape.rank ? row : 0;
    return x->dtype == FX_FLOAT32 ? ((const float *)x->data)[index] : ((const double *)x->data)[index];
}

/* Each gives -1 for a range with no end, or one too long for an axis. */
static int64_t integer_length(int64_t start, int64_t limit, int64_t delta) {
    if (delta == 0 || (delta > 0 ? limit <= start : limit >= start))
        return delta ? 0 : -1;
    uint64_t span = delta > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
    uint64_t length = delta == 1 ? span : (span - 1) / (delta > 0 ? (uint64_t)delta : -(uint64_t)delta) + 1;
    return length <= FX_MAX_AXIS ? (int64_t)length : -1;
}

static int64_t real_length(double start, double limit, double delta, bool single) {
    if (delta == 0 || (delta > 0 ? limit < start : limit > start))
        return delta == 0 ? -1 : 0;
    double length = ceil(fabs(single ? (float)(limit - start) / (float)delta : (limit - start) / delta));
    return length <= (double)FX_MAX_AXIS ? (int64_t)length : -1;
}

static fx_status lengths_shape(fx_call *call) {
    fx_shape shape = {1};
    FX_TRY(count_rows(call, shape.dims));
    return fx_set_output(call, 0, &shape);
}

static fx_status lengths_run(fx_call *call) {
    const fx_tensor *starts = call->inputs[0], *limits = call->inputs[1], *deltas = call->inputs[2];
    int64_t *lengths = call->outputs[0]->data;
    for (int64_t row = 0; row < call->outputs[0]->count; row++) {
        lengths[row] =
            fx_is_index(starts->dtype)
                ? integer_length(integer_of_row(starts, row), integer_of_row(limits, row), integer_of_row(deltas, row))
                : real_length(real_of_row(starts, row), real_of_row(limits, row), real_of_row(deltas, row),
                              starts->dtype == FX_FLOAT32);
        if (lengths[row] < 0)
            return fx_reject("range %" PRId64 " has a delta of 0, or is too long", row);
    }
    return FX_OK;
}

/* The value of an integer scalar, or FX_DIM_NONE. */
static fx_dim shared_by_rows(fx_builder *b, fx_value *x) {
    return x->shape.rank == 0 && fx_is_index(x->dtype) ? fx_element(b, x, 0) : FX_DIM_NONE;
}

static fx_dim lengths_element(fx_call *call, int output, int64_t row) {
    fx_dim bounds[3];
    for (int input = 0; input < 3; input++)
        bounds[input] = fx_input_element(call, input, fx_input_shape(call, input)->rank ? row : 0);
    if (!fx_dim_is_number(bounds[2]) || bounds[2] < 1)
        return FX_DIM_NONE;
    return fx_usual_max(call, fx_dim_ceil_div(fx_dim_sub(bounds[1], bounds[0]), bounds[2]), 0);
}

static fx_dim lengths_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_value **bounds = output->node->inputs;
    if (shared_by_rows(b, bounds[0]) != 0 || shared_by_rows(b, bounds[2]) != 1 ||
        (measure <= FX_ASPECT_MAX && !fx_assume_not_empty(b, output)) ||
        !fx_assume(b, fx_dim_at_least(fx_measure(b, bounds[1], FX_ASPECT_MIN), 0)))
        return FX_DIM_NONE;
    return fx_measure(b, bounds[1], measure);
}

const fx_op fx_op_range_lengths = {
    "range_lengths", 0, 0, 0, lengths_shape, lengths_run, .element = lengths_element, .measure = lengths_measure};

fx_value *op_range_lengths(fx_builder *b, fx_value *starts, fx_value *limits, fx_value *deltas) {
    if (!fx_is_index(starts->dtype) && starts->dtype != FX_FLOAT32 && starts->dtype != FX_FLOAT64)
        fx_refuse_dtype(b, starts->dtype);
    fx_expect_dtype(b, limits, starts->dtype);
    fx_expect_dtype(b, deltas, starts->dtype);
    return op_ensure_rank(b, fx_emit(b, &fx_op_range_lengths, NULL, FX_INT64, FX_VALUES(starts, limits, deltas)), 1);
}

static fx_status ranges_shape(fx_call *call) {
    fx_dim rows, total = call->node ? fx_infer_measure(call, 2, FX_ASPECT_SUM) : 0;
    FX_TRY(count_rows(call, &rows));
    const int64_t *lengths = call->node ? NULL : fx_read_input(call, 2)->data;
    for (int64_t row = 0; lengths && row < rows; total += lengths[row++])
        if (lengths[row] < 0 || lengths[row] > FX_MAX_AXIS - total)
            return fx_reject("range %" PRId64 " cannot have %" PRId64 " values", row, lengths[row]);
    return fx_set_output(call, 0, &(fx_shape){1, {total}});
}

/* Floats add the delta over and over, as TensorFlow's do, so that they round alike. Integers wrap past the last. */
#define WRITE_RANGES(type, of_row)                                                                                     \
    for (int64_t row = 0, at = 0; row < call->inputs[2]->count; row++) {                                               \
        type value = (type)of_row(call->inputs[0], row), delta = (type)of_row(call->inputs[1], row);                   \
        for (int64_t end = at + lengths[row]; at < end; value += delta)                                                \
            ((type *)out)[at++] = value;                                                                               \
    }

static fx_status ranges_run(fx_call *call) {
    const int64_t *lengths = call->inputs[2]->data;
    void *out = call->outputs[0]->data;
    switch (call->outputs[0]->dtype) {
    case FX_INT32: WRITE_RANGES(uint32_t, integer_of_row) break;
    case FX_INT64: WRITE_RANGES(uint64_t, integer_of_row) break;
    case FX_FLOAT32: WRITE_RANGES(float, real_of_row) break;
    default: WRITE_RANGES(double, real_of_row)
    }
    return FX_OK;
}

static fx_dim ranges_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_value **inputs = output->node->inputs;
    fx_dim start = shared_by_rows(b, inputs[0]);
    if (measure > FX_ASPECT_MAX || start == FX_DIM_NONE || shared_by_rows(b, inputs[1]) != 1 ||
        !fx_assume_not_empty(b, output))
        return FX_DIM_NONE;
    return measure == FX_ASPECT_MIN ? start : fx_dim_add(start, fx_dim_sub(fx_measure(b, inputs[2], measure), 1));
}

const fx_op fx_op_ranges = {"ranges", 0, 0, 0, ranges_shape, ranges_run, .measure = ranges_measure};

fx_value *op_ranges(fx_builder *b, fx_value *starts, fx_value *deltas, fx_value *lengths) {
    return op_ensure_rank(b, fx_emit(b, &fx_op_ranges, NULL, starts->dtype, FX_VALUES(starts, deltas, lengths)), 1);
}

fx_value *op_row_ids(fx_builder *b, fx_value *lengths) {
    fx_value *zero = fx_integer(b, 0);
    return op_ranges(b, op_range(b, zero, op_size(b, lengths, 0), fx_integer(b, 1)), zero, lengths);
}

fx_value *op_column_ids(fx_builder *b, fx_value *lengths) {
    return op_ranges(b, fx_integer(b, 0), fx_integer(b, 1), lengths);
}
