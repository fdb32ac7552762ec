/* The contexts, handles and ops of TensorFlow's eager API. */
#pragma once

#include "base/lock.h"
#include "description.h"
#include "exec/cache.h"
#include "op_definition.h"
#include "ops/random.h"
#include "tensor.h"
#include "tf/lower/session.h"

typedef struct fx_thread_policy {
    int64_t thread;
    TFE_ContextDevicePlacementPolicy policy;
} fx_thread_policy;

struct TFE_Context {
    int64_t serial; /* which no other context of this process has had */
    int threads;
    TFE_ContextDevicePlacementPolicy policy;
    fx_program_cache programs;
    _Atomic int64_t library_version; /* rises when a function comes or goes */

    pthread_mutex_t mutex; /* guards the rest, and is held while an op is lowered */
    fx_arena arena;
    fx_tf_session session;
    fx_tf_graph library;    /* which has functions, and no nodes */
    fx_table registrations; /* how often each function has been added and not removed, by its name */
    fx_table lasting_nodes; /* by their encoding; see eager_lowering.c */
    FX_VECTOR(fx_stream *) seeded_streams;
    fx_table seeded; /* the same, by their addresses */
    FX_VECTOR(fx_thread_policy) thread_policies;
};

/* A variable, a table or a tokeniser, as the primitive that gives it. It belongs to its context. */
typedef struct fx_resource {
    int64_t context; /* its serial */
    const fx_op *op;
    const void *attributes[2];
} fx_resource;

struct TFE_TensorHandle {
    atomic_int references;
    TF_DataType type;
    TF_Tensor *tensor;    /* NULL for a resource or a list */
    fx_resource resource; /* whose op is NULL for a tensor or a list */

    /* A list exists only inside a graph. So its handle holds the node that gave it, and that node's inputs, and they
     * are lowered again with each op that takes it. */
    TF_Buffer node;
    const FxPb__OpDefinition *definition; /* of its op, or NULL for a function */
    int64_t execution;                    /* which the other outputs of that node share */
    int output, depth, input_count;
    TFE_TensorHandle *inputs[];
};

struct TFE_Op {
    TF_OperationDescription description;
    TFE_Context *context;
    bool is_function;
    FX_VECTOR(TFE_TensorHandle *) inputs;
};

/* Runs body under the lock of a TFE_Context, and a guard. */
fx_status fx_compat_with_context(void *context, void (*body)(void *argument), void *argument);

/* A number that no earlier call gave. */
int64_t fx_compat_new_serial(void);

/* Takes over the tensor, also when it gives NULL. */
TFE_TensorHandle *fx_compat_new_handle(TF_Tensor *tensor, int input_count);

FX_API void TFE_DeleteTensorHandle(TFE_TensorHandle *handle);
FX_API unsigned char TFE_ContextHasFunction(TFE_Context *context, const char *name);

void fx_compat_drop_inputs(TFE_Op *op);

/* Raises unless the op's attributes and inputs suit its definition. */
void fx_compat_check_eager_op(fx_arena *arena, const TFE_Op *op);

/* Whether an eager op can be of this type, with no function of that name. */
bool fx_compat_is_eager_op(const char *type);
