/* The lists of ops and kernels. */
#include "datasets.h"
#include "eager.h"
#include "graph.h"
#include "saving.h"
#include "tf/lower/library.h"

typedef struct {
    fx_arena arena;
    TF_Graph *graph;
    const char *type; /* NULL for all */
    TF_Buffer *buffer;
} query;

static void write_definition(void *context) {
    const query *asked = context;
    const void *definition = fx_compat_op_definition(asked->type);
    const FxPb__Function *function = definition ? NULL : fx_tf_function(&asked->graph->tf, asked->type);
    if (!definition && !function)
        fx_raise(fx_fail(FX_NOT_FOUND, FX_UNDEFINED_OP, asked->type));
    fx_check(fx_compat_serialize(function ? function->signature : definition, asked->buffer));
}

FX_API void TF_GraphGetOpDef(TF_Graph *graph, const char *type, TF_Buffer *buffer, TF_Status *status) {
    fx_compat_report(
        status, fx_compat_locked(graph, write_definition, &(query){.graph = graph, .type = type, .buffer = buffer}));
}

/* On a failure, the buffer is NULL. */
static fx_status new_list(void (*write)(void *), const char *type, TF_Buffer **buffer) {
    query asked = {.type = type, .buffer = TF_NewBuffer()};
    fx_status failure = asked.buffer ? fx_guard(write, &asked) : fx_out_of_memory();
    fx_arena_clear(&asked.arena);
    if (failure)
        TF_DeleteBuffer(asked.buffer);
    *buffer = failure ? NULL : asked.buffer;
    return failure;
}

static void write_ops(void *context) {
    query *asked = context;
    FX_VECTOR(FxPb__OpDefinition *) ops = {0};
    const char *name;
    for (size_t i = 0; (name = fx_compat_op_name_at(i)); i++)
        FX_PUSH(&asked->arena, ops, (FxPb__OpDefinition *)fx_compat_op_definition(name));
    const FxPb__OpList list = {PROTOBUF_C_MESSAGE_INIT(&fx_pb__op_list__descriptor), (size_t)ops.count, ops.items};
    fx_check(fx_compat_serialize(&list, asked->buffer));
}

FX_API TF_Buffer *TF_GetAllOpList(void) {
    TF_Buffer *buffer;
    fx_status_free(new_list(write_ops, NULL, &buffer));
    return buffer;
}

/* Each op that can run has one kernel, for all its dtypes. */
static void write_kernels(void *context) {
    query *asked = context;
    FX_VECTOR(FxPb__Kernel *) kernels = {0};
    const char *name;
    for (size_t i = 0; (name = fx_compat_op_name_at(i)); i++) {
        if (asked->type && strcmp(name, asked->type) != 0)
            continue;
        if (!fx_tf_find_op(name) && !fx_compat_is_saving_op(name) && !fx_compat_is_eager_op(name) &&
            !fx_compat_is_dataset_op(name))
            continue;
        FxPb__Kernel *kernel = fx_pb_new(&asked->arena, &fx_pb__kernel__descriptor);
        kernel->op = (char *)name;
        kernel->device_type = "CPU";
        FX_PUSH(&asked->arena, kernels, kernel);
    }
    const FxPb__KernelList list = {PROTOBUF_C_MESSAGE_INIT(&fx_pb__kernel_list__descriptor), (size_t)kernels.count,
                                   kernels.items};
    fx_check(fx_compat_serialize(&list, asked->buffer));
}

FX_API TF_Buffer *TF_GetRegisteredKernelsForOp(const char *type, TF_Status *status) {
    TF_Buffer *buffer;
    fx_compat_report(status, new_list(write_kernels, type, &buffer));
    return buffer;
}

FX_API TF_Buffer *TF_GetAllRegisteredKernels(TF_Status *status) {
    return TF_GetRegisteredKernelsForOp(NULL, status);
}
