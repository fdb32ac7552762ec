#include "ops/reduce/reduce_picked.h"

#include "ops/index.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/shape.h"

static fx_value *is_picked(fx_builder *b, fx_value *x, fx_value *picked) {
    fx_value *all = op_positions(b, fx_integer(b, fx_rank(b, x)));
    return op_reduce(b, FX_MAX, op_equal(b, op_expand_dims(b, op_int64(b, picked), 1), all), fx_one_axis(0), false);
}

/* Each axis becomes two, of which the first has its size if it is picked, and the second if not. */
fx_value *op_spread_picked(fx_builder *b, fx_value *x, fx_value *picked, fx_axes *axes) {
    fx_value *mask = is_picked(b, x, picked), *sizes = op_shape(b, x, FX_INT64), *one = fx_integer(b, 1);
    fx_value *pairs = op_stack(b, 1, FX_VALUES(op_select(b, mask, sizes, one), op_select(b, mask, one, sizes)));
    if (2 * x->shape.rank > FX_MAX_RANK)
        fx_build_fail(b, FX_UNSUPPORTED, "past rank %d, its list of axes must not depend on the data", FX_MAX_RANK / 2);
    for (axes->count = 0; axes->count < x->shape.rank; axes->count++)
        axes->at[axes->count] = 2 * axes->count;
    return op_reshape(b, x, FX_VALUES(op_flatten(b, pairs)));
}

fx_value *op_drop_picked(fx_builder *b, fx_value *x, fx_value *picked) {
    fx_value *kept = op_flatten(b, op_nonzero(b, op_unary(b, FX_NOT, is_picked(b, x, picked))));
    fx_value *rank = op_sub(b, fx_integer(b, x->shape.rank), op_size(b, picked, 0));
    /* Through a range, so that the rank is known where the number of picked axes is. */
    kept = op_gather(b, op_ensure_size(b, kept, 0, rank), op_positions(b, rank), 0, 0);
    return op_reshape(b, x, FX_VALUES(op_gather(b, op_shape(b, x, FX_INT64), kept, 0, 0)));
}
