#include "eager.h"

#include "devices.h"
#include "session.h"

struct TFE_ContextOptions {
    int threads;
    TFE_ContextDevicePlacementPolicy policy;
};

static const TFE_ContextOptions default_options = {.policy = TFE_DEVICE_PLACEMENT_SILENT};

FX_API TFE_ContextOptions *TFE_NewContextOptions(void) {
    TFE_ContextOptions *options = fx_allocate(sizeof *options);
    if (options)
        *options = default_options;
    return options;
}

FX_API void TFE_DeleteContextOptions(TFE_ContextOptions *options) {
    fx_free(options);
}

FX_API void TFE_ContextOptionsSetConfig(TFE_ContextOptions *options, const void *bytes, size_t size,
                                        TF_Status *status) {
    fx_compat_report(status, fx_compat_configure(bytes, size, &options->threads));
}

/* An op is always done when it returns. */
FX_API void TFE_ContextOptionsSetAsync(TFE_ContextOptions *options, unsigned char wanted) {}

/* With one device, a policy is only there to be read back. */
FX_API void TFE_ContextOptionsSetDevicePlacementPolicy(TFE_ContextOptions *options,
                                                       TFE_ContextDevicePlacementPolicy policy) {
    options->policy = policy;
}

static void *reported(void *object, TF_Status *status) {
    fx_compat_report(status, object ? FX_OK : fx_out_of_memory());
    return object;
}

int64_t fx_compat_new_serial(void) {
    static _Atomic int64_t last;
    return ++last;
}

fx_status fx_compat_with_context(void *context, void (*body)(void *), void *argument) {
    pthread_mutex_t *mutex = &((TFE_Context *)context)->mutex;
    fx_lock(mutex);
    fx_status failure = fx_guard(body, argument);
    fx_unlock(mutex);
    return failure;
}

FX_API TFE_Context *TFE_NewContext(const TFE_ContextOptions *options, TF_Status *status) {
    TFE_Context *context = fx_allocate(sizeof *context);
    options = options ? options : &default_options;
    /* A variable gets its value from an op, so none is ever folded, and programs need no version. There is no model
     * here to confine: every path is the calling program's own. */
    if (context)
        *context = (TFE_Context){
            .serial = fx_compat_new_serial(),
            .threads = options->threads,
            .policy = options->policy,
            .programs = {.guard = fx_compat_with_context, .owner = context, .mutex = PTHREAD_MUTEX_INITIALIZER},
            .mutex = PTHREAD_MUTEX_INITIALIZER,
            .session = {.arena = &context->arena, .folder = "/", .state.weights = {&context->arena}},
            .library = {.arena = &context->arena, .producer = INT32_MAX}};
    return reported(context, status);
}

FX_API void TFE_DeleteContext(TFE_Context *context) {
    if (!context)
        return;
    fx_program_cache_clear(&context->programs);
    fx_arena_clear(&context->arena);
    fx_free(context);
}

/* TensorFlow's random streams are in the kernels that it caches, so each that has a seed starts again. */
FX_API void TFE_ContextClearCaches(TFE_Context *context) {
    fx_drop_programs(&context->programs);
    fx_lock(&context->mutex);
    for (int i = 0; i < context->seeded_streams.count; i++)
        context->seeded_streams.items[i]->low_counter = 0;
    fx_unlock(&context->mutex);
}

/* Unlike a pthread_t, it is not given to a later thread. */
static int64_t this_thread(void) {
    static _Thread_local int64_t serial;
    return serial ? serial : (serial = fx_compat_new_serial());
}

/* NULL if this thread has set none. Needs the lock. */
static fx_thread_policy *own_policy(const TFE_Context *context) {
    for (int i = 0; i < context->thread_policies.count; i++)
        if (context->thread_policies.items[i].thread == this_thread())
            return &context->thread_policies.items[i];
    return NULL;
}

typedef struct {
    TFE_Context *context;
    TFE_ContextDevicePlacementPolicy policy;
} choice;

static void set_policy(void *argument) {
    const choice *work = argument;
    fx_thread_policy *own = own_policy(work->context);
    if (own)
        own->policy = work->policy;
    else
        FX_PUSH(&work->context->arena, work->context->thread_policies, (fx_thread_policy){this_thread(), work->policy});
}

FX_API void TFE_ContextSetThreadLocalDevicePlacementPolicy(TFE_Context *context,
                                                           TFE_ContextDevicePlacementPolicy policy) {
    fx_status_free(fx_compat_with_context(context, set_policy, &(choice){context, policy}));
}

FX_API TFE_ContextDevicePlacementPolicy TFE_ContextGetDevicePlacementPolicy(TFE_Context *context) {
    fx_lock(&context->mutex);
    const fx_thread_policy *own = own_policy(context);
    const TFE_ContextDevicePlacementPolicy policy = own ? own->policy : context->policy;
    fx_unlock(&context->mutex);
    return policy;
}

/* TensorFlow would record the graphs that it makes of functions. Flexor makes none, so the RunMetadata is empty. */
FX_API void TFE_ContextEnableRunMetadata(TFE_Context *context) {}
FX_API void TFE_ContextDisableRunMetadata(TFE_Context *context) {}

FX_API void TFE_ContextExportRunMetadata(TFE_Context *context, TF_Buffer *buffer, TF_Status *status) {
    fx_compat_report(status, fx_compat_serialize_nothing(buffer));
}

/* A step bounds the life of TensorArrays and stacks, which here end with the function that made them. */
FX_API void TFE_ContextStartStep(TFE_Context *context) {}
FX_API void TFE_ContextEndStep(TFE_Context *context) {}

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

/* The one device lays a tensor out as the host does, so this is a copy of its shape. */
struct TFE_TensorDebugInfo {
    int rank;
    int64_t dims[];
};

FX_API TFE_TensorDebugInfo *TFE_TensorHandleTensorDebugInfo(TFE_TensorHandle *handle, TF_Status *status) {
    const int rank = TFE_TensorHandleNumDims(handle, status);
    if (rank < 0)
        return NULL;
    TFE_TensorDebugInfo *shape = fx_allocate(sizeof *shape + (size_t)rank * sizeof *shape->dims);
    if (!reported(shape, status))
        return NULL;
    for (shape->rank = 0; shape->rank < rank; shape->rank++)
        shape->dims[shape->rank] = handle->tensor->dims[shape->rank];
    return shape;
}

FX_API void TFE_DeleteTensorDebugInfo(TFE_TensorDebugInfo *shape) {
    fx_free(shape);
}

FX_API int TFE_TensorDebugInfoOnDeviceNumDims(TFE_TensorDebugInfo *shape) {
    return shape->rank;
}

FX_API int64_t TFE_TensorDebugInfoOnDeviceDim(TFE_TensorDebugInfo *shape, int axis) {
    return axis >= 0 && axis < shape->rank ? shape->dims[axis] : -1;
}

/* ---- Ops ---- */

FX_API TFE_Op *TFE_NewOp(TFE_Context *context, const char *type, TF_Status *status) {
    const bool is_function = !fx_compat_is_eager_op(type);
    if (is_function && !TFE_ContextHasFunction(context, type)) {
        fx_compat_report(status, fx_fail(FX_NOT_FOUND, FX_UNKNOWN_OP ", and the context has no such function", type));
        return NULL;
    }
    TFE_Op *op = fx_allocate_zeroed(1, sizeof *op);
    if (op) {
        op->context = context;
        op->is_function = is_function;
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

FX_API int TFE_OpGetFlatInputCount(const TFE_Op *op, TF_Status *status) {
    fx_compat_report(status, FX_OK);
    return op->inputs.count;
}

FX_API TFE_TensorHandle *TFE_OpGetFlatInput(const TFE_Op *op, int index, TF_Status *status) {
    const bool exists = index >= 0 && index < op->inputs.count;
    fx_compat_report(status,
                     exists ? FX_OK : fx_reject("an op with %d inputs has no input %d", op->inputs.count, index));
    return exists ? op->inputs.items[index] : NULL;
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
