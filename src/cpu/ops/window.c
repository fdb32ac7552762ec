#include "cpu/kernel/window.h"

#include "graph/backend.h"
#include "ops/window/primitives.h"

static fx_window_job job_of(const fx_call *call) {
    return (fx_window_job){.window = call->plan,
                           .dtype = call->outputs[0]->dtype,
                           .out = call->outputs[0]->data,
                           .in = call->inputs[0]->data};
}

static fx_status pool_run(fx_call *call) {
    const fx_pool_attributes *attributes = call->attributes;
    fx_window_job job = job_of(call);
    job.weights = call->input_count > 1 ? call->inputs[1]->data : NULL;
    job.initial = &attributes->initial;
    if (call->outputs[0]->count)
        fx_window_run(&job, (fx_window_operation)attributes->operation, call->runtime->threads);
    return FX_OK;
}

static fx_status patches_run(fx_call *call) {
    const fx_window_job job = job_of(call);
    if (call->outputs[0]->count)
        fx_extract_patches(&job, call->runtime->threads);
    return FX_OK;
}

static fx_status add_patches_run(fx_call *call) {
    const fx_window_job job = job_of(call);
    if (!call->inputs[0]->count)
        memset(job.out, 0, fx_tensor_bytes(call->outputs[0]));
    else if (call->outputs[0]->count)
        fx_add_patches(&job, call->runtime->threads);
    return FX_OK;
}

const fx_kernel fx_cpu_window_kernels[] = {
    {.op = &fx_op_pool, .run = pool_run},
    {.op = &fx_op_patches, .run = patches_run},
    {.op = &fx_op_add_patches, .run = add_patches_run},
    {0},
};
