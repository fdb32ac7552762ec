/* Arithmetic, comparisons and the functions of tf.math and tf.bitwise. */
#include <math.h>

#include "ops/gradient/backward.h"
#include "ops/strings.h"
#include "tf/ops/families.h"

static fx_value *map(fx_builder *b, fx_tf_node *n) {
    return op_map(b, n->op->variant, n->input_count, n->in);
}

static fx_value *add(fx_builder *b, fx_tf_node *n) {
    return n->in[0]->dtype == FX_STRING ? op_join(b, fx_scalar(b, FX_STRING, 0), 2, n->in) : map(b, n);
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

/* Clears the bits that a narrower float has no room for. A NaN may have no others. */
static fx_value *cut_fraction(fx_builder *b, fx_value *x, fx_dtype narrower) {
    x = op_widen(b, x);
    int spare = fx_fraction_bits(x->dtype) - fx_fraction_bits(narrower);
    if (spare <= 0)
        return x;
    fx_value *bits = op_bitcast(b, x, x->dtype == FX_FLOAT64 ? FX_INT64 : FX_INT32);
    fx_value *cut = op_bitcast(b, op_binary(b, FX_BIT_AND, bits, op_like(b, bits, -ldexp(1, spare))), x->dtype);
    return op_select(b, op_equal(b, x, x), cut, x);
}

static fx_value *cast(fx_builder *b, fx_tf_node *n) {
    fx_value *x = n->in[0];
    fx_dtype dtype = fx_tf_dtype(n, "DstT"), part = fx_part_dtype(dtype);
    if (fx_tf_bool(n, "Truncate") && fx_is_float(part) && fx_is_float(x->dtype))
        x = cut_fraction(b, x, part);
    else if (fx_tf_bool(n, "Truncate") && fx_is_float(part) && fx_is_complex(x->dtype))
        x = op_complex(b, cut_fraction(b, op_real(b, x), part), cut_fraction(b, op_imaginary(b, x), part));
    return op_cast(b, x, dtype);
}

static fx_value *square(fx_builder *b, fx_tf_node *n) {
    return op_mul(b, n->in[0], n->in[0]);
}

/* Small constant exponents, as in variances and GELU, are many times faster as products. */
static fx_value *power(fx_builder *b, fx_tf_node *n) {
    const fx_tensor *known = n->in[1]->constant;
    double exponent = 0;
    if (known && known->shape.rank == 0 && known->dtype == n->in[0]->dtype && fx_is_float(known->dtype))
        fx_convert_element(b, &exponent, FX_FLOAT64, known->data, known->dtype);
    if (exponent != 2 && exponent != 3 && exponent != 4)
        return map(b, n);
    fx_value *x = op_widen(b, n->in[0]), *product = op_mul(b, x, x);
    if (exponent > 2)
        product = op_mul(b, product, exponent == 3 ? x : product);
    return op_cast(b, product, n->in[0]->dtype);
}

static fx_value *squared_difference(fx_builder *b, fx_tf_node *n) {
    fx_value *difference = op_sub(b, n->in[0], n->in[1]);
    return op_mul(b, op_conjugate(b, difference), difference);
}

static fx_value *reciprocal(fx_builder *b, fx_tf_node *n) {
    return op_div(b, op_like(b, n->in[0], 1), n->in[0]);
}

/* The function's result, or 0 where the second operand is 0. */
static fx_value *no_nan(fx_builder *b, fx_tf_node *n) {
    fx_value *zero = op_like(b, n->in[1], 0), *counts = op_binary(b, FX_NOT_EQUAL, n->in[1], zero);
    fx_value *x = n->op->variant == FX_MUL ? op_harmless_unless(b, counts, n->in[0]) : n->in[0];
    return op_select(b, counts, op_binary(b, n->op->variant, x, op_harmless_unless(b, counts, n->in[1])), zero);
}

/* The 0 that x times a logarithm of y is where x is 0. Its slope by x is that logarithm, wherever that is finite. */
static fx_value *sloped_zero(fx_builder *b, int logarithm, fx_value *x, fx_value *y) {
    fx_value *zero = op_like(b, x, 0), *pole = op_like(b, y, logarithm == FX_LOG ? 0 : -1);
    fx_value *finite = op_binary(b, FX_MINIMUM, op_less(b, pole, y), op_less(b, y, op_like(b, y, INFINITY)));
    fx_value *product = op_mul(b, x, op_unary(b, logarithm, op_harmless_unless(b, finite, y)));
    return op_select(b, finite, op_sub(b, product, op_stop_gradient(b, product)), zero);
}

/* x / y, or x times a function of y; but 0 where x is 0. */
static fx_value *unless_zero(fx_builder *b, fx_tf_node *n) {
    fx_value *x = op_widen(b, n->in[0]), *zero = op_like(b, x, 0), *counts = op_binary(b, FX_NOT_EQUAL, x, zero);
    fx_value *y = op_harmless_unless(b, counts, op_widen(b, n->in[1]));
    fx_value *result = n->op->variant == FX_DIV ? op_div(b, x, y) : op_mul(b, x, op_unary(b, n->op->variant, y));
    if (b->differentiable && n->op->variant != FX_DIV && fx_is_float(x->dtype))
        zero = sloped_zero(b, n->op->variant, x, op_widen(b, n->in[1]));
    return op_cast(b, op_select(b, counts, result, zero), n->in[0]->dtype);
}

static fx_value *truncated_quotient(fx_builder *b, fx_tf_node *n) {
    fx_value *quotient = op_div(b, n->in[0], n->in[1]);
    if (fx_is_integer(quotient->dtype))
        return quotient;
    return op_select(b, op_less(b, quotient, op_like(b, quotient, 0)), op_unary(b, FX_CEIL, quotient),
                     op_unary(b, FX_FLOOR, quotient));
}

static fx_value *is_nan(fx_builder *b, fx_tf_node *n) {
    return op_binary(b, FX_NOT_EQUAL, n->in[0], n->in[0]);
}

static fx_value *compare_to_infinity(fx_builder *b, fx_tf_node *n) {
    fx_value *x = op_widen(b, n->in[0]);
    if (!fx_is_float(x->dtype))
        fx_refuse_dtype(b, n->in[0]->dtype);
    return op_binary(b, n->op->variant, op_unary(b, FX_ABS, x), op_like(b, x, INFINITY));
}

static fx_value *approximately_equal(fx_builder *b, fx_tf_node *n) {
    fx_value *difference = op_sub(b, n->in[0], op_ensure_same_shape(b, n->in[1], n->in[0]));
    return op_binary(b, FX_LESS_EQUAL, op_unary(b, FX_ABS, difference),
                     op_like(b, difference, fx_tf_float(n, "tolerance")));
}

static fx_value *scalar_or_shaped_as(fx_builder *b, fx_value *x, fx_value *other) {
    return x->shape.rank > 0 && other->shape.rank >= 0 ? op_ensure_same_shape(b, x, other) : x;
}

static fx_value *clip(fx_builder *b, fx_tf_node *n) {
    fx_value *x = n->in[0];
    return op_maximum(b, op_minimum(b, x, scalar_or_shaped_as(b, n->in[2], x)), scalar_or_shaped_as(b, n->in[1], x));
}

static fx_value *incomplete_beta(fx_builder *b, fx_tf_node *n) {
    fx_value *operands[3], *full = n->in[0];
    for (int i = 0; i < 3; i++) {
        full = full->shape.rank > 0 ? full : n->in[i];
        operands[i] = scalar_or_shaped_as(b, n->in[i], full);
    }
    return op_map(b, FX_INCOMPLETE_BETA, 3, operands);
}

/* In double precision, where the scale stays in range for as long as a float32 result does. */
static fx_value *unscaled_bessel(fx_builder *b, fx_tf_node *n) {
    fx_value *x = op_cast(b, n->in[0], FX_FLOAT64);
    bool grows = n->op->variant == FX_BESSEL_I0E || n->op->variant == FX_BESSEL_I1E;
    fx_value *scale = op_unary(b, FX_EXP, op_unary(b, grows ? FX_ABS : FX_NEG, x));
    return op_cast(b, op_mul(b, op_unary(b, n->op->variant, x), scale), n->in[0]->dtype);
}

/* The vector product, along a last axis of 3. */
static fx_value *cross(fx_builder *b, fx_tf_node *n) {
    fx_value *x = op_widen(b, op_ensure_size(b, n->in[0], -1, fx_integer(b, 3)));
    fx_value *y = op_widen(b, op_ensure_same_shape(b, n->in[1], x));
    fx_value *next = fx_integers(b, 3, (int64_t[]){1, 2, 0});
    fx_value *rotated =
        op_sub(b, op_mul(b, x, op_gather(b, y, next, -1, 0)), op_mul(b, y, op_gather(b, x, next, -1, 0)));
    return op_cast(b, op_gather(b, rotated, next, -1, 0), n->in[0]->dtype);
}

static fx_value *magnitude(fx_builder *b, fx_tf_node *n) {
    return op_binary(b, FX_HYPOT, op_real(b, n->in[0]), op_imaginary(b, n->in[0]));
}

static fx_value *angle(fx_builder *b, fx_tf_node *n) {
    return op_binary(b, FX_ATAN2, op_imaginary(b, n->in[0]), op_real(b, n->in[0]));
}

static fx_value *real(fx_builder *b, fx_tf_node *n) {
    return op_real(b, n->in[0]);
}

static fx_value *conjugate(fx_builder *b, fx_tf_node *n) {
    return op_conjugate(b, n->in[0]);
}

static int integer_bits(fx_builder *b, const fx_value *x) {
    if (!fx_is_integer(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    return 8 * fx_dtype_sizes[x->dtype];
}

static fx_value *invert(fx_builder *b, fx_tf_node *n) {
    integer_bits(b, n->in[0]);
    return op_binary(b, FX_BIT_XOR, n->in[0], fx_constant_data(b, n->in[0]->dtype, &(fx_shape){0}, &(int64_t){-1}));
}

/* The count is clamped to the dtype's width. */
static fx_value *shift(fx_builder *b, fx_tf_node *n) {
    fx_value *most = op_like(b, n->in[0], integer_bits(b, n->in[0]) - 1);
    return op_binary(b, n->op->variant, n->in[0], op_minimum(b, op_unary(b, FX_RELU, n->in[1]), most));
}

static fx_value *count_bits(fx_builder *b, fx_tf_node *n) {
    uint64_t own_bits = UINT64_MAX >> (64 - integer_bits(b, n->in[0]));
    fx_value *mask = fx_constant_data(b, FX_UINT64, &(fx_shape){0}, &own_bits);
    fx_value *bits = op_binary(b, FX_BIT_AND, op_cast(b, n->in[0], FX_UINT64), mask);
    return op_cast(b, op_unary(b, FX_BIT_COUNT, bits), FX_UINT8);
}

/* Many terms are summed by halves, so that the sum does not drift. */
static fx_value *sum_terms(fx_builder *b, int count, fx_value *const *terms, bool variant) {
    enum { MOST_IN_A_ROW = 64 };
    if (count == 1)
        return op_widen(b, terms[0]);
    const int split = count > MOST_IN_A_ROW ? count / 2 : count - 1;
    fx_value *sum = sum_terms(b, split, terms, variant), *rest = sum_terms(b, count - split, terms + split, variant);
    return fx_tf_add_alike(b, sum, rest, variant);
}

static fx_value *add_n(fx_builder *b, fx_tf_node *n) {
    return op_cast(b, sum_terms(b, n->input_count, n->in, fx_tf_takes_variants(n)), n->in[0]->dtype);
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

static fx_tf_defaults strict_shapes = {BOOL("incompatible_shape_error", true), {0}};

const fx_tf_op fx_tf_elementwise_ops[] = {
    {"Abs", map, 1, FX_ABS, .port = "y", .ranks = FX_TF_DATA_ALIKE},
    {"AccumulateNV2", add_n, FX_TF_AT_LEAST(1), .port = "sum"},
    {"Acos", map, 1, FX_ACOS, .port = "y"},
    {"Acosh", map, 1, FX_ACOSH, .port = "y"},
    {"Add", add, 2, FX_ADD, .port = "z", .ranks = FX_TF_BROADCASTS},
    {"AddN", add_n, FX_TF_AT_LEAST(1), .port = "sum", .ranks = FX_TF_ALL_ALIKE},
    {"AddV2", add, 2, FX_ADD, .port = "z", .ranks = FX_TF_BROADCASTS},
    {"Angle", angle, 1},
    {"ApproximateEqual", approximately_equal, 2, .defaults = DEFAULTS(FLOAT("tolerance", 0.00001)), .port = "z"},
    {"Asin", map, 1, FX_ASIN, .port = "y"},
    {"Asinh", map, 1, FX_ASINH, .port = "y"},
    {"Atan", map, 1, FX_ATAN, .port = "y"},
    {"Atan2", map, 2, FX_ATAN2, .port = "z"},
    {"Atanh", map, 1, FX_ATANH, .port = "y"},
    {"BesselI0", unscaled_bessel, 1, FX_BESSEL_I0E, .port = "y"},
    {"BesselI0e", map, 1, FX_BESSEL_I0E, .port = "y"},
    {"BesselI1", unscaled_bessel, 1, FX_BESSEL_I1E, .port = "y"},
    {"BesselI1e", map, 1, FX_BESSEL_I1E, .port = "y"},
    {"BesselJ0", map, 1, FX_BESSEL_J0, .port = "y"},
    {"BesselJ1", map, 1, FX_BESSEL_J1, .port = "y"},
    {"BesselK0", unscaled_bessel, 1, FX_BESSEL_K0E, .port = "y"},
    {"BesselK0e", map, 1, FX_BESSEL_K0E, .port = "y"},
    {"BesselK1", unscaled_bessel, 1, FX_BESSEL_K1E, .port = "y"},
    {"BesselK1e", map, 1, FX_BESSEL_K1E, .port = "y"},
    {"BesselY0", map, 1, FX_BESSEL_Y0, .port = "y"},
    {"BesselY1", map, 1, FX_BESSEL_Y1, .port = "y"},
    {"Betainc", incomplete_beta, 3, .port = "z"},
    {"BitwiseAnd", map, 2, FX_BIT_AND, .port = "z"},
    {"BitwiseOr", map, 2, FX_BIT_OR, .port = "z"},
    {"BitwiseXor", map, 2, FX_BIT_XOR, .port = "z"},
    {"Cast", cast, 1, .defaults = DEFAULTS(BOOL("Truncate", false)), .port = "y", .ranks = FX_TF_DATA_ALIKE},
    {"Ceil", rounding, 1, FX_CEIL, .port = "y"},
    {"ClipByValue", clip, 3},
    {"Complex", map, 2, FX_COMPLEX, .port = "out"},
    {"ComplexAbs", magnitude, 1, .port = "y"},
    {"Conj", conjugate, 1},
    {"Cos", map, 1, FX_COS, .port = "y"},
    {"Cosh", map, 1, FX_COSH, .port = "y"},
    {"Cross", cross, 2, .port = "product"},
    {"Dawsn", map, 1, FX_DAWSON, .port = "y"},
    {"Digamma", map, 1, FX_DIGAMMA, .port = "y"},
    {"Div", map, 2, FX_DIV, .port = "z"},
    {"DivNoNan", no_nan, 2, FX_DIV, .port = "z"},
    {"Equal", equality, 2, FX_EQUAL, .defaults = strict_shapes, .port = "z"},
    {"Erf", map, 1, FX_ERF, .port = "y"},
    {"Erfc", map, 1, FX_ERFC, .port = "y"},
    {"Erfinv", map, 1, FX_ERFINV, .port = "y"},
    {"Exp", map, 1, FX_EXP, .port = "y", .ranks = FX_TF_DATA_ALIKE},
    {"Expint", map, 1, FX_EXPONENTIAL_INTEGRAL, .port = "y"},
    {"Expm1", map, 1, FX_EXPM1, .port = "y"},
    {"Floor", rounding, 1, FX_FLOOR, .port = "y"},
    {"FloorDiv", map, 2, FX_FLOOR_DIV, .port = "z"},
    {"FloorMod", map, 2, FX_FLOOR_MOD, .port = "z"},
    {"FresnelCos", map, 1, FX_FRESNEL_COS, .port = "y"},
    {"FresnelSin", map, 1, FX_FRESNEL_SIN, .port = "y"},
    {"Greater", swapped, 2, FX_LESS, .port = "z"},
    {"GreaterEqual", swapped, 2, FX_LESS_EQUAL, .port = "z"},
    {"Igamma", map, 2, FX_LOWER_GAMMA, .port = "z"},
    {"Igammac", map, 2, FX_UPPER_GAMMA, .port = "z"},
    {"Imag", map, 1, FX_IMAGINARY},
    {"Inv", reciprocal, 1, .port = "y"},
    {"Invert", invert, 1, .port = "y"},
    {"IsFinite", compare_to_infinity, 1, FX_LESS, .port = "y"},
    {"IsInf", compare_to_infinity, 1, FX_EQUAL, .port = "y"},
    {"IsNan", is_nan, 1, .port = "y"},
    {"LeftShift", shift, 2, FX_SHIFT_LEFT, .port = "z"},
    {"Less", map, 2, FX_LESS, .port = "z"},
    {"LessEqual", map, 2, FX_LESS_EQUAL, .port = "z"},
    {"Lgamma", map, 1, FX_LGAMMA, .port = "y"},
    {"Log", map, 1, FX_LOG, .port = "y", .ranks = FX_TF_DATA_ALIKE},
    {"Log1p", map, 1, FX_LOG1P, .port = "y"},
    {"LogicalAnd", map, 2, FX_MINIMUM, .port = "z"},
    {"LogicalNot", map, 1, FX_NOT, .port = "y"},
    {"LogicalOr", map, 2, FX_MAXIMUM, .port = "z"},
    {"Maximum", map, 2, FX_MAXIMUM, .port = "z", .ranks = FX_TF_BROADCASTS},
    {"Minimum", map, 2, FX_MINIMUM, .port = "z", .ranks = FX_TF_BROADCASTS},
    {"Mod", map, 2, FX_MOD, .port = "z"},
    {"Mul", map, 2, FX_MUL, .port = "z", .ranks = FX_TF_BROADCASTS},
    {"MulNoNan", no_nan, 2, FX_MUL, .port = "z"},
    {"Ndtri", map, 1, FX_NORMAL_QUANTILE, .port = "y"},
    {"Neg", map, 1, FX_NEG, .port = "y", .ranks = FX_TF_DATA_ALIKE},
    {"NextAfter", map, 2, FX_NEXT_AFTER},
    {"NotEqual", equality, 2, FX_NOT_EQUAL, .defaults = strict_shapes, .port = "z"},
    {"Polygamma", map, 2, FX_POLYGAMMA, .port = "z"},
    {"PopulationCount", count_bits, 1, .port = "y"},
    {"Pow", power, 2, FX_POW, .port = "z", .ranks = FX_TF_BROADCASTS},
    {"Real", real, 1},
    {"RealDiv", map, 2, FX_DIV, .port = "z", .ranks = FX_TF_BROADCASTS},
    {"Reciprocal", reciprocal, 1, .port = "y"},
    {"Relu", map, 1, FX_RELU, .port = "activations", .ranks = FX_TF_DATA_ALIKE},
    {"RightShift", shift, 2, FX_SHIFT_RIGHT, .port = "z"},
    {"Rint", map, 1, FX_ROUND, .port = "y"},
    {"Round", rounding, 1, FX_ROUND, .port = "y"},
    {"Rsqrt", map, 1, FX_RSQRT, .port = "y", .ranks = FX_TF_DATA_ALIKE},
    {"Select", select_rows, 3},
    {"SelectV2", map, 3, FX_SELECT},
    {"Sigmoid", map, 1, FX_SIGMOID, .port = "y", .ranks = FX_TF_DATA_ALIKE},
    {"Sign", map, 1, FX_SIGN, .port = "y"},
    {"Sin", map, 1, FX_SIN, .port = "y"},
    {"Sinh", map, 1, FX_SINH, .port = "y"},
    {"Spence", map, 1, FX_SPENCE, .port = "y"},
    {"Sqrt", map, 1, FX_SQRT, .port = "y", .ranks = FX_TF_DATA_ALIKE},
    {"Square", square, 1, .port = "y", .ranks = FX_TF_DATA_ALIKE},
    {"SquaredDifference", squared_difference, 2, .port = "z", .ranks = FX_TF_BROADCASTS},
    {"Sub", map, 2, FX_SUB, .port = "z", .ranks = FX_TF_BROADCASTS},
    {"Tan", map, 1, FX_TAN, .port = "y"},
    {"Tanh", map, 1, FX_TANH, .port = "y", .ranks = FX_TF_DATA_ALIKE},
    {"TruncateDiv", truncated_quotient, 2, .port = "z"},
    {"TruncateMod", map, 2, FX_MOD, .port = "z"},
    {"Xdivy", unless_zero, 2, FX_DIV, .port = "z"},
    {"Xlog1py", unless_zero, 2, FX_LOG1P, .port = "z"},
    {"Xlogy", unless_zero, 2, FX_LOG, .port = "z"},
    {"Zeta", map, 2, FX_ZETA, .port = "z"},
    {0},
};
