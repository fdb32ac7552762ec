#include <math.h>

#include "ops/gradient/backward.h"
#include "ops/order/primitives.h"
#include "ops/shape/sequence.h"

static fx_status scan_shape(fx_call *call) {
    const fx_scan_attributes *attributes = call->attributes;
    FX_TRY(fx_resolve_axis(attributes->axis, fx_input_shape(call, 0)->rank, call->plan));
    return fx_shape_as_input(call);
}

static fx_dim scan_element(fx_call *call, int output, int64_t index) {
    const fx_scan_attributes *attributes = call->attributes;
    const fx_shape *shape = fx_input_shape(call, 0);
    const int axis = *(const int *)call->plan;
    const int64_t inner = fx_shape_product(shape, axis + 1, shape->rank), own = index / inner % shape->dims[axis];
    fx_dim total = attributes->kind == FX_SCAN_PRODUCT;
    for (int64_t i = 0; i < shape->dims[axis]; i++) {
        if (i == own ? attributes->exclusive : (i > own) != attributes->reverse)
            continue;
        fx_dim element = fx_input_element(call, 0, index + (i - own) * inner);
        total = attributes->kind == FX_SCAN_PRODUCT ? fx_dim_mul(total, element) : fx_dim_add(total, element);
    }
    return total;
}

static fx_value *scan_back(fx_builder *b, const fx_scan_attributes *along, fx_scan_kind kind, fx_value *x) {
    return op_scan(b, kind, x, along->axis, along->exclusive, !along->reverse);
}

/* The sum of given * exp(x - y) over the results that x is part of, where `given` is positive, by way of logarithms. */
static fx_value *positive_shares(fx_builder *b, const fx_scan_attributes *along, fx_value *given, fx_value *x,
                                 fx_value *y) {
    fx_value *counts = op_minimum(b, op_less(b, op_like(b, x, 0), given), op_less(b, op_like(b, x, -INFINITY), y));
    fx_value *terms = op_sub(b, op_unary(b, FX_LOG, op_harmless_unless(b, counts, given)), y);
    terms = op_select(b, counts, terms, op_like(b, x, -INFINITY));
    return op_unary(b, FX_EXP, op_add(b, x, scan_back(b, along, FX_SCAN_LOG_SUM_EXP, terms)));
}

static fx_value *scan_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_scan_attributes *along = back->node->attributes;
    fx_value *given = back->given[0];
    if (along->kind == FX_SCAN_SUM)
        return scan_back(b, along, FX_SCAN_SUM, given);
    fx_value *x = op_conjugate(b, fx_recall_input(back, 0)), *y = op_conjugate(b, fx_recall_output(back, 0));
    if (along->kind == FX_SCAN_LOG_SUM_EXP)
        return op_sub(b, positive_shares(b, along, given, x, y),
                      positive_shares(b, along, op_unary(b, FX_NEG, given), x, y));
    /* Dividing an element out fails for 0. Only the first of those has a gradient, from the products without it. */
    fx_value *one = op_like(b, x, 1), *zero = op_equal(b, x, op_like(b, x, 0));
    fx_value *seen = op_scan(b, FX_SCAN_SUM, op_cast(b, zero, FX_INT64), along->axis, true, along->reverse);
    fx_value *first = op_minimum(b, zero, op_equal(b, seen, fx_integer(b, 0)));
    fx_value *without =
        op_scan(b, FX_SCAN_PRODUCT, op_select(b, first, one, x), along->axis, along->exclusive, along->reverse);
    return op_select(b, first, scan_back(b, along, FX_SCAN_SUM, op_mul(b, given, without)),
                     op_div(b, scan_back(b, along, FX_SCAN_SUM, op_mul(b, given, y)), op_select(b, zero, one, x)));
}

const fx_op fx_op_scan = {.name = "scan",
                          .attribute_size = sizeof(fx_scan_attributes),
                          .plan_size = sizeof(int),
                          .shape = scan_shape,
                          .element = scan_element,
                          .measure = fx_sequence_extreme,
                          .gradient = scan_gradient};

fx_value *op_scan(fx_builder *b, fx_scan_kind kind, fx_value *x, int64_t axis, bool exclusive, bool reverse) {
    if (kind == FX_SCAN_LOG_SUM_EXP ? !fx_is_float(x->dtype) : !fx_is_numeric(x->dtype) || x->dtype == FX_BOOL)
        fx_refuse_dtype(b, x->dtype);
    fx_value *wide = op_widen(b, x);
    fx_scan_attributes attributes = {axis, kind, exclusive, reverse};
    return op_cast(b, fx_emit(b, &fx_op_scan, &attributes, wide->dtype, FX_VALUES(wide)), x->dtype);
}
