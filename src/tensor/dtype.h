#pragma once

#include <flexor/flexor.h>

enum { FX_DTYPE_COUNT = FX_RESOURCE + 1 };

extern const uint8_t fx_dtype_sizes[FX_DTYPE_COUNT];

static inline bool fx_is_signed(fx_dtype dtype) {
    return dtype >= FX_INT8 && dtype <= FX_INT64;
}
static inline bool fx_is_integer(fx_dtype dtype) {
    return dtype >= FX_INT8 && dtype <= FX_UINT64;
}
static inline bool fx_is_float(fx_dtype dtype) {
    return dtype >= FX_FLOAT16 && dtype <= FX_FLOAT64;
}
static inline bool fx_is_complex(fx_dtype dtype) {
    return dtype == FX_COMPLEX64 || dtype == FX_COMPLEX128;
}
static inline bool fx_is_numeric(fx_dtype dtype) {
    return dtype >= FX_BOOL && dtype <= FX_COMPLEX128;
}
static inline bool fx_is_index(fx_dtype dtype) {
    return dtype == FX_INT32 || dtype == FX_INT64;
}

/* Whether values of this dtype are arrays of elements, unlike lists and resources. */
static inline bool fx_is_dense(fx_dtype dtype) {
    return dtype >= FX_BOOL && dtype <= FX_STRING;
}

/* The dtype that arithmetic on this one is done in. It holds every value of the narrower one. */
fx_dtype fx_compute_dtype(fx_dtype dtype);

/* Of the parts of a complex number. Any other dtype is its own. */
static inline fx_dtype fx_part_dtype(fx_dtype dtype) {
    return dtype == FX_COMPLEX64 ? FX_FLOAT32 : dtype == FX_COMPLEX128 ? FX_FLOAT64 : dtype;
}

/* Stores the lowest or highest finite value of a real dtype. */
void fx_dtype_extreme(fx_dtype dtype, bool highest, void *element);

/* Element `index` of an array of integers or booleans. A uint64 past INT64_MAX reads as INT64_MAX. */
static inline int64_t fx_integer_at(const void *data, fx_dtype dtype, int64_t index) {
    if (dtype == FX_INT32)
        return ((const int32_t *)data)[index];
    switch (dtype) {
    case FX_INT64: return ((const int64_t *)data)[index];
    case FX_INT8: return ((const int8_t *)data)[index];
    case FX_INT16: return ((const int16_t *)data)[index];
    case FX_UINT16: return ((const uint16_t *)data)[index];
    case FX_UINT32: return ((const uint32_t *)data)[index];
    case FX_UINT64: return ((const int64_t *)data)[index] < 0 ? INT64_MAX : ((const int64_t *)data)[index];
    default: return ((const uint8_t *)data)[index];
    }
}

/* Stores the low bits of a value. */
static inline void fx_set_integer(void *data, fx_dtype dtype, int64_t index, int64_t value) {
    switch (fx_dtype_sizes[dtype]) {
    case 1: ((uint8_t *)data)[index] = (uint8_t)value; break;
    case 2: ((uint16_t *)data)[index] = (uint16_t)value; break;
    case 4: ((uint32_t *)data)[index] = (uint32_t)value; break;
    default: ((int64_t *)data)[index] = value;
    }
}
