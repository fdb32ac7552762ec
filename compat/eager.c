#include "eager.h"

#include "devices.h"
#include "session.h"

struct TFE_ContextOptions {
    int threads;
};

FX_API TFE_ContextOptions *TFE_NewContextOptions(void) {
    return fx_allocate_zeroed(1, sizeof(TFE_ContextOptions));
}

FX_API void TFE_DeleteContextOptions(TFE_ContextOptions *options) {
    fx_free(options);
}

FX_API void TFE_ContextOptionsSetConfig(TFE_ContextOptions *options, const void *bytes, size_t size,
                                        TF_Status *status) {
    fx_compat_report(status, fx_compat_configure(bytes, size, &options->threads));
}

/* An op is always done when it returns, there is one device, and no program is cached. */
FX_API void TFE_ContextOptionsSetAsync(TFE_ContextOptions *options, unsigned char wanted) {}
FX_API void TFE_ContextOptionsSetDevicePlacementPolicy(TFE_ContextOptions *options,
                                                       TFE_ContextDevicePlacementPolicy policy) {}
FX_API void TFE_ContextClearCaches(TFE_Context *context) {}

static void *reported(void *object, TF_Status *status) {
    fx_compat_report(status, object ? FX_OK : fx_out_of_memory());
    return object;
}

FX_API TFE_Context *TFE_NewContext(const TFE_ContextOptions *options, TF_Status *status) {
    TFE_Context *context = fx_allocate(sizeof *context);
    /* There is no model here to confine: every path is the calling program's own. */
    if (context)
        *context = (TFE_Context){.mutex = PTHREAD_MUTEX_INITIALIZER,
                                 .session = {.arena = &context->arena, .folder = "/"},
                                 .threads = options ? options->threads : 0};
    return reported(context, status);
}

FX_API void TFE_DeleteContext(TFE_Context *context) {
    if (context)
        fx_arena_clear(&context->arena);
    fx_free(context);
}

/* ---- Handles ---- */

TFE_TensorHandle *fx_compat_new_handle(TF_Tensor *tensor, int input_count) {
    TFE_TensorHandle *handle = fx_allocate_zeroed(1, sizeof *handle + (size_t)input_count * sizeof *handle->inputs);
    if (!handle) {
        TF_DeleteTensor(tensor);
        return NULL;
    }
    handle->references = 1;
    handle->tensor = tensor;
    handle->type = tensor ? tensor->type : 0;
    return handle;
}

FX_API TFE_TensorHandle *TFE_NewTensorHandle(const TF_Tensor *tensor, TF_Status *status) {
    if (!fx_compat_report(status, fx_compat_check_tensor(tensor)))
        return NULL;
    TF_Tensor *shared = fx_compat_share(tensor);
    return reported(shared ? fx_compat_new_handle(shared, 0) : NULL, status);
}

FX_API void TFE_DeleteTensorHandle(TFE_TensorHandle *handle) {
    if (!handle || --handle->references)
        return;
    for (int i = 0; i < handle->input_count; i++)
        TFE_DeleteTensorHandle(handle->inputs[i]);
    fx_free((void *)handle->node.data);
    TF_DeleteTensor(handle->tensor);
    fx_free(handle);
}

static fx_status check_handle(const TFE_TensorHandle *handle) {
    return handle ? FX_OK : fx_reject("a tensor handle is NULL");
}

static bool is_valid(const TFE_TensorHandle *handle, TF_Status *status) {
    fx_compat_report(status, check_handle(handle));
    return handle;
}

FX_API TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle *handle) {
    return handle->type;
}

FX_API int TFE_TensorHandleNumDims(TFE_TensorHandle *handle, TF_Status *status) {
    return !is_valid(handle, status) ? -1 : handle->tensor ? handle->tensor->rank : 0;
}

FX_API int64_t TFE_TensorHandleNumElements(TFE_TensorHandle *handle, TF_Status *status) {
    return !is_valid(handle, status) ? -1 : handle->tensor ? TF_TensorElementCount(handle->tensor) : 1;
}

FX_API int64_t TFE_TensorHandleDim(TFE_TensorHandle *handle, int axis, TF_Status *status) {
    int rank = TFE_TensorHandleNumDims(handle, status);
    if (axis >= 0 && axis < rank)
        return handle->tensor->dims[axis];
    if (rank >= 0)
        fx_compat_report(status, fx_reject("a tensor of rank %d has no axis %d", rank, axis));
    return -1;
}

FX_API const char *TFE_TensorHandleDeviceName(TFE_TensorHandle *handle, TF_Status *status) {
    return is_valid(handle, status) ? FX_DEVICE_NAME : NULL;
}

FX_API const char *TFE_TensorHandleBackingDeviceName(TFE_TensorHandle *handle, TF_Status *status) {
    return TFE_TensorHandleDeviceName(handle, status);
}

FX_API TFE_TensorHandle *TFE_TensorHandleCopySharingTensor(TFE_TensorHandle *handle, TF_Status *status) {
    if (is_valid(handle, status))
        handle->references++;
    return handle;
}

FX_API TFE_TensorHandle *TFE_TensorHandleCopyToDevice(TFE_TensorHandle *handle, TFE_Context *context,
                                                      const char *device, TF_Status *status) {
    return fx_compat_report(status, fx_compat_check_device(device)) ? TFE_TensorHandleCopySharingTensor(handle, status)
                                                                    : NULL;
}

FX_API TF_Tensor *TFE_TensorHandleResolve(TFE_TensorHandle *handle, TF_Status *status) {
    if (!is_valid(handle, status))
        return NULL;
    if (handle->tensor)
        return reported(fx_compat_share(handle->tensor), status);
    fx_compat_report(status, fx_fail(FX_UNSUPPORTED, "a handle of %s has no tensor", fx_pb_dtype_name(handle->type)));
    return NULL;
}

/* ---- Ops ---- */

FX_API TFE_Op *TFE_NewOp(TFE_Context *context, const char *type, TF_Status *status) {
    if (!fx_compat_report(status, fx_compat_is_eager_op(type) ? FX_OK : fx_fail(FX_NOT_FOUND, FX_UNKNOWN_OP, type)))
        return NULL;
    TFE_Op *op = fx_allocate_zeroed(1, sizeof *op);
    if (op) {
        op->context = context;
        fx_description_start(&op->description, NULL, type, "");
    }
    return reported(op, status);
}

void fx_compat_drop_inputs(TFE_Op *op) {
    op->description.argument_count = 0;
    while (op->inputs.count)
        TFE_DeleteTensorHandle(op->inputs.items[--op->inputs.count]);
}

FX_API void TFE_DeleteOp(TFE_Op *op) {
    if (!op)
        return;
    fx_compat_drop_inputs(op);
    fx_description_clear(&op->description);
    fx_free(op);
}

FX_API const char *TFE_OpGetName(const TFE_Op *op, TF_Status *status) {
    return reported(op->description.node.op, status);
}

FX_API TFE_Context *TFE_OpGetContext(const TFE_Op *op, TF_Status *status) {
    return reported(op->context, status);
}

FX_API const char *TFE_OpGetDevice(const TFE_Op *op, TF_Status *status) {
    return reported(op->description.node.device, status);
}

FX_API void TFE_OpSetDevice(TFE_Op *op, const char *device, TF_Status *status) {
    TF_SetDevice(&op->description, device ? device : "");
    fx_compat_report(status, fx_description_failure(&op->description));
}

typedef struct {
    TFE_Op *op;
    TFE_TensorHandle **handles;
    int count;
} adding;

static void add_inputs(void *context) {
    const adding *work = context;
    for (int i = 0; i < work->count; i++) {
        fx_check(check_handle(work->handles[i]));
        FX_PUSH(&work->op->description.arena, work->op->inputs, work->handles[i]);
        work->handles[i]->references++;
    }
}

static TF_DataType type_of_handle(const void *handles, int index) {
    return ((TFE_TensorHandle *const *)handles)[index]->type;
}

FX_API void TFE_OpAddInput(TFE_Op *op, TFE_TensorHandle *handle, TF_Status *status) {
    if (fx_compat_report(status, fx_guard(add_inputs, &(adding){op, &handle, 1})))
        fx_description_infer(&op->description, (fx_argument){FX_SINGLE, &handle, type_of_handle});
}

FX_API void TFE_OpAddInputList(TFE_Op *op, TFE_TensorHandle **handles, int count, TF_Status *status) {
    if (fx_compat_report(status, fx_guard(add_inputs, &(adding){op, handles, count})))
        fx_description_infer(&op->description, (fx_argument){(int)fx_max(count, 0), handles, type_of_handle});
}
