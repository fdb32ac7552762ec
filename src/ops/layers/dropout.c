#include "ops/check.h"
#include "ops/layers.h"
#include "ops/map.h"
#include "ops/shape.h"

/* It draws in the compute dtype, since a narrow float has too few values in [0, 1) to meet the rate. */
fx_value *op_dropout(fx_builder *b, fx_value *x, fx_value *rate, fx_random source) {
    if (!fx_is_float(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    fx_value *wide = op_widen(b, x), *zero = op_like(b, wide, 0), *one = op_like(b, wide, 1);
    rate = op_cast(b, op_ensure_rank(b, rate, 0), wide->dtype);
    fx_value *fits = op_minimum(b, op_binary(b, FX_LESS_EQUAL, zero, rate), op_binary(b, FX_LESS_EQUAL, rate, one));
    rate = op_checked(b, rate, fits, "it needs a rate from 0 to 1", rate);
    fx_value *dropped = op_less(b, op_uniform(b, source, op_shape(b, x, FX_INT64), wide->dtype), rate);
    fx_value *share = op_select(b, op_less(b, rate, one), op_sub(b, one, rate), one);
    return op_cast(b, op_select(b, dropped, zero, op_div(b, wide, share)), x->dtype);
}
