#include "graph/infer.h"
#include "ops/map.h"
#include "ops/order.h"
#include "ops/sequence.h"

static fx_status scan_shape(fx_call *call) {
    const fx_scan_attributes *attributes = call->attributes;
    FX_TRY(fx_resolve_axis(attributes->axis, fx_input_shape(call, 0)->rank, call->plan));
    return fx_shape_as_input(call);
}

static fx_status scan_run(fx_call *call) {
    const fx_scan_attributes *attributes = call->attributes;
    const fx_tensor *x = call->inputs[0];
    const int axis = *(const int *)call->plan;
    if (x->count)
        fx_scan_run(&(fx_scan){attributes->kind, x->dtype, attributes->exclusive, attributes->reverse,
                               call->outputs[0]->data, x->data, fx_shape_product(&x->shape, 0, axis),
                               x->shape.dims[axis], fx_shape_product(&x->shape, axis + 1, x->shape.rank)},
                    call->runtime->threads);
    return FX_OK;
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

const fx_op fx_op_scan = {"scan",     0,        sizeof(fx_scan_attributes), sizeof(int),
                          scan_shape, scan_run, .element = scan_element,    .measure = fx_sequence_extreme};

fx_value *op_scan(fx_builder *b, fx_scan_kind kind, fx_value *x, int64_t axis, bool exclusive, bool reverse) {
    if (!fx_can_scan(kind, fx_compute_dtype(x->dtype)))
        fx_refuse_dtype(b, x->dtype);
    fx_value *wide = op_widen(b, x);
    fx_scan_attributes attributes = {axis, kind, exclusive, reverse};
    return op_cast(b, fx_emit(b, &fx_op_scan, &attributes, wide->dtype, FX_VALUES(wide)), x->dtype);
}
