#include "cpu/ops/norm.h"

#include "base/threads.h"
#include "cpu/kernel/kernels.h"
#include "cpu/kernel/norm_loops.h"
#include "graph/backend.h"

static fx_status norm_shape(fx_call *call) {
    FX_TRY(fx_require_min_rank(call, FX_NORM_ROWS, 1, "the input"));
    FX_TRY(fx_require_rank(call, FX_NORM_EPSILON, 0, "epsilon"));
    const fx_shape *rows = fx_input_shape(call, FX_NORM_ROWS);
    for (int i = FX_NORM_EPSILON + 1; i < call->input_count; i++) {
        const fx_shape *vector = fx_input_shape(call, i);
        if (vector->rank != 1 || !fx_require_equal(call, vector->dims[0], rows->dims[rows->rank - 1]))
            return fx_reject("cannot broadcast %s with %s", FX_SHAPE(rows), FX_SHAPE(vector));
    }
    return fx_shape_as_input(call);
}

const fx_op fx_op_layer_norm = {.name = "layer_norm",
                                .attribute_size = sizeof(fx_norm_attributes),
                                .shape = norm_shape,
                                .never_fails = fx_for_any_node};

const fx_op fx_op_rms_norm = {.name = "rms_norm",
                              .attribute_size = sizeof(fx_norm_attributes),
                              .shape = norm_shape,
                              .never_fails = fx_for_any_node};

static fx_status norm_run(fx_call *call) {
    const fx_norm_attributes *attributes = call->attributes;
    const fx_tensor *input = call->inputs[FX_NORM_ROWS];
    if (fx_owns_input(call, FX_NORM_ROWS))
        fx_tensor_view(call->outputs[0], input, 0);
    else
        FX_TRY(fx_allocate_output(call, 0));
    if (!input->count)
        return FX_OK;
    const bool by_variance = call->op == &fx_op_layer_norm;
    fx_norm_job job = {.out = call->outputs[0]->data,
                       .in = input->data,
                       .scale = attributes->scale_input ? call->inputs[attributes->scale_input]->data : NULL,
                       .offset = attributes->offset_input ? call->inputs[attributes->offset_input]->data : NULL,
                       .width = input->shape.dims[input->shape.rank - 1],
                       .epsilon = *(const float *)call->inputs[FX_NORM_EPSILON]->data,
                       .margin = attributes->margin,
                       .by_variance = by_variance,
                       .takes_off_mean = by_variance && !attributes->keeps_mean};
    fx_parallel_ranges(call->runtime->threads, input->count / job.width, 8 * job.width + 256,
                       fx_chosen_kernels()->norms->rows, &job);
    return FX_OK;
}

const fx_kernel fx_cpu_norm_kernels[] = {
    {&fx_op_layer_norm, norm_run, .allocates = true}, {&fx_op_rms_norm, norm_run, .allocates = true}, {0}};
