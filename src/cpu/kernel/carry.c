#include "cpu/kernel/carry.h"

#include <string.h>

/* With this many sums for each row, as in an update of a large table, counting for them all would be most of the work.
 */
enum { SPARSE = 16 };

/* Counts the ids in as many buckets as there are rows. If no bucket fills, no sum does. */
static fx_status find_long_chain(const fx_sums *sums, fx_pool *pool, bool *found) {
    const int bits = 64 - __builtin_clzll((uint64_t)sums->rows);
    fx_buffer *buffer = fx_buffer_new(pool, (size_t)1 << bits);
    if (!buffer)
        return fx_out_of_memory();
    uint8_t *buckets = memset(buffer->data, 0, (size_t)1 << bits), seen = 0;
    for (int64_t row = 0; row < sums->rows; row++) {
        uint64_t id = (uint64_t)fx_integer_at(sums->ids, sums->id_dtype, row);
        seen |= ++buckets[id * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits)];
    }
    *found = seen >= FX_CHAIN;
    fx_buffer_release(buffer, pool);
    return FX_OK;
}

fx_status fx_carry_begin(fx_carry **carry, const fx_sums *sums, fx_pool *pool) {
    bool needed = sums->rows > FX_CHAIN && fx_sums_drift(sums->dtype);
    *carry = NULL;
    if (needed && sums->count / SPARSE > sums->rows)
        FX_TRY(find_long_chain(sums, pool, &needed));
    if (!needed)
        return FX_OK;
    const int64_t floats = sums->width * (sums->dtype == FX_COMPLEX64 ? 2 : 1);
    const int64_t most_totals = fx_min(sums->count, sums->rows / FX_CHAIN);
    fx_buffer *buffer = fx_buffer_new(pool, sizeof(fx_carry) + (size_t)(most_totals * (floats + 1)) * sizeof(double) +
                                                (size_t)sums->count * (sizeof(uint32_t) + sizeof(uint8_t)));
    if (!buffer)
        return fx_out_of_memory();
    fx_carry *fresh = *carry = (fx_carry *)buffer->data;
    *fresh = (fx_carry){.totals = (double *)(fresh + 1), .sums = sums->data, .floats = floats, .buffer = buffer};
    fresh->owners = (int64_t *)(fresh->totals + most_totals * floats);
    fresh->slots = (uint32_t *)(fresh->owners + most_totals);
    fresh->counts = memset(fresh->slots + sums->count, 0, (size_t)sums->count);
    return FX_OK;
}

void fx_carry_out(fx_carry *carry, int64_t sum) {
    const int64_t floats = carry->floats;
    const bool first = carry->counts[sum] == FX_CHAIN;
    if (first) {
        carry->slots[sum] = (uint32_t)atomic_fetch_add_explicit(&carry->total_count, 1, memory_order_relaxed);
        carry->owners[carry->slots[sum]] = sum;
    }
    carry->counts[sum] = FX_CHAIN;
    double *total = carry->totals + carry->slots[sum] * floats;
    float *row = carry->sums + sum * floats;
#pragma omp simd
    for (int64_t i = 0; i < floats; i++) {
        total[i] = first ? row[i] : total[i] + row[i];
        row[i] = -0.0F; /* which, unlike 0, changes nothing that is added to it */
    }
}

void fx_carry_end(fx_carry *carry, fx_pool *pool) {
    if (!carry)
        return;
    for (int64_t slot = 0, count = carry->total_count; slot < count; slot++) {
        float *row = carry->sums + carry->owners[slot] * carry->floats;
        const double *total = carry->totals + slot * carry->floats;
#pragma omp simd
        for (int64_t i = 0; i < carry->floats; i++)
            row[i] = (float)(total[i] + row[i]);
    }
    fx_buffer_release(carry->buffer, pool);
}
