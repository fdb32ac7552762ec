#include "ops/norm.h"

#include <math.h>

#include "ops/check.h"
#include "ops/gradient/backward.h"

/* Squares of magnitudes between this and its reciprocal can be summed in float32 as they are. */
static const double safe_to_square = 0x1p40;

static fx_value *magnitude(fx_builder *b, fx_value *x) {
    return fx_is_complex(x->dtype) ? op_binary(b, FX_HYPOT, op_real(b, x), op_imaginary(b, x))
                                   : op_unary(b, FX_ABS, op_widen(b, x));
}

static fx_value *differs_from(fx_builder *b, fx_value *x, double number) {
    return op_binary(b, FX_NOT_EQUAL, x, op_like(b, x, number));
}

static fx_value *is_between(fx_builder *b, fx_value *x, double low, double high) {
    return op_minimum(b, op_less(b, op_like(b, x, low), x), op_less(b, x, op_like(b, x, high)));
}

/* A result whose reduced axes were kept, as the caller wants it. */
static fx_value *finished(fx_builder *b, fx_value *result, const fx_value *x, fx_axes axes, bool keep) {
    return op_cast(b, keep || !axes.count ? result : op_squeeze(b, result, axes), fx_part_dtype(x->dtype));
}

/* Of values that are not negative. The greatest of none is 0, and they have no least. */
static fx_value *extreme(fx_builder *b, fx_value *x, bool greatest, fx_axes axes) {
    if (greatest)
        return op_maximum(b, op_reduce(b, FX_MAX, x, axes, true), op_like(b, x, 0));
    fx_value *count = op_count(b, x, axes, FX_INT64);
    x = op_checked(b, x, op_less(b, fx_integer(b, 0), count), "it needs elements to take the least of", count);
    return op_reduce(b, FX_MIN, x, axes, true);
}

/* x to a power, with a slope of 0 at 0. */
static fx_value *power(fx_builder *b, fx_value *x, double exponent) {
    fx_value *nonzero = differs_from(b, x, 0), *base = op_harmless_unless(b, nonzero, x);
    fx_value *raised =
        exponent == 0.5 ? op_unary(b, FX_SQRT, base) : op_binary(b, FX_POW, base, op_like(b, x, exponent));
    return op_select(b, nonzero, raised, op_like(b, x, exponent > 0 ? 0 : INFINITY));
}

/* Not by way of the magnitude, whose kink would spoil the second derivative at an element that is 0. */
static fx_value *scaled_squares(fx_builder *b, fx_value *x, fx_value *scale) {
    fx_value *real = op_div(b, op_cast(b, x, scale->dtype), scale), *squares = op_mul(b, real, real);
    if (!fx_is_complex(x->dtype))
        return squares;
    fx_value *imaginary = op_div(b, op_imaginary(b, x), scale);
    return op_add(b, squares, op_mul(b, imaginary, imaginary));
}

/* The norm of x is `scale` times that of x / scale for any scale, so the scale needs no gradient. Squares are left
 * unscaled where that is safe, which keeps a norm such as that of [5, 12] exact. */
static fx_value *root_of_powers(fx_builder *b, fx_value *x, double order, fx_axes axes) {
    fx_value *sizes = magnitude(b, x), *one = op_like(b, sizes, 1);
    fx_value *scale = op_reduce(b, order > 0 ? FX_MAX : FX_MIN, op_stop_gradient(b, sizes), axes, true);
    scale = op_select(b, is_between(b, scale, 0, INFINITY), scale, one);
    if (order == 2)
        scale = op_select(b, is_between(b, scale, 1 / safe_to_square, safe_to_square), one, scale);
    fx_value *terms = order == 2 ? scaled_squares(b, x, scale) : power(b, op_div(b, sizes, scale), order);
    return op_mul(b, power(b, op_reduce(b, FX_SUM, terms, axes, true), 1 / order), scale);
}

fx_value *op_vector_norm(fx_builder *b, fx_value *x, double order, fx_axes axes, bool keep) {
    fx_value *sizes = magnitude(b, x);
    if (order == 0)
        sizes = op_cast(b, differs_from(b, sizes, 0), sizes->dtype);
    fx_value *norm = isinf(order)               ? extreme(b, sizes, order > 0, axes)
                     : order == 0 || order == 1 ? op_reduce(b, FX_SUM, sizes, axes, true)
                                                : root_of_powers(b, x, order, axes);
    return finished(b, norm, x, axes, keep);
}

fx_value *op_extreme_sum(fx_builder *b, fx_value *x, bool greatest, int summed, int over, bool keep) {
    fx_value *sums = op_reduce(b, FX_SUM, magnitude(b, x), fx_one_axis(summed), true);
    return finished(b, extreme(b, sums, greatest, fx_one_axis(over)), x, (fx_axes){2, {summed, over}}, keep);
}

fx_value *op_logsumexp(fx_builder *b, fx_value *x, fx_axes axes, bool keep) {
    if (!fx_is_float(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    fx_value *wide = op_widen(b, x), *shift = op_reduce(b, FX_MAX, op_stop_gradient(b, wide), axes, true);
    shift = op_select(b, is_between(b, shift, -INFINITY, INFINITY), shift, op_like(b, shift, 0));
    fx_value *sum = op_reduce(b, FX_SUM, op_unary(b, FX_EXP, op_sub(b, wide, shift)), axes, true);
    fx_value *nonzero = differs_from(b, sum, 0), *logarithm = op_unary(b, FX_LOG, op_harmless_unless(b, nonzero, sum));
    return finished(b, op_select(b, nonzero, op_add(b, logarithm, shift), op_like(b, sum, -INFINITY)), x, axes, keep);
}
