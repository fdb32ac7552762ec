/* The innermost loops of products by narrow matrices. */
#pragma once

#include "cpu/kernel/narrow.h"

/* So many elements of a row share a scale. An outlier then coarsens only its own block. */
enum { FX_BYTE_BLOCK = 128 };

/* The ways to multiply bytes. */
typedef enum fx_byte_way {
    FX_BY_DOTS,   /* VNNI, or NEON's dot product */
    FX_BY_PAIRS,  /* products are added in pairs in 16 bits, so rows are scaled to keep each pair's sum within 128 */
    FX_BY_SHORTS, /* both operands are widened to 16 bits */
    FX_BYTE_WAYS
} fx_byte_way;

/* `rows` rows of k elements become tiles, in the order in which `multiply` reads them. */
typedef struct fx_quantise_job {
    void *tiles;
    const void *a;
    int64_t rows, k;
    fx_dtype dtype;
    bool exact;
} fx_quantise_job;

/* `rows` rows, by up to one panel of n columns. */
typedef struct fx_narrow_job {
    const void *a;
    const char *b; /* the first row of words that is read */
    void *c;
    int64_t rows, n, k, a_stride, c_stride;
    const float *scales, *offsets, *biases; /* each has n elements, or is NULL */

    /* Of widening. A code stands for (code - zero) * scale + offset. */
    fx_narrow_format format;
    fx_dtype rounding;
    float zero;
    bool accumulate;

    /* Of bytes. */
    fx_dtype dtype;
    bool exact;
    const char *ahead; /* the panel that comes next, to be fetched meanwhile */
} fx_narrow_job;

typedef struct fx_byte_loops {
    int tile_rows, block_bytes; /* a tile takes the second for each block of each of its rows, used or not */
    void (*quantise)(const fx_quantise_job *job);
    void (*multiply)(const fx_narrow_job *job);
} fx_byte_loops;

typedef struct fx_narrow_loops {
    int width; /* of a panel, as for float32 */

    /* Writes k rows of `width` floats to c, and then up to seven more, to the end of a word. */
    void (*widen)(const fx_narrow_job *job);

    /* Widens in registers, which pays for a few rows. k is a multiple of 8, and there is no rounding. */
    void (*multiply)(const fx_narrow_job *job);
    int tile_rows;

    fx_byte_loops bytes[FX_BYTE_WAYS]; /* zeros for a way that the instruction set lacks */
} fx_narrow_loops;

/* fx_narrow_multiply with the way given, which the processor must have. FX_BY_PAIRS is never exact. */
fx_status fx_narrow_multiply_by(fx_byte_way way, const fx_narrow_products *products, int threads, fx_pool *pool);
