/* A back end: the code that runs primitives on one kind of processor. It is bound when a program is compiled, so a
 * graph holds none of it. */
#pragma once

#include "graph/op.h"

/* What kernels may use while they run. Serves one thread at a time. */
typedef struct fx_runtime {
    fx_pool pool;
    fx_arena strings; /* for the bytes of new strings, through fx_arena_try; cleared after the run */
    int threads;
    struct fx_device_run *device_run; /* in a program for a device */
} fx_runtime;

/* How one primitive runs. It may rely on all that the primitive's shape rule checked, and never raises. */
typedef struct fx_kernel {
    const fx_op *op;
    fx_status (*run)(fx_call *call);

    /* Optional. It follows each run of the shape rule, and fills call->state, which starts as zeros. */
    fx_status (*prepare)(fx_call *call);
    size_t state_size;

    /* Of a kernel that only rearranges a weight: allocates and gives back its one input, from its one output. */
    fx_status (*undo)(fx_call *call);
    bool rounds; /* what that gives back is only near the input */

    bool allocates;     /* the run gives the outputs their memory, which may be an input's */
    bool any_true_byte; /* it takes any byte but 0 as true, and gives 0 or 1, so a caller's booleans need no scan */
} fx_kernel;

typedef struct fx_backend {
    const char *name;
    const struct fx_backend *host; /* NULL unless this is the start of an fx_device (graph/device.h) */

    /* NULL if it has none for the op. */
    const fx_kernel *(*kernel_for)(const fx_op *op);

    /* A list of its own passes that need each map to be a node still; or NULL. */
    const struct fx_pass *before_fusion;

    /* Its own passes, which follow those of src/pass; or NULL. May raise. */
    void (*optimise)(fx_graph *graph);

    /* Casts elements in host memory. False if there is no such cast. A device has none. */
    bool (*convert)(void *out, fx_dtype to, const void *in, fx_dtype from, int64_t count);
} fx_backend;

/* ---- For kernels ---- */

static inline fx_status fx_allocate_output(fx_call *call, int output) {
    return fx_tensor_allocate(call->outputs[output], &call->runtime->pool);
}

static inline fx_status fx_create_output(fx_call *call, int output, const fx_shape *shape) {
    FX_TRY(fx_tensor_set_shape(call->outputs[output], shape));
    return fx_allocate_output(call, output);
}

/* Whether nothing else will read this input's buffer, so that the run may write to it. */
static inline bool fx_owns_input(const fx_call *call, int input) {
    return input < 32 && (call->dying >> input & 1) && fx_buffer_is_unique(call->inputs[input]->buffer);
}

/* For a kernel that allocates: its one output shares the elements of its first input. */
fx_status fx_run_view(fx_call *call);

/* ---- For those who run kernels ---- */

/* NULL if there is none. */
const fx_kernel *fx_find_kernel(const fx_backend *backend, const fx_op *op);

/* Gives a call that has its op a kernel, and zeroed room for its plan and state. May raise. */
void fx_call_bind(fx_call *call, const fx_backend *backend, fx_arena *arena);

/* Whenever an input's shape has changed. */
static inline fx_status fx_call_prepare(fx_call *call) {
    FX_TRY(call->op->shape(call));
    return call->kernel->prepare ? call->kernel->prepare(call) : FX_OK;
}

static inline fx_status fx_call_run(fx_call *call) {
    if (!call->kernel->allocates && !(call->op->flags & FX_DATA_SIZED))
        for (int i = 0; i < call->output_count; i++)
            FX_TRY(fx_allocate_output(call, i));
    return call->kernel->run(call);
}

/* Both, outside a program, in the floating-point mode that the graph's program has. It fails if it is stopped. */
fx_status fx_call_once(const fx_graph *graph, fx_call *call);
