/* Kernels that give sizes as values, and the check on data. */
#include <inttypes.h>
#include <string.h>

#include "cpu/kernel/map.h"
#include "graph/backend.h"
#include "ops/shape/primitives.h"

enum { MOST_SHOWN = 8 };

static fx_status store_size(fx_tensor *out, int index, int64_t size) {
    if (out->dtype == FX_INT32 && size > INT32_MAX)
        return fx_reject("the size %" PRId64 " does not fit in int32", size);
    fx_set_integer(out->data, out->dtype, index, size);
    return FX_OK;
}

static fx_status shape_run(fx_call *call) {
    const fx_shape *shape = fx_input_shape(call, 0);
    for (int axis = 0; axis < shape->rank; axis++)
        FX_TRY(store_size(call->outputs[0], axis, shape->dims[axis]));
    return FX_OK;
}

static fx_status count_run(fx_call *call) {
    return store_size(call->outputs[0], 0, *(const fx_dim *)call->plan);
}

static fx_status formulas_run(fx_call *call) {
    memcpy(call->outputs[0]->data, call->plan, fx_tensor_bytes(call->outputs[0]));
    return FX_OK;
}

static void add_number(fx_text *text, const fx_tensor *tensor, int64_t index) {
    double real = 0;
    fx_convert(&real, FX_FLOAT64, (const char *)tensor->data + (size_t)index * fx_element_size(tensor), tensor->dtype,
               1);
    fx_text_add(text, fx_is_float(tensor->dtype) ? "%g" : "%.0f", real);
}

static fx_status checked_run(fx_call *call) {
    const fx_tensor *holds = call->inputs[1], *shown = call->inputs[2];
    const char *failed = memchr(holds->data, 0, (size_t)holds->count);
    if (!failed)
        return fx_run_view(call);
    const int64_t index = failed - (const char *)holds->data;
    const bool alike = fx_shape_same(&holds->shape, &shown->shape);
    fx_text text = {0};
    if (alike)
        add_number(&text, shown, index);
    if (alike && shown->shape.rank)
        fx_text_add(&text, " at %s", FX_POSITION(&shown->shape, index));
    for (int64_t i = 0; !alike && i < fx_min(shown->count, MOST_SHOWN); i++) {
        fx_text_add(&text, i ? ", " : "[");
        add_number(&text, shown, i);
    }
    if (!alike)
        fx_text_add(&text, !shown->count ? "[]" : shown->count > MOST_SHOWN ? ", ...]" : "]");
    fx_status failure = fx_reject("%s, but it has %s", *(const char *const *)call->attributes, fx_text_string(&text));
    fx_text_free(&text);
    return failure;
}

const fx_kernel fx_cpu_shape_kernels[] = {{&fx_op_shape, shape_run, .any_true_byte = true},
                                          {&fx_op_count, count_run, .any_true_byte = true},
                                          {&fx_op_formulas, formulas_run},
                                          {&fx_op_checked, checked_run, .allocates = true},
                                          {0}};
