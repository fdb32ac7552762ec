/* Finding extremes, sorting and searching. */
#include <float.h>

#include "cpu/kernel/isa/vector.h"
#include "cpu/kernel/order_loops.h"

enum { COLUMN_TILE = 256, FILTER_BLOCK = 32, LEAST_BATCH = 16, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

/* A key is an unsigned integer that rises with the element. Both zeros have one key, and NaN has the highest. */
INLINE uint32_t key_f32(float x) {
    uint32_t bits;
    x += 0.0F;
    memcpy(&bits, &x, sizeof bits);
    return x != x ? UINT32_MAX : bits ^ (-(bits >> 31) | UINT32_C(1) << 31);
}

INLINE uint64_t key_f64(double x) {
    uint64_t bits;
    x += 0.0;
    memcpy(&bits, &x, sizeof bits);
    return x != x ? UINT64_MAX : bits ^ (-(bits >> 63) | UINT64_C(1) << 63);
}

INLINE uint32_t key_i32(int32_t x) {
    return (uint32_t)x ^ UINT32_C(1) << 31;
}
INLINE uint64_t key_i64(int64_t x) {
    return (uint64_t)x ^ UINT64_C(1) << 63;
}
INLINE uint64_t key_u64(uint64_t x) {
    return x;
}

/* POSITION is as wide as an element, and ITEM twice as wide. */
#define POSITION int32_t
#define ITEM uint64_t

#define T float
#define SUFFIX f32
#define LOWEST (-FLT_MAX)
#define HIGHEST FLT_MAX
#include "cpu/kernel/isa/order.inc"

#define T int32_t
#define SUFFIX i32
#define LOWEST INT32_MIN
#define HIGHEST INT32_MAX
#include "cpu/kernel/isa/order.inc"

#undef POSITION
#undef ITEM
#define POSITION int64_t
#define ITEM unsigned __int128

#define T double
#define SUFFIX f64
#define LOWEST (-DBL_MAX)
#define HIGHEST DBL_MAX
#include "cpu/kernel/isa/order.inc"

#define T int64_t
#define SUFFIX i64
#define LOWEST INT64_MIN
#define HIGHEST INT64_MAX
#include "cpu/kernel/isa/order.inc"

#define T uint64_t
#define SUFFIX u64
#define LOWEST 0
#define HIGHEST UINT64_MAX
#include "cpu/kernel/isa/order.inc"

const fx_order_loops *const FOR_ISA(fx_order_loops)[FX_DTYPE_COUNT] = {[FX_INT32] = &loops_i32,
                                                                       [FX_INT64] = &loops_i64,
                                                                       [FX_UINT64] = &loops_u64,
                                                                       [FX_FLOAT32] = &loops_f32,
                                                                       [FX_FLOAT64] = &loops_f64};
