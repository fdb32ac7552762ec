#include "cpu/ops/projections.h"

fx_call fx_projection_call(const fx_call *call, int member, fx_tensor **inputs) {
    const fx_projection *own = &((const fx_projections *)call->attributes)->members[member];
    for (int i = 0; i < own->input_count; i++)
        inputs[i] = own->sources[i] < 0 ? call->outputs[~own->sources[i]] : call->inputs[own->sources[i]];
    return (fx_call){.op = own->op,
                     .attributes = own->attributes,
                     .origin = own->origin,
                     .inputs = inputs,
                     .input_count = own->input_count,
                     .outputs = call->outputs + member,
                     .output_count = 1,
                     .state = call->state,
                     .runtime = call->runtime};
}

fx_status fx_projections_shape(fx_call *call) {
    for (int i = 0; i < call->output_count; i++) {
        fx_tensor *inputs[FX_PROJECTION_INPUTS];
        fx_call member = fx_projection_call(call, i, inputs);
        fx_status status = member.op->shape(&member);
        if (status) {
            call->blame = member.blame ? member.blame : member.origin;
            return status;
        }
    }
    return FX_OK;
}

/* It goes by the name of what it stands for, which is what a profile shows. */
const fx_op fx_op_projections = {
    .name = "matmul", .attribute_size = sizeof(fx_projections), .shape = fx_projections_shape};

static fx_call member_with_state(const fx_call *call, int member, fx_tensor **inputs) {
    fx_call own = fx_projection_call(call, member, inputs);
    own.state = (fx_product_state *)call->state + member;
    return own;
}

static fx_status projections_prepare(fx_call *call) {
    for (int i = 0; i < call->output_count; i++) {
        fx_tensor *inputs[FX_PROJECTION_INPUTS];
        fx_call member = member_with_state(call, i, inputs);
        FX_TRY(fx_matmul_prepare(&member));
    }
    return FX_OK;
}

static fx_status projections_run(fx_call *call) {
    fx_product products[FX_MOST_PROJECTIONS];
    fx_map_job epilogues[FX_MOST_PROJECTIONS];
    for (int i = 0; i < call->output_count; i++) {
        fx_tensor *inputs[FX_PROJECTION_INPUTS];
        const fx_call member = member_with_state(call, i, inputs);
        fx_describe_matmul(&member, &products[i], &epilogues[i]);
    }
    return fx_products_run(products, call->output_count, call->runtime->threads, &call->runtime->pool);
}

_Static_assert((int)FX_MOST_PROJECTIONS <= FX_MOST_PRODUCTS, "the driver takes all members at once");

const fx_kernel fx_cpu_projections_kernels[] = {
    {.op = &fx_op_projections,
     .run = projections_run,
     .prepare = projections_prepare,
     .state_size = FX_MOST_PROJECTIONS * sizeof(fx_product_state)},
    {0},
};
