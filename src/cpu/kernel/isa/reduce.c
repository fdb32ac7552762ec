/* Reductions along an axis and into segments. */
#include "cpu/kernel/carry.h"
#include "cpu/kernel/isa/segment.h"

enum { HELD_PACKS = 8, STREAMED_BYTES = 16384 };

/* Further fields of the reducer may follow. */
#define SPECIALISE(name, reduction, ...)                                                                               \
    static void TYPED(name##_rows)(void *out, const void *in, int64_t count, int64_t length) {                         \
        TYPED(rows)(reduction, out, in, count, length);                                                                \
    }                                                                                                                  \
    static void TYPED(name##_columns)(void *out, const void *in, int64_t count, int64_t width, int64_t stride) {       \
        TYPED(columns)(reduction, out, in, count, width, stride);                                                      \
    }                                                                                                                  \
    static bool TYPED(name##_scatter)(const fx_segment_job *job) {                                                     \
        return TYPED(scatter)(reduction, job);                                                                         \
    }                                                                                                                  \
    static void TYPED(name##_runs)(const fx_segment_job *job) {                                                        \
        TYPED(runs)(reduction, *job);                                                                                  \
    }                                                                                                                  \
    static const fx_reducer TYPED(name) = {TYPED(name##_rows), TYPED(name##_columns), TYPED(name##_scatter),           \
                                           TYPED(name##_runs), __VA_ARGS__};

#define T uint8_t
#define EXTREMES_ONLY
#define SUFFIX u8
#include "cpu/kernel/isa/reduce.inc"

#define T int32_t
#define SUFFIX i32
#include "cpu/kernel/isa/reduce.inc"

#define T int64_t
#define SUFFIX i64
#include "cpu/kernel/isa/reduce.inc"

#define T uint64_t
#define EXTREMES_ONLY
#define SUFFIX u64
#include "cpu/kernel/isa/reduce.inc"

/* TOTAL is the type in double precision of one whose sums drift. */
#define T float
#define FLOAT_ROWS /* segment.h has loops of its own for it */
#define TOTAL double
#define SUM_FIELDS .scatter_precisely = FOR_ISA(fx_scatter_precisely), .drifting = FX_FLOAT32
#define SUFFIX f32
#include "cpu/kernel/isa/reduce.inc"

#define T double
#define SUFFIX f64
#include "cpu/kernel/isa/reduce.inc"

#define UNORDERED

#define T float _Complex
#define TOTAL double _Complex
#define SUM_FIELDS .drifting = FX_COMPLEX64
#define SUFFIX c64
#include "cpu/kernel/isa/reduce.inc"

#define T double _Complex
#define SUFFIX c128
#include "cpu/kernel/isa/reduce.inc"

/* A product of booleans is their minimum, and signed and unsigned sums and products wrap alike. */
const fx_reducer *FOR_ISA(fx_find_reducer)(fx_reduction reduction, fx_dtype dtype) {
    static const fx_reducer *const reducers[FX_DTYPE_COUNT][FX_REDUCTION_COUNT] = {
        [FX_BOOL] = {NULL, &min_u8, &min_u8, &max_u8},
        [FX_INT32] = {&sum_i32, &product_i32, &min_i32, &max_i32},
        [FX_INT64] = {&sum_i64, &product_i64, &min_i64, &max_i64},
        [FX_UINT64] = {&sum_i64, &product_i64, &min_u64, &max_u64},
        [FX_FLOAT32] = {&sum_f32, &product_f32, &min_f32, &max_f32},
        [FX_FLOAT64] = {&sum_f64, &product_f64, &min_f64, &max_f64},
        [FX_COMPLEX64] = {&sum_c64, &product_c64},
        [FX_COMPLEX128] = {&sum_c128, &product_c128},
    };
    return reducers[dtype][reduction];
}
