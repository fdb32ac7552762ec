/* Keeps float32 sums from drifting while rows are added to them in any order.
 *
 * Each addition rounds by up to 2^-24 of the sum so far. So after FX_CHAIN of them a sum is carried out to a total in
 * float64, and starts again. That costs a byte to count in for each sum, and totals only for those that need one. */
#pragma once

#include "tensor/buffer.h"
#include "tensor/dtype.h"

/* The most float32 additions in a row: 128 * 2^-24 is 7.6e-6, which leaves room under 1e-5 for merging and scaling. */
enum { FX_CHAIN = 128 };

/* `count` sums of `width` elements each, which take a row for each id. Ids that name no sum are ignored. */
typedef struct fx_sums {
    void *data;
    fx_dtype dtype;
    int64_t count, width;
    const void *ids;
    fx_dtype id_dtype;
    int64_t rows;
} fx_sums;

typedef struct fx_carry {
    uint8_t *counts; /* for each sum: its additions modulo FX_CHAIN, plus FX_CHAIN once it has a total */
    uint32_t *slots; /* for each sum that has a total: which one */
    int64_t *owners; /* for each total: its sum */
    double *totals;
    float *sums;
    int64_t floats; /* in a sum */
    _Atomic int64_t total_count;
    fx_buffer *buffer;
} fx_carry;

static inline bool fx_sums_drift(fx_dtype dtype) {
    return dtype == FX_FLOAT32 || dtype == FX_COMPLEX64;
}

/* *carry is NULL if no sum can drift. */
fx_status fx_carry_begin(fx_carry **carry, const fx_sums *sums, fx_pool *pool);

void fx_carry_out(fx_carry *carry, int64_t sum);

/* After each addition. `counts` is the carry's, which a loop holds in a register. Threads may count different sums. */
static inline void fx_carry_count(fx_carry *carry, uint8_t *counts, int64_t sum) {
    if (__builtin_expect(++counts[sum] % FX_CHAIN == 0, 0))
        fx_carry_out(carry, sum);
}

/* Gives each sum its total back, and frees the carry, which may be NULL. */
void fx_carry_end(fx_carry *carry, fx_pool *pool);
