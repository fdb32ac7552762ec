#include "tensor.h"

#include <inttypes.h>
#include <string.h>

#include "tstring.h"

typedef void (*deallocator)(void *data, size_t size, void *argument);

typedef struct fx_storage {
    atomic_int references;
    void *data;
    size_t size;
    deallocator release;
    void *argument;
} storage;

FX_API size_t TF_DataTypeSize(TF_DataType type) {
    fx_dtype dtype = (int)type < FX_PB_REFERENCE_DTYPES ? fx_pb_dtype(type) : FX_UNKNOWN_DTYPE;
    bool is_narrow = (int)type >= FX_PB__DATA_TYPE__DT_FLOAT8_E5M2 && (int)type <= FX_PB__DATA_TYPE__DT_FLOAT4_E2M1FN;
    return fx_is_numeric(dtype) ? fx_dtype_size(dtype) : is_narrow;
}

/* -1 unless the shape is one that a tensor can have. */
static int64_t count_of(int rank, const int64_t *dims) {
    int64_t count = rank < 0 ? -1 : 1;
    for (int axis = 0; axis < rank; axis++)
        if (dims[axis] < 0 || __builtin_mul_overflow(count, dims[axis], &count))
            return -1;
    return count;
}

static void release(storage *memory) {
    if (--memory->references)
        return;
    if (memory->release)
        memory->release(memory->data, memory->size, memory->argument);
    fx_free(memory);
}

FX_API void TF_DeleteTensor(TF_Tensor *tensor) {
    if (!tensor)
        return;
    release(tensor->storage);
    fx_free(tensor->dims);
    fx_free(tensor);
}

static int64_t *copy_dims(const int64_t *dims, int rank) {
    int64_t *copy = fx_allocate_zeroed((size_t)rank + 1, sizeof *dims);
    for (int axis = 0; copy && axis < rank; axis++)
        copy[axis] = dims[axis];
    return copy;
}

static bool holds(const storage *memory, TF_DataType type, const int64_t *dims, int rank) {
    int64_t count = count_of(rank, dims);
    size_t element = TF_DataTypeSize(type);
    return count >= 0 && (!element || (size_t)count <= memory->size / element);
}

/* Takes over a reference to the storage, also when it gives NULL. */
static TF_Tensor *new_tensor(TF_DataType type, const int64_t *dims, int rank, storage *memory) {
    TF_Tensor *tensor = holds(memory, type, dims, rank) ? fx_allocate(sizeof *tensor) : NULL;
    int64_t *own_dims = tensor ? copy_dims(dims, rank) : NULL;
    if (!own_dims) {
        fx_free(tensor);
        release(memory);
        return NULL;
    }
    *tensor = (TF_Tensor){type, rank, own_dims, memory};
    return tensor;
}

static TF_Tensor *wrap(TF_DataType type, const int64_t *dims, int rank, storage given) {
    storage *memory = fx_allocate(sizeof *memory);
    if (!memory) {
        if (given.release)
            given.release(given.data, given.size, given.argument);
        return NULL;
    }
    *memory = given;
    return new_tensor(type, dims, rank, memory);
}

static void release_buffer(void *data, size_t size, void *buffer) {
    fx_buffer_release(buffer, NULL);
}

FX_API TF_Tensor *TF_AllocateTensor(TF_DataType type, const int64_t *dims, int rank, size_t size) {
    fx_buffer *buffer = fx_buffer_new(NULL, size);
    if (buffer && type == TF_STRING)
        memset(buffer->data, 0, size);
    return buffer ? wrap(type, dims, rank, (storage){1, buffer->data, size, release_buffer, buffer}) : NULL;
}

FX_API TF_Tensor *TF_NewTensor(TF_DataType type, const int64_t *dims, int rank, void *data, size_t size,
                               deallocator deallocate, void *argument) {
    size_t element = TF_DataTypeSize(type);
    if (!element || (uintptr_t)data % element == 0)
        return wrap(type, dims, rank, (storage){1, data, size, deallocate, argument});
    TF_Tensor *aligned = TF_AllocateTensor(type, dims, rank, size);
    if (aligned)
        memcpy(aligned->storage->data, data, size);
    if (deallocate)
        deallocate(data, size, argument);
    return aligned;
}

fx_status fx_compat_check_tensor(const TF_Tensor *tensor) {
    if (!tensor)
        return fx_reject("a tensor is NULL");
    return holds(tensor->storage, tensor->type, tensor->dims, tensor->rank)
               ? FX_OK
               : fx_reject("a tensor's %zu bytes do not fill the shape that TF_SetShape gave it",
                           tensor->storage->size);
}

TF_Tensor *fx_compat_share(const TF_Tensor *tensor) {
    /* Clients take NULL data for a failure, so no tensor that is handed out has it. */
    if (!tensor->storage->data && !TF_TensorElementCount(tensor))
        return TF_AllocateTensor(tensor->type, tensor->dims, tensor->rank, 0);
    tensor->storage->references++;
    return new_tensor(tensor->type, tensor->dims, tensor->rank, tensor->storage);
}

/* Consumes `fresh`. */
static void replace(TF_Tensor *tensor, TF_Tensor *fresh) {
    TF_Tensor old = *tensor;
    *tensor = *fresh;
    *fresh = old;
    TF_DeleteTensor(fresh);
}

/* It has no status, so a shape that the memory does not fill is refused when the tensor is used. */
FX_API void TF_SetShape(TF_Tensor *tensor, const int64_t *dims, int rank) {
    int64_t *own_dims = copy_dims(dims, (int)fx_max(rank, 0));
    if (!own_dims)
        return;
    fx_free(tensor->dims);
    tensor->dims = own_dims;
    tensor->rank = (int)fx_max(rank, 0);
}

FX_API void TF_TensorBitcastFrom(const TF_Tensor *from, TF_DataType type, TF_Tensor *to, const int64_t *dims, int rank,
                                 TF_Status *status) {
    if (!fx_compat_report(status, fx_compat_check_tensor(from)))
        return;
    size_t bytes = (size_t)TF_TensorElementCount(from) * TF_DataTypeSize(from->type), element = TF_DataTypeSize(type);
    if (!element || !TF_DataTypeSize(from->type) || bytes % element ||
        count_of(rank, dims) != (int64_t)(bytes / element)) {
        fx_compat_report(status, fx_reject("%zu bytes of %s cannot be %" PRId64 " elements of %s", bytes,
                                           fx_pb_dtype_name(from->type), count_of(rank, dims), fx_pb_dtype_name(type)));
        return;
    }
    from->storage->references++;
    TF_Tensor *cast = new_tensor(type, dims, rank, from->storage);
    fx_compat_report(status, cast ? FX_OK : fx_out_of_memory());
    if (cast)
        replace(to, cast);
}

FX_API TF_Tensor *TF_TensorMaybeMove(TF_Tensor *tensor) {
    return tensor->storage->references == 1 && tensor->storage->release == release_buffer ? tensor : NULL;
}

FX_API TF_DataType TF_TensorType(const TF_Tensor *tensor) {
    return tensor->type;
}

FX_API int TF_NumDims(const TF_Tensor *tensor) {
    return tensor->rank;
}

FX_API int64_t TF_Dim(const TF_Tensor *tensor, int axis) {
    return axis >= 0 && axis < tensor->rank ? tensor->dims[axis] : -1;
}

FX_API int64_t TF_TensorElementCount(const TF_Tensor *tensor) {
    return count_of(tensor->rank, tensor->dims);
}

FX_API size_t TF_TensorByteSize(const TF_Tensor *tensor) {
    return tensor->storage->size;
}

FX_API void *TF_TensorData(const TF_Tensor *tensor) {
    return tensor->storage->data;
}

FX_API bool TF_TensorIsAligned(const TF_Tensor *tensor) {
    return (uintptr_t)tensor->storage->data % FX_ALIGNMENT == 0;
}

FX_API size_t TF_TensorDefaultAlignment(void) {
    return FX_ALIGNMENT;
}

static TF_TString *string_at(void *data, size_t index) {
    return (TF_TString *)((char *)data + index * FX_TSTRING_BYTES);
}

/* Any byte but 0 is true. The caller's bytes are never changed. */
static void settle_booleans(fx_arena *arena, fx_tensor *view) {
    const uint8_t *bytes = view->data;
    uint8_t all = 0;
    for (int64_t i = 0; i < view->count; i++)
        all |= bytes[i];
    if (all > 1) {
        view->data = fx_arena_copy(arena, bytes, (size_t)view->count);
        fx_settle_booleans(view);
    }
}

fx_tensor *fx_compat_view(fx_arena *arena, const TF_Tensor *tensor) {
    fx_check(fx_compat_check_tensor(tensor));
    fx_tensor *view = FX_NEW(arena, fx_tensor, 1);
    *view = (fx_tensor){tensor->storage->data, .dtype = fx_pb_dtype(tensor->type)};
    if (!fx_is_dense(view->dtype) || (int)tensor->type > FX_PB_REFERENCE_DTYPES)
        fx_raise(fx_fail(FX_UNSUPPORTED, "a tensor of %s is not supported", fx_pb_dtype_name(tensor->type)));
    fx_shape shape = {0};
    for (int axis = 0; axis < tensor->rank; axis++)
        fx_shape_append(&shape, fx_dim_of(tensor->dims[axis]));
    fx_check(fx_tensor_set_shape(view, &shape));
    if (!view->count)
        view->data = view;
    if (view->dtype == FX_BOOL)
        settle_booleans(arena, view);
    if (view->dtype != FX_STRING)
        return view;
    if (tensor->storage->size / FX_TSTRING_BYTES != (size_t)view->count)
        fx_raise(fx_reject("a string tensor of %s has %zu bytes, which are not a TF_TString for each element",
                           FX_SHAPE(&shape), tensor->storage->size));
    fx_string *strings = view->data = FX_NEW(arena, fx_string, view->count);
    for (size_t i = 0; i < (size_t)view->count; i++)
        strings[i] = fx_tstring_get(string_at(tensor->storage->data, i));
    return view;
}

static void release_strings(void *data, size_t size, void *buffer) {
    for (size_t i = 0; i < size / FX_TSTRING_BYTES; i++)
        TF_StringDealloc(string_at(data, i));
    fx_buffer_release(buffer, NULL);
}

static TF_Tensor *hand_out_strings(const fx_tensor *tensor) {
    size_t count = (size_t)tensor->count;
    TF_Tensor *result = TF_AllocateTensor(TF_STRING, tensor->shape.dims, tensor->shape.rank, count * FX_TSTRING_BYTES);
    if (!result)
        return NULL;
    result->storage->release = release_strings;
    for (size_t i = 0; i < count; i++) {
        if (!fx_tstring_set(string_at(result->storage->data, i), ((const fx_string *)tensor->data)[i])) {
            TF_DeleteTensor(result);
            return NULL;
        }
    }
    return result;
}

TF_Tensor *fx_compat_hand_out(const fx_tensor *tensor, TF_DataType type) {
    if (tensor->dtype == FX_STRING)
        return hand_out_strings(tensor);
    fx_tensor kept;
    fx_status failure = fx_tensor_keep(&kept, tensor, NULL);
    fx_status_free(failure);
    return failure ? NULL
                   : wrap(type, kept.shape.dims, kept.shape.rank,
                          (storage){1, kept.data, fx_tensor_bytes(&kept), release_buffer, kept.buffer});
}

typedef struct {
    fx_arena arena;
    const TF_Buffer *bytes;
    TF_Tensor *tensor;
} decoding;

static void decode_tensor(void *context) {
    decoding *work = context;
    const TF_Buffer *bytes = work->bytes;
    const FxPb__Tensor *message = fx_pb_parse(&work->arena, &fx_pb__tensor__descriptor, bytes->data, bytes->length);
    if (!message || !message->dtype || message->dtype > FX_PB_REFERENCE_DTYPES)
        fx_raise(fx_reject("the %zu bytes are not a TensorProto", bytes->length));
    TF_Tensor *fresh = fx_compat_hand_out(fx_pb_tensor(&work->arena, message), (TF_DataType)message->dtype);
    if (!fresh)
        fx_raise(fx_out_of_memory());
    replace(work->tensor, fresh);
}

FX_API void TF_TensorFromProto(const TF_Buffer *from, TF_Tensor *to, TF_Status *status) {
    decoding work = {.bytes = from, .tensor = to};
    fx_status failure = fx_guard(decode_tensor, &work);
    /* What would be a damaged file elsewhere is a bad argument here. */
    fx_compat_report(status, failure ? fx_because(FX_NO_REASON, failure) : FX_OK);
    fx_arena_clear(&work.arena);
}
