#include <math.h>

#include "graph/guards.h"
#include "graph/infer.h"
#include "ops/index/primitives.h"
#include "ops/map.h"
#include "ops/map/primitives.h"
#include "ops/shape.h"

static fx_status wrong_direction(void) {
    return fx_reject("delta is 0, or leads away from the limit");
}

static double real_input(fx_call *call, int input) {
    const fx_tensor *tensor = fx_read_input(call, input);
    return tensor->dtype == FX_FLOAT32 ? *(const float *)tensor->data : *(const double *)tensor->data;
}

static fx_status count_reals(fx_call *call, fx_dim *count) {
    double start = real_input(call, 0), limit = real_input(call, 1), delta = real_input(call, 2);
    if (delta == 0 || (delta > 0 ? start > limit : start < limit))
        return wrong_direction();
    bool single = call->inputs[0]->dtype == FX_FLOAT32;
    double steps = ceil(fabs(single ? (float)(limit - start) / (float)delta : (limit - start) / delta));
    *count = steps <= (double)FX_MAX_AXIS ? (int64_t)steps : FX_DIM_NONE;
    return FX_OK;
}

/* Apart from formulas, since the ends may lie beyond what a dimension holds. */
static fx_status count_integers(fx_call *call, fx_dim *count) {
    __int128 span =
        (__int128)fx_tensor_integer(fx_read_input(call, 1), 0) - fx_tensor_integer(fx_read_input(call, 0), 0);
    __int128 delta = fx_tensor_integer(fx_read_input(call, 2), 0);
    if (delta == 0 || (delta > 0 ? span < 0 : span > 0))
        return wrong_direction();
    __int128 steps = delta == 1 ? span : (span + delta - (delta > 0 ? 1 : -1)) / delta;
    *count = steps <= FX_MAX_AXIS ? (int64_t)steps : FX_DIM_NONE;
    return FX_OK;
}

static fx_dim whole_input(fx_call *call, int input) {
    return fx_is_index(call->inputs[input]->dtype) ? fx_input_element(call, input, 0)
                                                   : fx_whole_element(call->builder, call->node->inputs[input], 0);
}

static fx_status count_formulas(fx_call *call, fx_dim *count) {
    fx_dim span = fx_dim_sub(whole_input(call, 1), whole_input(call, 0)), delta = whole_input(call, 2);
    if (fx_dim_is_at_least(delta, 0) == FX_NO) {
        span = fx_dim_sub(0, span);
        delta = fx_dim_sub(0, delta);
    }
    if (delta != 0 && !fx_assume_at_least(call, delta, 1))
        return FX_OK;
    if (delta == 0 || !fx_require_at_least(call, span, 0))
        return wrong_direction();
    *count = fx_dim_ceil_div(span, delta);
    return FX_OK;
}

/* A float that is a whole number, or a size that a guard keeps small enough to be one; else FX_DIM_NONE. */
static fx_dim exact_float(fx_builder *b, const fx_value *value) {
    enum { EXACT = 1 << 23 };
    double real = NAN;
    if (value->constant && fx_convert_element(b, &real, FX_FLOAT64, value->constant->data, value->dtype))
        return real == floor(real) && fabs(real) <= EXACT ? (fx_dim)real : FX_DIM_NONE;
    fx_value *size = fx_function_of(value->node) == FX_CAST ? value->node->inputs[0] : NULL;
    const fx_dim whole = size && fx_is_index(size->dtype) ? fx_element(b, size, 0) : FX_DIM_NONE;
    return fx_guard_range(b, whole, (fx_range){0, EXACT}) ? whole : FX_DIM_NONE;
}

/* Positions are often counted in floats. */
static fx_dim count_positions(const fx_call *call) {
    fx_value *const *in = call->node->inputs;
    const bool counts = exact_float(call->builder, in[0]) == 0 && exact_float(call->builder, in[2]) == 1;
    return counts && !in[1]->constant ? exact_float(call->builder, in[1]) : FX_DIM_NONE;
}

static fx_status range_shape(fx_call *call) {
    fx_shape shape = fx_shape_of_rank(1);
    bool known = call->inputs[0]->data && call->inputs[1]->data && call->inputs[2]->data;
    if (fx_is_index(call->inputs[0]->dtype))
        FX_TRY(known ? count_integers(call, shape.dims) : count_formulas(call, shape.dims));
    else if (known)
        FX_TRY(count_reals(call, shape.dims));
    else if (call->node && call->builder->reports)
        FX_TRY(count_formulas(call, shape.dims));
    else if (call->node)
        shape.dims[0] = count_positions(call);
    return fx_set_output(call, 0, &shape);
}

static fx_dim range_element(fx_call *call, int output, int64_t index) {
    return fx_dim_add(fx_input_element(call, 0, 0), fx_dim_mul(fx_input_element(call, 2, 0), index));
}

static fx_dim range_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_dim first = fx_element(b, output->node->inputs[0], 0), delta = fx_element(b, output->node->inputs[2], 0);
    if (!fx_is_extreme(measure) || !fx_dim_is_number(delta) || !fx_assume_not_empty(b, output))
        return FX_DIM_NONE;
    fx_dim last = fx_dim_add(first, fx_dim_mul(fx_dim_sub(fx_dim_resolve(output->shape.dims[0]), 1), delta));
    return (measure == FX_ASPECT_MAX) == (delta > 0) ? last : first;
}

const fx_op fx_op_range = {.name = "range",
                           .flags = FX_SIZED_BY_FLOATS,
                           .shape = range_shape,
                           .element = range_element,
                           .measure = range_measure};

fx_value *op_range(fx_builder *b, fx_value *start, fx_value *limit, fx_value *delta) {
    fx_value *inputs[] = {start, limit, delta};
    if (!(fx_is_integer(start->dtype) || fx_is_float(start->dtype)) || start->dtype == FX_UINT64)
        fx_refuse_dtype(b, start->dtype);
    for (int i = 0; i < 3; i++) {
        fx_expect_dtype(b, inputs[i], start->dtype);
        /* TensorFlow also takes a vector of one element. */
        inputs[i] = op_widen(b, inputs[i]->shape.rank ? op_reshape(b, inputs[i], 0, NULL) : inputs[i]);
    }
    return op_cast(b, fx_emit(b, &fx_op_range, NULL, inputs[0]->dtype, 3, inputs), start->dtype);
}

fx_value *op_positions(fx_builder *b, fx_value *count) {
    return op_range(b, op_like(b, count, 0), count, op_like(b, count, 1));
}
