/* One loop for each scalar function and compute dtype. */
#include <math.h>

#include "base/stop.h"
#include "cpu/kernel/isa/exponential.h"
#include "cpu/kernel/isa/loop.h"

#define T float
#define SUFFIX f32
VECTOR_LOOP(gelu_loop, gelu_f32(x))
VECTOR_LOOP(gelu_by_tanh_loop, gelu_by_tanh_f32(x))
VECTOR_LOOP(times_sigmoid_loop, times_sigmoid_f32(x, y))
#define OWN_LOOPS [FX_GELU] = gelu_loop, [FX_GELU_BY_TANH] = gelu_by_tanh_loop, [FX_TIMES_SIGMOID] = times_sigmoid_loop
#define SLEEF SLEEF_F32
#define LIBM(name) name##f
#include "cpu/kernel/isa/map_float.inc"

#define T double
#define SUFFIX f64
#define OWN_LOOPS
#define SLEEF SLEEF_F64
#define LIBM(name) name
#include "cpu/kernel/isa/map_float.inc"

#define T int32_t
#define SUFFIX i32
#include "cpu/kernel/isa/map_integer.inc"

#define T int64_t
#define SUFFIX i64
#include "cpu/kernel/isa/map_integer.inc"

#define T uint64_t
#define SUFFIX u64
#include "cpu/kernel/isa/map_integer.inc"

/* Any byte but 0 is true, and each result is 0 or 1. */
SCALAR_LOOP(not_bool, uint8_t, uint8_t, !x)
SCALAR_LOOP(and_bool, uint8_t, uint8_t, (x < y ? x : y) != 0)
SCALAR_LOOP(or_bool, uint8_t, uint8_t, (x | y) != 0)
SCALAR_LOOP(equal_bool, uint8_t, uint8_t, !x == !y)
SCALAR_LOOP(not_equal_bool, uint8_t, uint8_t, !x != !y)

LOOP(select_bool) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        uint8_t then = ((const uint8_t *)b)[i], otherwise = ((const uint8_t *)c)[i];
        ((uint8_t *)out)[i] = (((const uint8_t *)a)[i] ? then : otherwise) != 0;
    }
    return true;
}

static const fx_loop loops_bool[FX_FUNCTION_COUNT] = {
    [FX_NOT] = not_bool,     [FX_MINIMUM] = and_bool,         [FX_MAXIMUM] = or_bool,
    [FX_EQUAL] = equal_bool, [FX_NOT_EQUAL] = not_equal_bool, [FX_SELECT] = select_bool};

INLINE bool same_string(fx_string x, fx_string y) {
    return x.size == y.size && (!x.size || fx_must_stop_at(0, x.size) || !memcmp(x.data, y.data, x.size));
}

SCALAR_LOOP(equal_string, fx_string, uint8_t, same_string(x, y))
SCALAR_LOOP(not_equal_string, fx_string, uint8_t, !same_string(x, y))

static const fx_loop loops_string[FX_FUNCTION_COUNT] = {[FX_EQUAL] = equal_string, [FX_NOT_EQUAL] = not_equal_string};

/* Choosing only moves elements, so it goes by their size. */
#define SELECT_LOOP(name, Element)                                                                                     \
    LOOP(name) {                                                                                                       \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++) {                                                      \
            Element then = ((const Element *)b)[i], otherwise = ((const Element *)c)[i];                               \
            ((Element *)out)[i] = ((const uint8_t *)a)[i] ? then : otherwise;                                          \
        }                                                                                                              \
        return true;                                                                                                   \
    }

typedef uint64_t eight_bytes __attribute__((aligned(4))); /* a complex64 is aligned only as its parts are */

SELECT_LOOP(select_1, uint8_t)
SELECT_LOOP(select_2, uint16_t)
SELECT_LOOP(select_4, uint32_t)
SELECT_LOOP(select_8, eight_bytes)
SELECT_LOOP(select_16, fx_string)

fx_loop FOR_ISA(fx_find_loop)(fx_function function, fx_dtype dtype) {
    static const fx_loop selects[17] = {
        [1] = select_1, [2] = select_2, [4] = select_4, [8] = select_8, [16] = select_16};
    static const fx_loop *const tables[FX_DTYPE_COUNT] = {[FX_BOOL] = loops_bool,
                                                          [FX_INT32] = loops_i32,
                                                          [FX_INT64] = loops_i64,
                                                          [FX_UINT64] = loops_u64,
                                                          [FX_FLOAT32] = loops_f32,
                                                          [FX_FLOAT64] = loops_f64,
                                                          [FX_COMPLEX64] = complex_loops_f32,
                                                          [FX_COMPLEX128] = complex_loops_f64,
                                                          [FX_STRING] = loops_string};
    if (function == FX_SELECT && dtype != FX_BOOL)
        return selects[fx_dtype_sizes[dtype]];
    return tables[dtype] ? tables[dtype][function] : NULL;
}
