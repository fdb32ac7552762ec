#include "ops/layout/primitives.h"

/* A wider element takes up the last axis, and narrower ones make a new one. */
static fx_status bitcast_shape(fx_call *call) {
    const int from = (int)fx_element_size(call->inputs[0]), to = fx_dtype_sizes[*(const fx_dtype *)call->attributes];
    fx_shape shape = *fx_input_shape(call, 0);
    if (from > to)
        fx_shape_append(&shape, from / to);
    if (from < to && (!shape.rank || !fx_require_equal(call, shape.dims[--shape.rank], to / from)))
        return fx_reject("the last axis of %s must have the size %d", FX_SHAPE(fx_input_shape(call, 0)), to / from);
    return fx_set_output(call, 0, &shape);
}

const fx_op fx_op_bitcast = {
    .name = "bitcast", .attribute_size = sizeof(fx_dtype), .shape = bitcast_shape, .never_fails = fx_for_any_node};

fx_value *op_bitcast(fx_builder *b, fx_value *x, fx_dtype dtype) {
    if (!fx_is_numeric(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    if (!fx_is_numeric(dtype) || dtype == FX_BOOL)
        fx_refuse_dtype(b, dtype);
    return dtype == x->dtype ? x : fx_emit(b, &fx_op_bitcast, &dtype, dtype, FX_VALUES(x));
}
