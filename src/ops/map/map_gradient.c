/* The gradients of elementwise functions. A slope comes from the result where it can, so the operand need not stay. */
#include <math.h>

#include "ops/gradient/backward.h"
#include "ops/map/primitives.h"

static fx_value *times(fx_builder *b, double factor, fx_value *x) {
    return op_mul(b, x, op_like(b, x, factor));
}

static fx_value *plus(fx_builder *b, double term, fx_value *x) {
    return op_add(b, x, op_like(b, x, term));
}

static fx_value *from_one(fx_builder *b, fx_value *x) {
    return op_sub(b, op_like(b, x, 1), x);
}

static fx_value *reciprocal(fx_builder *b, fx_value *x) {
    return op_div(b, op_like(b, x, 1), x);
}

static fx_value *square(fx_builder *b, fx_value *x) {
    return op_mul(b, x, x);
}

static fx_value *negated(fx_builder *b, fx_value *x) {
    return op_unary(b, FX_NEG, x);
}

/* x, but `instead` where `probe` is `at`. */
static fx_value *unless_at(fx_builder *b, fx_value *x, fx_value *probe, double at, double instead) {
    return op_select(b, op_equal(b, probe, op_like(b, probe, at)), op_like(b, x, instead), x);
}

static fx_value *bessel_slope(fx_builder *b, fx_function function, fx_value *x, fx_value *y) {
    /* The functions come in pairs, of order 0 and of order 1. */
    const bool first_order = (function - FX_BESSEL_I0E) % 2;
    fx_value *other = op_unary(b, first_order ? function - 1 : function + 1, x);
    fx_value *slope = first_order ? op_div(b, y, unless_at(b, x, x, 0, 1)) : NULL;
    switch (function) {
    case FX_BESSEL_I0E: return op_sub(b, other, op_mul(b, y, op_unary(b, FX_SIGN, x)));
    case FX_BESSEL_I1E:
        return unless_at(b, op_sub(b, op_sub(b, other, slope), op_mul(b, y, op_unary(b, FX_SIGN, x))), x, 0, 0.5);
    case FX_BESSEL_K0E: return op_sub(b, y, other);
    case FX_BESSEL_K1E: return op_sub(b, op_sub(b, y, slope), other);
    case FX_BESSEL_J1: return unless_at(b, op_sub(b, other, slope), x, 0, 0.5);
    case FX_BESSEL_Y1: return op_sub(b, other, slope);
    default: return negated(b, other);
    }
}

static fx_value *unary_slope(fx_builder *b, fx_function function, fx_value *x, fx_value *y) {
    switch (function) {
    case FX_ABS: return op_unary(b, FX_SIGN, x);
    case FX_SQRT: return op_div(b, op_like(b, y, 0.5), y);
    case FX_RSQRT: return op_mul(b, square(b, y), times(b, -0.5, y));
    case FX_EXP: return y;
    case FX_EXPM1: return op_unary(b, FX_EXP, x);
    case FX_LOG: return reciprocal(b, x);
    case FX_LOG1P: return reciprocal(b, plus(b, 1, x));
    case FX_SIN: return op_unary(b, FX_COS, x);
    case FX_COS: return negated(b, op_unary(b, FX_SIN, x));
    case FX_TANH: return from_one(b, square(b, y));
    case FX_SIGMOID: return op_mul(b, y, from_one(b, y));
    case FX_ERF:
    case FX_ERFC:
        return times(b, function == FX_ERF ? M_2_SQRTPI : -M_2_SQRTPI, op_unary(b, FX_EXP, negated(b, square(b, x))));
    case FX_TAN: return plus(b, 1, square(b, y));
    case FX_ASIN: return op_unary(b, FX_RSQRT, from_one(b, square(b, x)));
    case FX_ACOS: return negated(b, op_unary(b, FX_RSQRT, from_one(b, square(b, x))));
    case FX_ATAN: return reciprocal(b, plus(b, 1, square(b, x)));
    case FX_SINH: return op_unary(b, FX_COSH, x);
    case FX_COSH: return op_unary(b, FX_SINH, x);
    case FX_ASINH: return reciprocal(b, op_unary(b, FX_COSH, y));
    case FX_ACOSH: return reciprocal(b, op_unary(b, FX_SINH, y));
    case FX_ATANH: return reciprocal(b, from_one(b, square(b, x)));
    case FX_LGAMMA: return op_unary(b, FX_DIGAMMA, x);
    case FX_DIGAMMA: return op_binary(b, FX_POLYGAMMA, op_like(b, x, 1), x);
    case FX_ERFINV: return times(b, 1 / M_2_SQRTPI, op_unary(b, FX_EXP, square(b, y)));
    case FX_NORMAL_QUANTILE: return times(b, sqrt(2 * M_PI), op_unary(b, FX_EXP, times(b, 0.5, square(b, y))));
    case FX_DAWSON: return from_one(b, times(b, 2, op_mul(b, x, y)));
    case FX_EXPONENTIAL_INTEGRAL: return op_div(b, op_unary(b, FX_EXP, x), x);
    case FX_FRESNEL_COS: return op_unary(b, FX_COS, times(b, M_PI_2, square(b, x)));
    case FX_FRESNEL_SIN: return op_unary(b, FX_SIN, times(b, M_PI_2, square(b, x)));
    case FX_SPENCE: return unless_at(b, op_div(b, op_unary(b, FX_LOG, x), from_one(b, x)), x, 1, -1);
    default: return bessel_slope(b, function, x, y);
    }
}

static fx_value *power_slope(fx_builder *b, int input, fx_value *base, fx_value *exponent, fx_value *power) {
    if (!input)
        return op_mul(b, exponent, op_binary(b, FX_POW, base, unless_at(b, plus(b, -1, exponent), exponent, 0, 0)));
    fx_value *usable = fx_is_complex(base->dtype)
                           ? unless_at(b, base, base, 0, 1)
                           : op_select(b, op_less(b, op_like(b, base, 0), base), base, op_like(b, base, 1));
    return op_mul(b, power, op_unary(b, FX_LOG, usable));
}

/* (exponent - 1) log(x), with 0 for an exponent of 1 even where x is 0. */
static fx_value *log_power(fx_builder *b, fx_value *exponent, fx_value *logarithm) {
    return unless_at(b, op_mul(b, plus(b, -1, exponent), logarithm), exponent, 1, 0);
}

/* Of the functions that have one only in their last operand. */
static fx_value *last_slope(fx_builder *b, fx_function function, fx_value *const *in) {
    if (function == FX_ZETA)
        return op_mul(b, negated(b, in[0]), op_binary(b, FX_ZETA, plus(b, 1, in[0]), in[1]));
    if (function == FX_POLYGAMMA)
        return op_binary(b, FX_POLYGAMMA, plus(b, 1, in[0]), in[1]);
    fx_value *x = in[fx_function_arity(function) - 1];
    fx_value *common = op_sub(b, log_power(b, in[0], op_unary(b, FX_LOG, x)), op_unary(b, FX_LGAMMA, in[0]));
    if (function != FX_INCOMPLETE_BETA)
        return times(b, function == FX_LOWER_GAMMA ? 1 : -1, op_unary(b, FX_EXP, op_sub(b, common, x)));
    fx_value *gammas = op_sub(b, op_unary(b, FX_LGAMMA, op_add(b, in[0], in[1])), op_unary(b, FX_LGAMMA, in[1]));
    fx_value *rest = log_power(b, in[1], op_unary(b, FX_LOG1P, negated(b, x)));
    return op_unary(b, FX_EXP, op_add(b, op_add(b, common, gammas), rest));
}

static fx_value *slope_of(fx_builder *b, fx_function function, int input, fx_value *const *in, fx_value *out) {
    switch (function) {
    case FX_MUL: return in[!input];
    case FX_DIV: return negated(b, op_div(b, out, in[1]));
    case FX_MOD:
    case FX_FLOOR_MOD: return op_unary(b, FX_ROUND, op_div(b, op_sub(b, out, in[0]), in[1]));
    case FX_POW: return power_slope(b, input, in[0], in[1], out);
    case FX_ATAN2: return op_div(b, input ? negated(b, in[0]) : in[1], op_add(b, square(b, in[0]), square(b, in[1])));
    case FX_HYPOT: return op_div(b, in[input], unless_at(b, out, out, 0, 1));
    default: break;
    }
    if (fx_function_arity(function) == 1)
        return unary_slope(b, function, in[0], out);
    if (input < fx_function_arity(function) - 1)
        fx_refuse_gradient(b, "an operand before the last");
    return last_slope(b, function, in);
}

static fx_value *where(fx_builder *b, fx_value *condition, bool holds, fx_value *given) {
    return op_select(b, condition, holds ? given : op_like(b, given, 0), holds ? op_like(b, given, 0) : given);
}

/* The sign of a complex number can only rotate. */
static fx_value *of_direction(fx_builder *b, fx_value *given, fx_value *x, fx_value *y) {
    fx_value *angle = op_imaginary(b, op_mul(b, op_conjugate(b, y), given));
    return op_div(b, op_complex(b, op_like(b, angle, 0), angle), op_conjugate(b, unless_at(b, x, x, 0, 1)));
}

/* In the result's shape. What it recalls and does not use is never saved. */
static fx_value *chain(fx_builder *b, fx_backward *back, fx_function function, int input) {
    fx_value *given = back->given[0];
    switch (function) {
    case FX_CAST: return op_cast(b, given, back->node->inputs[0]->dtype);
    case FX_NEG: return negated(b, given);
    case FX_ADD: return given;
    case FX_SUB: return input ? negated(b, given) : given;
    case FX_NEXT_AFTER: return input ? NULL : given;
    case FX_SIGN:
        return fx_is_complex(given->dtype) ? of_direction(b, given, fx_recall_input(back, 0), fx_recall_output(back, 0))
                                           : NULL;
    case FX_FLOOR:
    case FX_CEIL:
    case FX_ROUND:
    case FX_FLOOR_DIV: return NULL;
    case FX_IMAGINARY: return op_complex(b, op_like(b, given, 0), given);
    case FX_COMPLEX: return input ? op_imaginary(b, given) : op_real(b, given);
    case FX_SELECT: return where(b, fx_recall_input(back, 0), input == 1, given);
    case FX_RELU: return where(b, op_less(b, op_like(b, given, 0), fx_recall_output(back, 0)), true, given);
    default: break;
    }
    const int last = back->node->input_count - 1;
    fx_value *in[] = {fx_recall_input(back, 0), fx_recall_input(back, last > 0), fx_recall_input(back, last)};
    if (function == FX_MINIMUM || function == FX_MAXIMUM) /* a tie goes to the first */
        return where(b, op_binary(b, FX_LESS_EQUAL, in[function == FX_MAXIMUM], in[function == FX_MINIMUM]), !input,
                     given);
    if (!input && (function == FX_DIV || function == FX_MOD || function == FX_FLOOR_MOD))
        return function == FX_DIV ? op_div(b, given, op_conjugate(b, in[1])) : given;
    fx_value *gradient = op_mul(b, given, op_conjugate(b, slope_of(b, function, input, in, fx_recall_output(back, 0))));
    if (function != FX_SQRT && function != FX_RSQRT)
        return gradient;
    /* As in TensorFlow, a gradient of 0 stays 0 where the slope of a root is not finite. Elsewhere the product stands,
     * since its derivative by the gradient is the slope even at 0. */
    fx_value *zero = op_select(b, op_equal(b, gradient, gradient), gradient, given);
    return op_select(b, op_equal(b, given, op_like(b, given, 0)), zero, gradient);
}

fx_value *fx_map_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *gradient = chain(b, back, fx_function_of(back->node), input);
    return gradient && back->node->input_count > 1 ? fx_unbroadcast(b, back, gradient, input, 0) : gradient;
}
