#include "tf/ops/families.h"

static fx_value *map(fx_builder *b, fx_tf_node *n) {
    return op_map(b, n->op->variant, n->input_count, n->in);
}

static fx_value *swapped(fx_builder *b, fx_tf_node *n) {
    return op_binary(b, n->op->variant, n->in[1], n->in[0]);
}

/* Integers are whole already. */
static fx_value *rounding(fx_builder *b, fx_tf_node *n) {
    return fx_is_integer(n->in[0]->dtype) ? n->in[0] : map(b, n);
}

static fx_value *equality(fx_builder *b, fx_tf_node *n) {
    const fx_shape *x = &n->in[0]->shape, *y = &n->in[1]->shape;
    for (int back = 1; !fx_tf_bool(n, "incompatible_shape_error") && back <= x->rank && back <= y->rank; back++) {
        fx_dim first = x->dims[x->rank - back], second = y->dims[y->rank - back];
        if (fx_dims_are_numbers(first, second) && first != second && first != 1 && second != 1)
            return fx_scalar(b, FX_BOOL, n->op->variant == FX_NOT_EQUAL);
    }
    return map(b, n);
}

static fx_value *cast(fx_builder *b, fx_tf_node *n) {
    return op_cast(b, n->in[0], fx_tf_dtype(n, "DstT"));
}

static fx_value *square(fx_builder *b, fx_tf_node *n) {
    return op_mul(b, n->in[0], n->in[0]);
}

static fx_value *squared_difference(fx_builder *b, fx_tf_node *n) {
    fx_value *difference = op_sub(b, n->in[0], n->in[1]);
    return op_mul(b, difference, difference);
}

static fx_value *reciprocal(fx_builder *b, fx_tf_node *n) {
    return op_div(b, op_like(b, n->in[0], 1), n->in[0]);
}

/* The function's result, or 0 where the second operand is 0. */
static fx_value *no_nan(fx_builder *b, fx_tf_node *n) {
    fx_value *zero = op_like(b, n->in[1], 0);
    return op_select(b, op_equal(b, n->in[1], zero), zero, map(b, n));
}

static fx_value *add_n(fx_builder *b, fx_tf_node *n) {
    fx_value *sum = op_widen(b, n->in[0]);
    for (int i = 1; i < n->input_count; i++)
        sum = op_add(b, sum, op_ensure_same_shape(b, op_widen(b, n->in[i]), sum));
    return op_cast(b, sum, n->in[0]->dtype);
}

/* The first Select does not broadcast, but its condition may be a scalar, or a vector that picks rows. */
static fx_value *select_rows(fx_builder *b, fx_tf_node *n) {
    fx_value *condition = n->in[0], *then = n->in[1], *otherwise = op_ensure_same_shape(b, n->in[2], then);
    if (fx_rank(b, condition) == 1 && fx_rank(b, otherwise) > 1) {
        condition = op_ensure_size(b, condition, 0, op_size(b, then, 0));
        for (int axis = 1; axis < otherwise->shape.rank; axis++)
            condition = op_expand_dims(b, condition, -1);
    } else if (condition->shape.rank > 0) {
        condition = op_ensure_same_shape(b, condition, then);
    }
    return op_select(b, condition, then, otherwise);
}

static fx_value *relu6(fx_builder *b, fx_tf_node *n) {
    return op_minimum(b, op_unary(b, FX_RELU, n->in[0]), op_like(b, n->in[0], 6));
}

static fx_value *leaky_relu(fx_builder *b, fx_tf_node *n) {
    fx_value *x = n->in[0];
    return op_select(b, op_less(b, op_like(b, x, 0), x), x, op_mul(b, x, op_like(b, x, fx_tf_float(n, "alpha"))));
}

static fx_value *exponential_unit(fx_builder *b, fx_tf_node *n) {
    fx_value *x = op_widen(b, n->in[0]), *above = x, *below = op_unary(b, FX_EXPM1, x);
    if (n->op->variant) {
        above = op_mul(b, above, op_like(b, x, 1.0507009873554805));
        below = op_mul(b, below, op_like(b, x, 1.7580993408473769));
    }
    return op_cast(b, op_select(b, op_less(b, x, op_like(b, x, 0)), below, above), n->in[0]->dtype);
}

static fx_value *softplus(fx_builder *b, fx_tf_node *n) {
    fx_value *x = op_widen(b, n->in[0]), *small = op_unary(b, FX_EXP, op_unary(b, FX_NEG, op_unary(b, FX_ABS, x)));
    return op_cast(b, op_add(b, op_unary(b, FX_RELU, x), op_unary(b, FX_LOG1P, small)), n->in[0]->dtype);
}

static fx_value *softsign(fx_builder *b, fx_tf_node *n) {
    return op_div(b, n->in[0], op_add(b, op_unary(b, FX_ABS, n->in[0]), op_like(b, n->in[0], 1)));
}

const fx_tf_op fx_tf_elementwise_ops[] = {
    {"Abs", map, 1, FX_ABS},
    {"Add", map, 2, FX_ADD},
    {"AddN", add_n, FX_TF_AT_LEAST(1)},
    {"AddV2", map, 2, FX_ADD},
    {"Cast", cast, 1},
    {"Ceil", rounding, 1, FX_CEIL},
    {"Cos", map, 1, FX_COS},
    {"Div", map, 2, FX_DIV},
    {"DivNoNan", no_nan, 2, FX_DIV},
    {"Elu", exponential_unit, 1, false},
    {"Equal", equality, 2, FX_EQUAL, "incompatible_shape_error=true"},
    {"Erf", map, 1, FX_ERF},
    {"Erfc", map, 1, FX_ERFC},
    {"Exp", map, 1, FX_EXP},
    {"Expm1", map, 1, FX_EXPM1},
    {"Floor", rounding, 1, FX_FLOOR},
    {"FloorDiv", map, 2, FX_FLOOR_DIV},
    {"FloorMod", map, 2, FX_FLOOR_MOD},
    {"Greater", swapped, 2, FX_LESS},
    {"GreaterEqual", swapped, 2, FX_LESS_EQUAL},
    {"LeakyRelu", leaky_relu, 1, 0, "alpha=0.2"},
    {"Less", map, 2, FX_LESS},
    {"LessEqual", map, 2, FX_LESS_EQUAL},
    {"Log", map, 1, FX_LOG},
    {"Log1p", map, 1, FX_LOG1P},
    {"LogicalAnd", map, 2, FX_MINIMUM},
    {"LogicalNot", map, 1, FX_NOT},
    {"LogicalOr", map, 2, FX_MAXIMUM},
    {"Maximum", map, 2, FX_MAXIMUM},
    {"Minimum", map, 2, FX_MINIMUM},
    {"Mod", map, 2, FX_MOD},
    {"Mul", map, 2, FX_MUL},
    {"MulNoNan", no_nan, 2, FX_MUL},
    {"Neg", map, 1, FX_NEG},
    {"NotEqual", equality, 2, FX_NOT_EQUAL, "incompatible_shape_error=true"},
    {"Pow", map, 2, FX_POW},
    {"RealDiv", map, 2, FX_DIV},
    {"Reciprocal", reciprocal, 1},
    {"Relu", map, 1, FX_RELU},
    {"Relu6", relu6, 1},
    {"Round", rounding, 1, FX_ROUND},
    {"Rsqrt", map, 1, FX_RSQRT},
    {"Select", select_rows, 3},
    {"SelectV2", map, 3, FX_SELECT},
    {"Selu", exponential_unit, 1, true},
    {"Sigmoid", map, 1, FX_SIGMOID},
    {"Sign", map, 1, FX_SIGN},
    {"Sin", map, 1, FX_SIN},
    {"Softplus", softplus, 1},
    {"Softsign", softsign, 1},
    {"Sqrt", map, 1, FX_SQRT},
    {"Square", square, 1},
    {"SquaredDifference", squared_difference, 2},
    {"Sub", map, 2, FX_SUB},
    {"Tanh", map, 1, FX_TANH},
    {0},
};
