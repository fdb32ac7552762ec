/* Sizes that are worked out in floating point, such as ceil(x.1 / 4.0) or x.1 * 0.5. */
#include <math.h>

#include "graph/infer.h"
#include "ops/map/primitives.h"

enum { MOST_STEPS = 64, FINEST_CONSTANT = 1024, LARGEST_CONSTANT = 1 << 24 };

typedef struct {
    fx_dim top, bottom; /* bottom is positive */
} fraction;

static const fraction unknown = {FX_DIM_NONE, 1};

/* Any other quotient was rounded. Its floor and ceiling are still the true ones, but more arithmetic on it is not. */
static bool is_exact(fraction x) {
    return fx_dim_is_number(x.bottom) && !(x.bottom & (x.bottom - 1));
}

static fx_dim floor_of(fraction x) {
    return fx_dim_div(x.top, x.bottom);
}

static fx_dim ceiling_of(fraction x) {
    return fx_dim_ceil_div(x.top, x.bottom);
}

static fraction of_constant(const fx_tensor *tensor, int64_t index) {
    double real =
        tensor->dtype == FX_FLOAT32 ? ((const float *)tensor->data)[index] : ((const double *)tensor->data)[index];
    for (int bottom = 1; bottom <= FINEST_CONSTANT && fabs(real) <= LARGEST_CONSTANT; bottom *= 2)
        if (real * bottom == floor(real * bottom))
            return (fraction){(fx_dim)(real * bottom), bottom};
    return unknown;
}

static fraction combine(fx_builder *b, fx_function function, fraction x, fraction y) {
    if (x.top == FX_DIM_NONE || y.top == FX_DIM_NONE || !is_exact(x) || !is_exact(y))
        return unknown;
    fx_dim left = fx_dim_mul(x.top, y.bottom), right = fx_dim_mul(y.top, x.bottom),
           both = fx_dim_mul(x.bottom, y.bottom);
    switch (function) {
    case FX_ADD: return (fraction){fx_dim_add(left, right), both};
    case FX_SUB: return (fraction){fx_dim_sub(left, right), both};
    case FX_MUL: return (fraction){fx_dim_mul(x.top, y.top), both};
    case FX_MINIMUM: return (fraction){fx_dim_min(left, right), both};
    case FX_MAXIMUM: return (fraction){fx_dim_max(left, right), both};
    case FX_DIV: return fx_assume(b, fx_dim_at_least(right, 1)) ? (fraction){left, right} : unknown;
    case FX_FLOOR_DIV:
        return fx_assume(b, fx_dim_at_least(right, 1)) ? (fraction){fx_dim_div(left, right), 1} : unknown;
    default: return unknown;
    }
}

static fraction fraction_of(fx_builder *b, fx_value *value, int64_t index, int *steps) {
    while (!value->constant && --*steps > 0 && fx_step_back(b, &value, &index))
        continue;
    if (fx_is_integer(value->dtype))
        return (fraction){fx_element(b, value, index), 1};
    if (value->dtype != FX_FLOAT32 && value->dtype != FX_FLOAT64)
        return unknown;
    if (value->constant)
        return of_constant(value->constant, index);
    const fx_node *node = value->node;
    if (node->op != &fx_op_map || node->input_count > 2 || *steps <= 0)
        return unknown;
    fraction operands[2] = {unknown, unknown};
    for (int i = 0; i < node->input_count; i++)
        if (fx_is_small(node->inputs[i]))
            operands[i] = fraction_of(b, node->inputs[i],
                                      fx_operand_index(&value->shape, &node->inputs[i]->shape, 0, index), steps);
    fx_function function = fx_function_of(node);
    switch (function) {
    case FX_CAST: return operands[0];
    case FX_NEG: return (fraction){fx_dim_sub(0, operands[0].top), operands[0].bottom};
    case FX_FLOOR: return (fraction){floor_of(operands[0]), 1};
    case FX_CEIL: return (fraction){ceiling_of(operands[0]), 1};
    case FX_ROUND: return operands[0].bottom == 1 ? operands[0] : unknown;
    default: return combine(b, function, operands[0], operands[1]);
    }
}

fx_dim fx_whole_element(fx_builder *b, fx_value *value, int64_t index) {
    const fraction x =
        b->mode == FX_STRICT || !fx_is_small(value) ? unknown : fraction_of(b, value, index, &(int){MOST_STEPS});
    return x.bottom == 1 ? x.top : FX_DIM_NONE;
}

fx_dim fx_truncated_element(fx_builder *b, fx_value *value, int64_t index) {
    if (b->mode == FX_STRICT || !fx_is_small(value))
        return FX_DIM_NONE;
    fraction x = fraction_of(b, value, index, &(int){MOST_STEPS});
    if (x.bottom == 1 || x.top == FX_DIM_NONE)
        return x.top;
    if (fx_dim_is_at_least(0, x.top) == FX_YES)
        return fx_dim_sub(0, floor_of((fraction){fx_dim_sub(0, x.top), x.bottom}));
    return fx_assume(b, fx_dim_at_least(x.top, 0)) ? floor_of(x) : FX_DIM_NONE;
}
