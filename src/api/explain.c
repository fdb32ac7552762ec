/* Formulas are worked out on the host, which needs its own copies of a failed run's inputs that lie on a device. */
#include "api/model.h"
#include "api/tensor.h"
#include "cuda/cuda.h"

static fx_status copy_to_host(int count, fx_tensor *const *inputs, fx_tensor ***copies) {
    if (!(*copies = fx_allocate_zeroed((size_t)count + 1, sizeof(fx_tensor *))))
        return fx_out_of_memory();
    for (int i = 0; i < count; i++)
        if (inputs[i] && inputs[i]->device)
            FX_TRY(fx_tensor_copy_to(inputs[i], FX_NO_GPU, &(*copies)[i]));
        else
            (*copies)[i] = inputs[i];
    return FX_OK;
}

static void free_host_copies(int count, fx_tensor *const *inputs, fx_tensor **copies) {
    for (int i = 0; copies && i < count; i++)
        if (copies[i] != inputs[i])
            fx_tensor_free(copies[i]);
    fx_free(copies);
}

/* A copy may be what first finds that earlier work has failed, which must not be lost. */
fx_status fx_explain_on_host(fx_status failure, const fx_failed_run *run,
                             fx_status (*explain)(fx_status, const fx_failed_run *, void *), void *context) {
    if (!run->program->backend->host)
        return explain(failure, run, context);
    const int count = run->program->graph->root.parameters.count;
    fx_tensor **copies;
    fx_status refusal = copy_to_host(count, run->inputs, &copies);
    fx_failed_run on_host = *run;
    on_host.inputs = copies;
    if (!refusal)
        failure = explain(failure, &on_host, context);
    else if (fx_status_reason(refusal) == FX_FOUND_LATE)
        failure = fx_add_line(failure, "%s", fx_status_message(refusal));
    fx_status_free(refusal);
    free_host_copies(count, run->inputs, copies);
    return failure;
}
