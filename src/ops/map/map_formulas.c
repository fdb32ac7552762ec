/* Elementwise functions applied to formulas. */
#include "graph/infer.h"
#include "ops/map.h"
#include "ops/map/primitives.h"
#include "ops/shape/sequence.h"

/* C's division agrees with rounding down only where the signs agree. */
static bool divides_plainly(fx_builder *b, fx_dim x, fx_dim y) {
    return fx_dim_is_at_least(y, 0) == FX_YES && fx_assume(b, fx_dim_at_least(x, 0));
}

static fx_dim apply(fx_builder *b, fx_function function, fx_dtype dtype, const fx_dim *operands) {
    fx_dim x = operands[0], y = operands[1];
    switch (function) {
    case FX_CAST: return dtype == FX_BOOL ? fx_dim_not(fx_dim_equal(x, 0)) : x;
    case FX_NEG: return fx_dim_sub(0, x);
    case FX_ABS: return fx_dim_max(x, fx_dim_sub(0, x));
    case FX_NOT: return fx_dim_not(x);
    case FX_RELU: return fx_dim_max(x, 0);
    case FX_ADD: return fx_dim_add(x, y);
    case FX_SUB: return fx_dim_sub(x, y);
    case FX_MUL: return fx_dim_mul(x, y);
    case FX_DIV: return divides_plainly(b, x, y) ? fx_dim_div(x, y) : FX_DIM_NONE;
    case FX_MOD: return divides_plainly(b, x, y) ? fx_dim_mod(x, y) : FX_DIM_NONE;
    case FX_FLOOR_DIV: return fx_dim_div(x, y);
    case FX_FLOOR_MOD: return fx_dim_mod(x, y);
    case FX_POW: return y == 1 ? x : y == 2 ? fx_dim_mul(x, x) : FX_DIM_NONE;
    case FX_MINIMUM: return dtype == FX_BOOL ? fx_dim_mul(x, y) : fx_dim_min(x, y);
    case FX_MAXIMUM: return dtype == FX_BOOL ? fx_dim_either(x, y) : fx_dim_max(x, y);
    case FX_EQUAL: return fx_dim_equal(x, y);
    case FX_NOT_EQUAL: return fx_dim_not(fx_dim_equal(x, y));
    case FX_LESS: return fx_dim_at_least(fx_dim_sub(y, x), 1);
    case FX_LESS_EQUAL: return fx_dim_at_least(y, x);
    case FX_SELECT: return fx_dim_select(x, y, operands[2]);
    default: return FX_DIM_NONE;
    }
}

fx_dim fx_map_element(fx_call *call, int output, int64_t index) {
    const fx_function function = fx_function_of(call->node);
    const fx_value *result = call->node->outputs[output];
    fx_dim operands[3] = {0};
    if (function == FX_CAST && fx_is_float(call->inputs[0]->dtype) && fx_is_integer(result->dtype))
        return fx_truncated_element(call->builder, call->node->inputs[0], index);
    for (int i = 0; i < call->input_count; i++) {
        const fx_value *input = call->node->inputs[i];
        if (!fx_can_have_elements(input))
            return FX_DIM_NONE;
        operands[i] = fx_input_element(call, i, fx_operand_index(&result->shape, &input->shape, 0, index));
        /* A number at the limit stands for any that is beyond it. */
        if (operands[i] == FX_DIM_LIMIT || operands[i] == -FX_DIM_LIMIT)
            return FX_DIM_NONE;
    }
    call->node->checks |= fx_map_can_fail(call->node) && fx_dim_is_at_least(operands[1], 1) != FX_YES;
    const fx_dim element = apply(call->builder, function, result->dtype, operands);
    /* An offset of 0, or a step back, leaves a size within the dtype that held it. */
    const fx_dim step = fx_dim_sub(operands[0], element);
    call->of_sizes = (function == FX_ADD || function == FX_SUB) && fx_is_index(result->dtype) &&
                     fx_dim_is_formula(element) && (element == operands[1] || (step >= 0 && step <= INT32_MAX)) &&
                     fx_dim_is_at_least(operands[element == operands[1]], 0) == FX_YES;
    return element;
}

fx_value *op_exact_sizes(fx_builder *b, fx_value *mapped) {
    if (b->mode != FX_STRICT || mapped->constant || mapped->node->op != &fx_op_map || !fx_is_index(mapped->dtype) ||
        !fx_can_have_elements(mapped))
        return mapped;
    fx_call call = fx_call_on_graph(b, mapped->node);
    fx_dim elements[FX_MAX_ELEMENTS];
    bool has_data = false;
    for (int i = 0; i < fx_shape_count(&mapped->shape); i++) {
        elements[i] = fx_map_element(&call, 0, i);
        has_data |= elements[i] == FX_DIM_NONE || fx_mentions_data(elements[i]);
    }
    if (!has_data)
        fx_give_elements(b, mapped, elements);
    return mapped;
}

static bool is_single(const fx_value *value) {
    return fx_can_have_elements(value) && fx_shape_count(&value->shape) == 1;
}

static fx_aspect opposite(fx_aspect extreme) {
    return extreme == FX_ASPECT_MIN ? FX_ASPECT_MAX : FX_ASPECT_MIN;
}

/* Of x combined with one number, by a function that rises or falls with x. */
static fx_dim measure_monotone(fx_builder *b, fx_value *output, fx_function function, int varying, fx_aspect measure) {
    fx_value *x = output->node->inputs[varying];
    fx_dim operands[3] = {0};
    fx_dim other = operands[1 - varying] =
        output->node->input_count == 2 ? fx_element(b, output->node->inputs[1 - varying], 0) : 0;
    if (measure == FX_ASPECT_SUM) {
        /* A sum goes through what is linear. */
        if (function == FX_ADD || function == FX_SUB)
            operands[1 - varying] = fx_dim_mul(other, fx_shape_count(&x->shape));
        else if (function != FX_MUL && function != FX_NEG)
            return FX_DIM_NONE;
        operands[varying] = fx_measure(b, x, measure);
        return apply(b, function, output->dtype, operands);
    }
    bool second = varying == 1;
    bool rises =
        function == FX_ADD || function == FX_MINIMUM || function == FX_MAXIMUM || function == FX_RELU ||
        (function == FX_SUB && !second) || ((function == FX_LESS || function == FX_LESS_EQUAL) && second) ||
        ((function == FX_MUL || (function == FX_FLOOR_DIV && !second)) && fx_dim_is_at_least(other, 0) == FX_YES);
    bool falls = function == FX_NEG || function == FX_NOT || function == FX_SUB || function == FX_LESS ||
                 function == FX_LESS_EQUAL;
    if (!(rises || falls) || !fx_assume_not_empty(b, x))
        return FX_DIM_NONE;
    operands[varying] = fx_measure(b, x, rises ? measure : opposite(measure));
    return apply(b, function, output->dtype, operands);
}

fx_dim fx_map_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    const fx_node *node = output->node;
    fx_function function = fx_function_of(node);
    fx_value *x = node->inputs[0];
    /* All of this takes it that nothing wraps, and programs have no use for it. */
    if (b->mode == FX_STRICT || node->input_count > 2 || !(fx_is_index(x->dtype) || x->dtype == FX_BOOL))
        return FX_DIM_NONE;
    if (function == FX_CAST) {
        bool keeps_values = fx_is_index(output->dtype);
        return keeps_values || measure == FX_ASPECT_COUNT ? fx_measure(b, x, measure) : FX_DIM_NONE;
    }
    fx_dim found = fx_sequence_map_measure(b, output, measure);
    if (found != FX_DIM_NONE)
        return found;
    if (measure == FX_ASPECT_COUNT)
        return function == FX_NOT ? fx_dim_sub(fx_shape_count(&x->shape), fx_measure(b, x, measure)) : FX_DIM_NONE;
    if (node->input_count == 1 || is_single(node->inputs[1]))
        return measure_monotone(b, output, function, 0, measure);
    return is_single(x) ? measure_monotone(b, output, function, 1, measure) : FX_DIM_NONE;
}
