#include "cpu/kernel/map.h"

#include "graph/backend.h"
#include "ops/map/primitives.h"

typedef struct {
    fx_map_layout layout;
    fx_map_program program;
    fx_instruction code[];
} map_state;

#define STATE_SIZE(length) (sizeof(map_state) + (length) * sizeof(fx_instruction))

static fx_status plan_layout(const fx_call *call, map_state *state) {
    const fx_shape *shapes[FX_MAP_INPUTS];
    for (int i = 0; i < call->input_count; i++)
        shapes[i] = fx_input_shape(call, i);
    fx_map_plan(&state->layout, &call->outputs[0]->shape, call->input_count, shapes);
    return FX_OK;
}

static fx_status map_prepare(fx_call *call) {
    map_state *state = call->state;
    if (!state->program.code) {
        fx_term term = {((const fx_map_attributes *)call->attributes)->function, call->outputs[0]->dtype, {0, 1, 2}};
        fx_expression expression = {.terms = &term, .length = 1, .input_count = call->input_count};
        for (int i = 0; i < call->input_count; i++)
            expression.input_dtypes[i] = call->inputs[i]->dtype;
        fx_map_bind(&state->program, state->code, &expression);
    }
    return plan_layout(call, state);
}

static fx_status fused_map_prepare(fx_call *call) {
    map_state *state = call->state;
    fx_map_bind(&state->program, state->code, call->attributes);
    return plan_layout(call, state);
}

static fx_status map_run(fx_call *call) {
    const map_state *state = call->state;
    fx_tensor *out = call->outputs[0];
    fx_map_job job;
    job.program = &state->program;
    job.layout = &state->layout;
    for (int i = 0; i < call->input_count; i++) {
        const fx_tensor *input = call->inputs[i];
        job.inputs[i] = input->data;
        if (!out->buffer && input->dtype == out->dtype && input->count == out->count && fx_owns_input(call, i))
            fx_tensor_view(out, input, 0);
    }
    if (!out->buffer)
        FX_TRY(fx_allocate_output(call, 0));
    job.out = out->data;
    if (fx_map_run(&job, out->count, call->runtime->threads))
        return FX_OK;
    bool power = ((const fx_map_attributes *)call->attributes)->function == FX_POW; /* a fused map cannot fail */
    return power ? fx_reject("an integer is raised to a negative power") : fx_reject("an integer is divided by zero");
}

const fx_kernel fx_cpu_map_kernels[] = {
    {&fx_op_map, map_run, .prepare = map_prepare, .state_size = STATE_SIZE(1), .allocates = true,
     .any_true_byte = true},
    {&fx_op_fused_map, map_run, .prepare = fused_map_prepare, .state_size = STATE_SIZE(FX_MAP_LENGTH),
     .allocates = true, .any_true_byte = true},
    {0},
};
