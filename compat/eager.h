/* The contexts, handles and ops of TensorFlow's eager API. */
#pragma once

#include "base/lock.h"
#include "description.h"
#include "tensor.h"
#include "tf/lower/session.h"

struct TFE_Context {
    fx_arena arena;
    pthread_mutex_t mutex; /* held while an op is lowered */
    fx_tf_session session;
    fx_table random_nodes;
    int threads;
};

/* A resource or a list exists only inside a graph. So its handle holds the node that gave it, and that node's inputs,
 * and they are lowered again with each op that takes it. */
struct TFE_TensorHandle {
    atomic_int references;
    TF_Tensor *tensor; /* NULL for a resource or a list */
    TF_DataType type;
    TF_Buffer node;
    int output, depth, input_count;
    TFE_TensorHandle *inputs[];
};

struct TFE_Op {
    TF_OperationDescription description;
    TFE_Context *context;
    FX_VECTOR(TFE_TensorHandle *) inputs;
};

/* Takes over the tensor, also when it gives NULL. */
TFE_TensorHandle *fx_compat_new_handle(TF_Tensor *tensor, int input_count);

FX_API void TFE_DeleteTensorHandle(TFE_TensorHandle *handle);

void fx_compat_drop_inputs(TFE_Op *op);

/* Whether an eager op can be of this type. */
bool fx_compat_is_eager_op(const char *type);
