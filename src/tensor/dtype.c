#include "tensor/dtype.h"

#include <float.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Flexor reads TensorFlow's little-endian tensors in place."
#endif

const uint8_t fx_dtype_sizes[FX_DTYPE_COUNT] = {
    [FX_BOOL] = 1,    [FX_INT8] = 1,      [FX_INT16] = 2,       [FX_INT32] = 4,
    [FX_INT64] = 8,   [FX_UINT8] = 1,     [FX_UINT16] = 2,      [FX_UINT32] = 4,
    [FX_UINT64] = 8,  [FX_FLOAT16] = 2,   [FX_BFLOAT16] = 2,    [FX_FLOAT32] = 4,
    [FX_FLOAT64] = 8, [FX_COMPLEX64] = 8, [FX_COMPLEX128] = 16, [FX_STRING] = sizeof(fx_string),
};

size_t fx_dtype_size(fx_dtype dtype) {
    return (unsigned)dtype < FX_DTYPE_COUNT ? fx_dtype_sizes[dtype] : 0;
}

const char *fx_dtype_name(fx_dtype dtype) {
    static const char *const names[FX_DTYPE_COUNT] = {
        "unknown", "bool",     "int8",    "int16",   "int32",     "int64",      "uint8",  "uint16", "uint32",  "uint64",
        "float16", "bfloat16", "float32", "float64", "complex64", "complex128", "string", "list",   "resource"};
    return names[(unsigned)dtype < FX_DTYPE_COUNT ? dtype : FX_UNKNOWN_DTYPE];
}

fx_dtype fx_compute_dtype(fx_dtype dtype) {
    switch (dtype) {
    case FX_INT8:
    case FX_INT16:
    case FX_UINT8:
    case FX_UINT16: return FX_INT32;
    case FX_UINT32: return FX_INT64;
    case FX_FLOAT16:
    case FX_BFLOAT16: return FX_FLOAT32;
    default: return dtype;
    }
}

void fx_dtype_extreme(fx_dtype dtype, bool highest, void *element) {
    if (dtype == FX_FLOAT32) {
        *(float *)element = highest ? FLT_MAX : -FLT_MAX;
    } else if (dtype == FX_FLOAT64) {
        *(double *)element = highest ? DBL_MAX : -DBL_MAX;
    } else if (fx_is_float(dtype)) {
        *(uint16_t *)element = (uint16_t)((dtype == FX_FLOAT16 ? 0x7bff : 0x7f7f) | (highest ? 0 : 0x8000));
    } else if (fx_is_signed(dtype)) {
        int64_t most = INT64_MAX >> (64 - 8 * fx_dtype_sizes[dtype]);
        fx_set_integer(element, dtype, 0, highest ? most : -most - 1);
    } else {
        fx_set_integer(element, dtype, 0, !highest ? 0 : dtype == FX_BOOL ? 1 : -1);
    }
}
