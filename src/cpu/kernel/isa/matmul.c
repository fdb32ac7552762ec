/* The register tile of matrix multiplication. Rows of a are read where they lie, one element broadcast at a time. */
#include "base/memory.h"
#include "cpu/kernel/isa/vector.h"

/* Six rows of sums, one row of b and one broadcast element fill the registers. */
#define TILE_ROWS FX_TILE_ROWS
#define PANEL_VECTORS (VECTOR_REGISTERS / 8)

/* A panel of one vector needs more rows to keep the multipliers busy. */
#define TALL_TILE 10

/* So do one or two rows: they need this many sums. */
#define BUSY_SUMS 8

#define UNROLLED FULLY_UNROLLED
#define ROLLED _Pragma("GCC unroll 1")

/* The height of the next tile. The last two or three share their rows evenly, since a low tile waits for b. */
INLINE int next_height(int64_t rows) {
    static const uint8_t heights[] = {0, 1, 2, 3, 4, 5, 6, 4, 4, 5, 5, 6, 6, 5, 5, 5};
    return rows < (int64_t)sizeof heights ? heights[rows] : TILE_ROWS;
}

INLINE vector_i32 fma_i32(vector_i32 a, vector_i32 b, vector_i32 c) {
    return a * b + c;
}
INLINE vector_i64 fma_i64(vector_i64 a, vector_i64 b, vector_i64 c) {
    return a * b + c;
}

/* A TUNED dtype has a tile for every number of rows left over. */
#define T float
#define SUFFIX f32
#define TUNED 1
#include "cpu/kernel/isa/matmul.inc"

#define T double
#define SUFFIX f64
#define TUNED 0
#include "cpu/kernel/isa/matmul.inc"

#define T int32_t
#define SUFFIX i32
#define TUNED 0
#include "cpu/kernel/isa/matmul.inc"

#define T int64_t
#define SUFFIX i64
#define TUNED 0
#include "cpu/kernel/isa/matmul.inc"

const fx_multiplier *FOR_ISA(fx_find_multiplier)(fx_dtype dtype) {
    static const fx_multiplier *const multipliers[FX_DTYPE_COUNT] = {[FX_FLOAT32] = &multiplier_f32,
                                                                     [FX_FLOAT64] = &multiplier_f64,
                                                                     [FX_INT32] = &multiplier_i32,
                                                                     [FX_INT64] = &multiplier_i64,
                                                                     [FX_UINT64] = &multiplier_i64};
    return multipliers[dtype];
}
