/* The register tile of matrix multiplication. Rows of a are read where they lie, one element broadcast at a time. */
#include "base/memory.h"
#include "cpu/kernel/isa/vector.h"

/* Six rows of sums, one row of b and one broadcast element fill the registers. */
#define TILE_ROWS 6
#define PANEL_VECTORS (VECTOR_REGISTERS / 8)

/* A panel of one vector needs more rows to keep the multipliers busy. */
#define TALL_TILE 10

/* And one row needs more vectors. */
#define WIDE_TILE 8

#define UNROLLED _Pragma("GCC unroll 16")

INLINE vector_i32 fma_i32(vector_i32 a, vector_i32 b, vector_i32 c) {
    return a * b + c;
}
INLINE vector_i64 fma_i64(vector_i64 a, vector_i64 b, vector_i64 c) {
    return a * b + c;
}

/* A TUNED dtype has a tile for every number of rows left over. */
#define T float
#define SUFFIX f32
#define TUNED true
#include "cpu/kernel/isa/matmul.inc"

#define T double
#define SUFFIX f64
#define TUNED false
#include "cpu/kernel/isa/matmul.inc"

#define T int32_t
#define SUFFIX i32
#define TUNED false
#include "cpu/kernel/isa/matmul.inc"

#define T int64_t
#define SUFFIX i64
#define TUNED false
#include "cpu/kernel/isa/matmul.inc"

const fx_multiplier *FOR_ISA(fx_find_multiplier)(fx_dtype dtype) {
    static const fx_multiplier *const multipliers[FX_DTYPE_COUNT] = {[FX_FLOAT32] = &multiplier_f32,
                                                                     [FX_FLOAT64] = &multiplier_f64,
                                                                     [FX_INT32] = &multiplier_i32,
                                                                     [FX_INT64] = &multiplier_i64,
                                                                     [FX_UINT64] = &multiplier_i64};
    return multipliers[dtype];
}
