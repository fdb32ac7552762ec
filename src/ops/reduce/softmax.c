#include "ops/gradient/backward.h"
#include "ops/layers.h"
#include "ops/map.h"
#include "ops/reduce/primitives.h"

static fx_status softmax_shape(fx_call *call) {
    FX_TRY(fx_require_min_rank(call, 0, 1, "the input"));
    return fx_shape_as_input(call);
}

static fx_value *softmax_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *given = back->given[0], *y = fx_recall_output(back, 0);
    if (((const fx_softmax_attributes *)back->node->attributes)->logarithm)
        return op_sub(b, given, op_mul(b, op_unary(b, FX_EXP, y), op_reduce(b, FX_SUM, given, fx_one_axis(-1), true)));
    return op_mul(b, y, op_sub(b, given, op_reduce(b, FX_SUM, op_mul(b, given, y), fx_one_axis(-1), true)));
}

const fx_op fx_op_softmax = {.name = "softmax",
                             .attribute_size = sizeof(fx_softmax_attributes),
                             .shape = softmax_shape,
                             .gradient = softmax_gradient};

fx_value *op_softmax(fx_builder *b, fx_value *x, bool logarithm) {
    if (!fx_softmax_takes(fx_compute_dtype(x->dtype)))
        fx_refuse_dtype(b, x->dtype);
    fx_value *wide = op_widen(b, x);
    return op_cast(b, fx_emit(b, &fx_op_softmax, &(fx_softmax_attributes){logarithm}, wide->dtype, FX_VALUES(wide)),
                   x->dtype);
}
