#include "ops/check.h"

#include <string.h>

#include "cpu/kernel/map.h"
#include "graph/infer.h"
#include "ops/gradient/backward.h"
#include "ops/shape.h"

enum { MOST_SHOWN = 8 };

static const char *message_of(const fx_call *call) {
    return *(const char *const *)call->attributes;
}

static fx_status checked_shape(fx_call *call) {
    const fx_value *holds = call->node ? call->node->inputs[1] : NULL;
    if (holds)
        call->node->checks = true;
    for (int64_t i = 0; holds && (holds->constant || holds->elements) && i < fx_shape_count(&holds->shape); i++)
        if (!fx_infer_require(call, fx_input_element(call, 1, i)))
            return fx_reject("%s", message_of(call));
    return fx_shape_as_input(call);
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
    fx_status failure = fx_reject("%s, but it has %s", message_of(call), fx_text_string(&text));
    fx_text_free(&text);
    return failure;
}

static fx_dim checked_element(fx_call *call, int output, int64_t index) {
    return fx_input_element(call, 0, index);
}

const fx_op fx_op_checked = {"checked",
                             FX_ANY_RANK | FX_ALLOCATES | FX_NEVER_WRAPS,
                             sizeof(const char *),
                             0,
                             checked_shape,
                             checked_run,
                             .element = checked_element,
                             .measure = fx_measure_of_input,
                             .gradient = fx_same_gradient};

fx_value *op_checked(fx_builder *b, fx_value *x, fx_value *holds, const char *message, fx_value *shown) {
    fx_expect_dense(b, x);
    fx_expect_dtype(b, holds, FX_BOOL);
    return fx_emit(b, &fx_op_checked, &message, x->dtype, FX_VALUES(x, holds, shown));
}
