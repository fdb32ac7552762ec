/* Finds GELU by algebra: what a node computes is worked out as a polynomial in x and in one call of erf, erfc, tanh or
 * the sigmoid, whose argument is a polynomial in x too. */
#include <math.h>

#include "cpu/pass/layers.h"
#include "cpu/pass/terms.h"
#include "ops/layers.h"
#include "ops/map.h"
#include "ops/map/primitives.h"

enum { X, CALL };

/* How far the call may lie before the result, and x before either. */
enum { FARTHEST_CALL = 4, FARTHEST_X = 6 };

/* The normal distribution function, or its approximation, is offset + factor * function(slope * u). */
typedef struct {
    fx_function function, gelu;
    double offset, factor, slope;
} spelling;

static const spelling spellings[] = {
    {FX_ERF, FX_GELU, 0.5, 0.5, M_SQRT1_2},
    {FX_ERF, FX_GELU, 0.5, -0.5, -M_SQRT1_2},
    {FX_ERFC, FX_GELU, 0, 0.5, -M_SQRT1_2},
    {FX_ERFC, FX_GELU, 1, -0.5, M_SQRT1_2},
    {FX_TANH, FX_GELU_BY_TANH, 0.5, 0.5, FX_GELU_SLOPE},
    {FX_SIGMOID, FX_GELU_BY_TANH, 0, 1, 2 * FX_GELU_SLOPE},
};

/* How many operands it has, if it is arithmetic that cannot fail; else 0. */
static int arithmetic_operands(const fx_value *value) {
    switch (value->node->checks || fx_is_known(value) ? FX_NO_FUNCTION : fx_function_of(value->node)) {
    case FX_NEG:
    case FX_ADD:
    case FX_SUB:
    case FX_MUL:
    case FX_DIV:
    case FX_POW: return value->node->input_count;
    default: return 0;
    }
}

static fx_terms terms_of(const fx_value *value, const fx_value *x, const fx_value *call, int reach) {
    if (value == x || value == call)
        return fx_terms_symbol(value == x ? X : CALL, 1);
    if (!reach || !arithmetic_operands(value))
        return fx_terms_number(fx_uniform_value(value));
    const fx_node *node = value->node;
    const fx_terms a = terms_of(node->inputs[0], x, call, reach - 1);
    const fx_terms b = a.count < 0 || node->input_count == 1 ? a : terms_of(node->inputs[1], x, call, reach - 1);
    switch (fx_function_of(node)) {
    case FX_NEG: return fx_terms_scale(a, -1);
    case FX_ADD: return fx_terms_add(a, 1, b);
    case FX_SUB: return fx_terms_add(a, -1, b);
    case FX_MUL: return fx_terms_mul(a, b);
    case FX_DIV: return fx_terms_mul(a, fx_terms_number(1 / fx_terms_value(b)));
    default: return fx_terms_power(a, fx_terms_value(b));
    }
}

static bool is_spelt(const spelling *way, const fx_value *result, const fx_value *call, const fx_value *x) {
    fx_terms u = fx_terms_symbol(X, 1);
    if (way->gelu == FX_GELU_BY_TANH)
        u = fx_terms_add(u, FX_GELU_CUBIC, fx_terms_symbol(X, 3));
    const fx_terms share = fx_terms_add(fx_terms_number(way->offset), way->factor, fx_terms_symbol(CALL, 1));
    return fx_shape_same(&x->shape, &result->shape) &&
           fx_terms_same(terms_of(call->node->inputs[0], x, NULL, FARTHEST_X), fx_terms_scale(u, way->slope)) &&
           fx_terms_same(terms_of(result, x, call, FARTHEST_X), fx_terms_mul(fx_terms_symbol(X, 1), share));
}

/* Tries each value that the call's argument is made from. */
static fx_value *find_x(const spelling *way, const fx_value *result, const fx_value *call, fx_value *x, int reach) {
    if (!fx_is_known(x) && is_spelt(way, result, call, x))
        return x;
    fx_value *found = NULL;
    for (int i = 0; reach && !found && i < arithmetic_operands(x); i++)
        found = find_x(way, result, call, x->node->inputs[i], reach - 1);
    return found;
}

/* A call that anything else needs, as a gradient does, would be made twice. */
static fx_value *find_gelu(fx_builder *b, const fx_value *result, const fx_value *value, int reach) {
    fx_value *found = NULL;
    if (value != result && (value->uses > 1 || value->node->region != result->node->region))
        return NULL;
    for (const spelling *way = spellings; way < spellings + FX_COUNT(spellings); way++)
        if (FX_MATCH(value, .function = way->function) &&
            (found = find_x(way, result, value, value->node->inputs[0], FARTHEST_X)))
            return op_unary(b, way->gelu, found);
    for (int i = 0; reach && !found && i < arithmetic_operands(value); i++)
        found = find_gelu(b, result, value->node->inputs[i], reach - 1);
    return found;
}

/* SiLU and gates. A sigmoid that is broadcast is cheaper as it is. */
static fx_value *find_gate(fx_builder *b, const fx_value *result) {
    for (int i = 0; fx_function_of(result->node) == FX_MUL && i < 2; i++) {
        const fx_value *gate = result->node->inputs[i];
        const fx_node *sigmoid =
            FX_MATCH(gate, .function = FX_SIGMOID, .sole_use = true, .region = result->node->region);
        if (!sigmoid || !fx_shape_same(&gate->shape, &result->shape))
            continue;
        /* TensorFlow's SiLU multiplies by a beta of 1. */
        fx_value *x = result->node->inputs[1 - i], *logit = sigmoid->inputs[0];
        const bool is_x = fx_shape_same(&x->shape, &logit->shape) &&
                          fx_terms_same(terms_of(logit, x, NULL, 1), fx_terms_symbol(X, 1));
        return op_binary(b, FX_TIMES_SIGMOID, x, is_x ? x : logit);
    }
    return NULL;
}

static bool is_one(const fx_value *value) {
    return fx_uniform_value(value) == 1;
}

/* JAX writes the sigmoid out, as 1 / (1 + exp(-y)). */
static fx_value *find_sigmoid(fx_builder *b, const fx_value *result) {
    fx_value *above = NULL, *y = NULL;
    const fx_pattern *negated = FX_PATTERN(.function = FX_NEG, .inputs = {FX_ANY(&y)});
    const fx_pattern *power =
        FX_PATTERN(.function = FX_EXP, .sole_use = true, .region = result->node->region, .inputs = {negated});
    const fx_pattern *below = FX_PATTERN(.function = FX_ADD, .sole_use = true, .commutes = true,
                                         .inputs = {FX_PATTERN(.where = is_one), power});
    if (!FX_MATCH(result, .function = FX_DIV, .inputs = {FX_ANY(&above), below}) || !y ||
        !fx_shape_same(&y->shape, &result->shape))
        return NULL;
    return is_one(above) ? op_unary(b, FX_SIGMOID, y) : op_binary(b, FX_TIMES_SIGMOID, above, y);
}

fx_value *fx_rule_activations(fx_builder *b, fx_node *node) {
    const fx_value *result = node->outputs[0];
    if (result->dtype != FX_FLOAT32 || result->shape.rank < 0 || !arithmetic_operands(result))
        return NULL;
    fx_value *found = find_gelu(b, result, result, FARTHEST_CALL);
    found = found ? found : find_gate(b, result);
    return found ? found : find_sigmoid(b, result);
}
