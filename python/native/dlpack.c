/* Between tensors and a framework's arrays, through the table of C functions that DLPack 1.3 has their type offer. */
#include "native.h"

#include <stdlib.h>

enum { DLPACK_MAJOR = 1, DLPACK_MINOR = 3, ON_CPU = 1 };
enum { INTEGER, UNSIGNED, FLOAT, BRAIN_FLOAT = 4, COMPLEX, BOOLEAN };

typedef struct {
    void *data;
    int32_t device_kind, device, rank;
    uint8_t kind, bits;
    uint16_t lanes;
    const int64_t *shape, *strides; /* in elements */
    uint64_t offset;                /* in bytes */
} dl_view;

typedef struct dl_owner {
    uint32_t major, minor;
    void *context;
    void (*release)(struct dl_owner *self);
    uint64_t flags;
    dl_view view;
} dl_owner;

/* Each function returns 0, or sets a Python exception. */
struct dl_exchange {
    uint32_t major, minor;
    const void *older, *allocate, *export;
    int (*import)(dl_owner *owner, PyObject **array);
    int (*look_at)(PyObject *array, dl_view *view); /* may be NULL */
};

static uint8_t kind_of(fx_dtype dtype) {
    static const uint8_t kinds[FX_STRING] = {
        [FX_BOOL] = BOOLEAN,    [FX_UINT8] = UNSIGNED,    [FX_UINT16] = UNSIGNED,      [FX_UINT32] = UNSIGNED,
        [FX_UINT64] = UNSIGNED, [FX_FLOAT16] = FLOAT,     [FX_BFLOAT16] = BRAIN_FLOAT, [FX_FLOAT32] = FLOAT,
        [FX_FLOAT64] = FLOAT,   [FX_COMPLEX64] = COMPLEX, [FX_COMPLEX128] = COMPLEX};
    return kinds[dtype];
}

const dl_exchange *exchange_in(PyObject *capsule) {
    static const char name[] = "dlpack_exchange_api";
    const dl_exchange *exchange = PyCapsule_IsValid(capsule, name) ? PyCapsule_GetPointer(capsule, name) : NULL;
    return exchange && exchange->major == DLPACK_MAJOR && exchange->look_at ? exchange : NULL;
}

static bool is_dense(const dl_view *view) {
    int64_t step = 1;
    for (int axis = view->rank; view->strides && axis-- && step; step *= view->shape[axis])
        if (view->shape[axis] > 1 && view->strides[axis] != step)
            return false;
    return true;
}

bool borrow_exchanged(const dl_exchange *exchange, PyObject *array, fx_dtype dtype, bool is_read, fx_tensor **tensor) {
    dl_view view;
    if (dtype >= FX_STRING || exchange->look_at(array, &view)) {
        PyErr_Clear();
        return false;
    }
    if (view.device_kind != ON_CPU || view.kind != kind_of(dtype) || view.bits != 8 * fx_dtype_size(dtype) ||
        view.lanes != 1 || (is_read && !is_dense(&view)))
        return false;
    const void *data = !is_read ? no_elements() : view.data ? (const char *)view.data + view.offset : NULL;
    fx_status status = fx_tensor_wrap(dtype, view.rank, view.shape, data, tensor);
    fx_status_free(status);
    return !status;
}

static void release(dl_owner *owner) {
    fx_tensor_free(owner->context);
    free(owner);
}

PyObject *exchanged_array(const dl_exchange *exchange, fx_tensor *tensor) {
    const fx_dtype dtype = fx_tensor_dtype(tensor);
    if (dtype >= FX_STRING)
        return array_from_tensor(tensor);
    const int rank = fx_tensor_rank(tensor);
    const int64_t *shape = fx_tensor_shape(tensor);
    dl_owner *owner = malloc(sizeof *owner + (size_t)rank * sizeof(int64_t));
    if (!owner) {
        fx_tensor_free(tensor);
        return PyErr_NoMemory();
    }
    int64_t *strides = (int64_t *)(owner + 1);
    uint64_t step = 1; /* which may wrap if there are no elements */
    for (int axis = rank; axis--; step *= shape[axis] ? (uint64_t)shape[axis] : 1)
        strides[axis] = (int64_t)step;
    *owner = (dl_owner){DLPACK_MAJOR, DLPACK_MINOR, tensor, release,
                        .view = {fx_tensor_data(tensor), ON_CPU, 0, rank, kind_of(dtype),
                                 (uint8_t)(8 * fx_dtype_size(dtype)), 1, shape, strides}};
    PyObject *array = NULL;
    return exchange->import(owner, &array) ? NULL : array; /* NOLINT(clang-analyzer-unix.Malloc): it takes the owner */
}
