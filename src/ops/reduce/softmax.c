#include "base/threads.h"
#include "ops/gradient/backward.h"
#include "ops/map.h"
#include "ops/reduce.h"

static fx_status softmax_shape(fx_call *call) {
    FX_TRY(fx_require_min_rank(call, 0, 1, "the input"));
    return fx_shape_as_input(call);
}

static void softmax_rows(void *context, int64_t begin, int64_t end) {
    const fx_call *call = context;
    const fx_softmax_attributes *attributes = call->attributes;
    const fx_tensor *input = call->inputs[0];
    int64_t length = input->shape.dims[input->shape.rank - 1];
    size_t offset = (size_t)(begin * length) * fx_element_size(input);
    attributes->rows((char *)call->outputs[0]->data + offset, (const char *)input->data + offset, end - begin, length,
                     attributes->logarithm);
}

static fx_status softmax_run(fx_call *call) {
    const fx_tensor *input = call->inputs[0];
    int64_t length = input->shape.dims[input->shape.rank - 1];
    if (input->count)
        fx_parallel_ranges(call->runtime->threads, input->count / length, 24 * length + 256, softmax_rows, call);
    return FX_OK;
}

static fx_value *softmax_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *given = back->given[0], *y = fx_recall_output(back, 0);
    if (((const fx_softmax_attributes *)back->node->attributes)->logarithm)
        return op_sub(b, given, op_mul(b, op_unary(b, FX_EXP, y), op_reduce(b, FX_SUM, given, fx_one_axis(-1), true)));
    return op_mul(b, y, op_sub(b, given, op_reduce(b, FX_SUM, op_mul(b, given, y), fx_one_axis(-1), true)));
}

const fx_op fx_op_softmax = {"softmax",     0,           sizeof(fx_softmax_attributes), 0,
                             softmax_shape, softmax_run, .gradient = softmax_gradient};

fx_value *op_softmax(fx_builder *b, fx_value *x, bool logarithm) {
    fx_softmax_attributes attributes = {fx_chosen_kernels()->softmax(fx_compute_dtype(x->dtype)), logarithm};
    if (!attributes.rows)
        fx_refuse_dtype(b, x->dtype);
    fx_value *wide = op_widen(b, x);
    return op_cast(b, fx_emit(b, &fx_op_softmax, &attributes, wide->dtype, FX_VALUES(wide)), x->dtype);
}
