#include "graph/backend.h"

#include "base/float_mode.h"
#include "base/watch.h"

fx_status fx_run_view(fx_call *call) {
    fx_tensor_view(call->outputs[0], call->inputs[0], 0);
    return FX_OK;
}

static fx_status run_nothing(fx_call *call) {
    return FX_OK;
}

const fx_kernel *fx_find_kernel(const fx_backend *backend, const fx_op *op) {
    static const fx_kernel view = {.run = fx_run_view, .allocates = true};
    static const fx_kernel nothing = {.run = run_nothing, .allocates = true};
    if (op->flags & FX_SHAPE_ONLY)
        return &nothing;
    return op->flags & FX_VIEW ? &view : op->host_kernel ? op->host_kernel : backend->kernel_for(op);
}

void fx_call_bind(fx_call *call, const fx_backend *backend, fx_arena *arena) {
    if (!(call->kernel = fx_find_kernel(backend, call->op)))
        fx_raise(fx_fail(FX_UNSUPPORTED, "the %s back end has no kernel for %s", backend->name, call->op->name));
    call->plan = fx_arena_array(arena, 1, call->op->plan_size);
    call->state = fx_arena_array(arena, 1, call->kernel->state_size);
}

fx_status fx_call_once(const fx_graph *graph, fx_call *call) {
    FX_TRY(fx_call_prepare(call));
    fx_float_mode before = fx_switch_float_mode(graph->flushes_denormals ? FX_FLUSHING_MODE : fx_get_float_mode());
    fx_status status = fx_call_run(call);
    fx_set_float_mode(before);
    if (!*fx_watch_flag())
        return status;
    fx_status_free(status);
    return fx_watch_poll();
}
