/* Timing a run step by step. */
#include "api/model.h"

fx_status fx_signature_profile(fx_signature *signature, fx_tensor *const *inputs, fx_step_timed timed, void *context) {
    size_t count = (size_t)signature->ports.outputs.count;
    fx_tensor **outputs = fx_allocate_zeroed(count + 1, sizeof(fx_tensor *));
    if (!outputs)
        return fx_out_of_memory();
    fx_time_steps(&(fx_step_timer){timed, context});
    fx_status status = fx_signature_run(signature, inputs, outputs);
    fx_time_steps(NULL);
    for (size_t i = 0; !status && i < count; i++)
        fx_tensor_free(outputs[i]);
    fx_free(outputs);
    return status;
}
