#include "ops/check.h"

#include "graph/infer.h"
#include "ops/gradient/backward.h"
#include "ops/shape/primitives.h"

static fx_status checked_shape(fx_call *call) {
    const fx_value *holds = call->node ? call->node->inputs[1] : NULL;
    if (holds)
        call->node->checks = true;
    for (int64_t i = 0; holds && (holds->constant || holds->elements) && i < fx_shape_count(&holds->shape); i++)
        if (!fx_infer_require(call, fx_input_element(call, 1, i)))
            return fx_reject("%s", *(const char *const *)call->attributes);
    return fx_shape_as_input(call);
}

const fx_op fx_op_checked = {.name = "checked",
                             .flags = FX_ANY_RANK | FX_NEVER_WRAPS,
                             .attribute_size = sizeof(const char *),
                             .shape = checked_shape,
                             .element = fx_element_of_input,
                             .measure = fx_measure_of_input,
                             .gradient = fx_same_gradient};

fx_value *op_checked(fx_builder *b, fx_value *x, fx_value *holds, const char *message, fx_value *shown) {
    fx_expect_dense(b, x);
    fx_expect_dtype(b, holds, FX_BOOL);
    return fx_emit(b, &fx_op_checked, &message, x->dtype, FX_VALUES(x, holds, shown));
}
