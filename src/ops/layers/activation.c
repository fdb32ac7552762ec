#include <math.h>

#include "ops/gradient/backward.h"
#include "ops/layers.h"

/* The limit comes first, so that it takes the gradient of a tie. */
fx_value *op_relu6(fx_builder *b, fx_value *x) {
    return op_minimum(b, op_like(b, x, 6), op_unary(b, FX_RELU, x));
}

fx_value *op_leaky_relu(fx_builder *b, fx_value *x, fx_value *alpha) {
    return op_select(b, op_less(b, op_like(b, x, 0), x), x, op_mul(b, x, op_cast(b, alpha, x->dtype)));
}

static fx_value *exponential_unit(fx_builder *b, fx_value *input, bool scaled) {
    fx_value *x = op_widen(b, input), *above = x, *negative = op_less(b, x, op_like(b, x, 0));
    fx_value *below = op_unary(b, FX_EXPM1, op_harmless_unless(b, negative, x));
    if (scaled) {
        above = op_mul(b, above, op_like(b, x, FX_SELU_SCALE));
        below = op_mul(b, below, op_like(b, x, FX_SELU_LIMIT));
    }
    return op_cast(b, op_select(b, negative, below, above), input->dtype);
}

fx_value *op_elu(fx_builder *b, fx_value *x) {
    return exponential_unit(b, x, false);
}

fx_value *op_selu(fx_builder *b, fx_value *x) {
    return exponential_unit(b, x, true);
}

fx_value *op_gelu(fx_builder *b, fx_value *x) {
    fx_value *wide = op_widen(b, x), *tail = op_unary(b, FX_ERFC, op_mul(b, wide, op_like(b, wide, -M_SQRT1_2)));
    return op_cast(b, op_mul(b, op_mul(b, wide, op_like(b, wide, 0.5)), tail), x->dtype);
}

/* As a sigmoid, which keeps the negative tail that 1 + tanh rounds away. */
fx_value *op_gelu_by_tanh(fx_builder *b, fx_value *x) {
    fx_value *wide = op_widen(b, x),
             *bend = op_mul(b, op_mul(b, wide, wide), op_like(b, wide, 2 * FX_GELU_SLOPE * FX_GELU_CUBIC));
    fx_value *logit = op_mul(b, wide, op_add(b, bend, op_like(b, wide, 2 * FX_GELU_SLOPE)));
    return op_cast(b, op_mul(b, wide, op_unary(b, FX_SIGMOID, logit)), x->dtype);
}

fx_value *op_silu(fx_builder *b, fx_value *x) {
    fx_value *wide = op_widen(b, x);
    return op_cast(b, op_mul(b, wide, op_unary(b, FX_SIGMOID, wide)), x->dtype);
}

/* -|x| is written as a minimum, whose slope at 0 makes that of the whole a half. */
fx_value *op_softplus(fx_builder *b, fx_value *x) {
    fx_value *wide = op_widen(b, x), *small = op_unary(b, FX_EXP, op_minimum(b, wide, op_unary(b, FX_NEG, wide)));
    return op_cast(b, op_add(b, op_unary(b, FX_RELU, wide), op_unary(b, FX_LOG1P, small)), x->dtype);
}

fx_value *op_softsign(fx_builder *b, fx_value *x) {
    return op_div(b, x, op_add(b, op_unary(b, FX_ABS, x), op_like(b, x, 1)));
}
