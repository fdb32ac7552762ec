#include "base/stop.h"
#include "cpu/kernel/copy.h"
#include "cpu/kernel/kernels.h"
#include "graph/backend.h"
#include "ops/index/primitives.h"

enum { FIRST_TABLE_SLICES = 1000 };

/* Equal slices hash alike, which takes care only for the two zeros. No two different numbers do. */
static inline uint64_t hash_slice(const fx_tensor *x, int64_t first, int64_t width, bool *has_nan) {
    uint64_t hash = 0;
    for (int64_t i = first; i < first + width; i++) {
        uint64_t word;
        if (x->dtype == FX_STRING) {
            const fx_string text = ((const fx_string *)x->data)[i];
            word = fx_must_stop_at(0, text.size) ? 0 : fx_hash(text.data, text.size);
        } else if (fx_is_float(x->dtype)) {
            double value = (x->dtype == FX_FLOAT32 ? ((const float *)x->data)[i] : ((const double *)x->data)[i]) + 0.0;
            *has_nan |= value != value;
            memcpy(&word, &value, sizeof word);
        } else {
            word = (uint64_t)fx_integer_at(x->data, x->dtype == FX_UINT64 ? FX_INT64 : x->dtype, i);
        }
        hash = ((hash ^ hash >> 32) + (word ^ word >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return hash;
}

static bool same_slice(fx_loop equal, const char *a, const char *b, size_t size, int64_t width) {
    uint8_t same = 1;
    for (size_t i = 0; same && i < (size_t)width; i++)
        equal(&same, a + i * size, b + i * size, NULL, 1);
    return same;
}

static fx_status unique_outputs(fx_call *call, const int64_t *firsts, int64_t distinct) {
    const fx_tensor *x = call->inputs[0], *which = call->outputs[1], *counts = call->outputs[2];
    fx_shape shape = x->shape;
    shape.dims[0] = distinct;
    FX_TRY(fx_create_output(call, 0, &shape));
    FX_TRY(fx_create_output(call, 2, &(fx_shape){1, {distinct}}));
    size_t bytes = (size_t)fx_shape_product(&shape, 1, shape.rank) * fx_element_size(x);
    fx_gather_run(
        &(fx_gather){call->outputs[0]->data, x->data, firsts, FX_INT64, 1, 1, x->shape.dims[0], distinct, bytes},
        call->runtime->threads);
    memset(counts->data, 0, fx_tensor_bytes(counts));
    for (int64_t i = 0; i < which->count; i++) {
        int64_t id = fx_tensor_integer(which, i);
        fx_set_integer(counts->data, counts->dtype, id, fx_tensor_integer(counts, id) + 1);
    }
    return FX_OK;
}

/* An open table, at most half full. It grows with the distinct slices, so that few of them stay in the cache. */
typedef struct {
    fx_buffer *buffer;
    struct entry {
        uint64_t hash;
        int64_t number; /* one more than the slice's id; 0 where there is none */
    } * entries;
    size_t mask;
    int shift;
} slice_table;

static bool resize_table(slice_table *table, int bits, fx_pool *pool) {
    const size_t capacity = (size_t)1 << bits, bytes = capacity * sizeof(struct entry);
    slice_table grown = {fx_buffer_new(pool, bytes), NULL, capacity - 1, 64 - bits};
    if (!grown.buffer)
        return false;
    grown.entries = memset(grown.buffer->data, 0, bytes);
    for (size_t i = 0; table->buffer && i <= table->mask; i++) {
        if (!table->entries[i].number)
            continue;
        size_t at = table->entries[i].hash >> grown.shift;
        while (grown.entries[at].number)
            at = (at + 1) & grown.mask;
        grown.entries[at] = table->entries[i];
    }
    fx_buffer_release(table->buffer, pool);
    *table = grown;
    return true;
}

/* Fills the second output, and the position at which each id first appears. Returns their number, or -1 if memory runs
 * out or the call stops. A slice with a NaN equals no other. */
static int64_t number_slices(fx_call *call, slice_table *table, int64_t *firsts) {
    const fx_tensor x = *call->inputs[0], which = *call->outputs[1];
    const int64_t width = fx_shape_product(&x.shape, 1, x.shape.rank);
    const size_t size = fx_element_size(&x), bytes = (size_t)width * size;
    const bool hash_decides = width <= 1 && x.dtype != FX_STRING;
    const fx_loop equal = fx_chosen_kernels()->loop(FX_EQUAL, x.dtype);
    const char *slices = x.data;
    int64_t distinct = 0;
    for (int64_t i = 0; i < which.count; i++) {
        if ((size_t)distinct > table->mask / 2 && !resize_table(table, 66 - table->shift, &call->runtime->pool))
            return -1;
        if (fx_must_stop_at(i, 0))
            return -1;
        bool has_nan = false;
        const uint64_t hash = hash_slice(&x, i * width, width, &has_nan);
        size_t at = hash >> table->shift;
        int64_t number = 0;
        for (; !has_nan && (number = table->entries[at].number); at = (at + 1) & table->mask)
            if (table->entries[at].hash == hash &&
                (hash_decides || same_slice(equal, slices + (size_t)i * bytes,
                                            slices + (size_t)firsts[number - 1] * bytes, size, width)))
                break;
        if (!number) {
            firsts[distinct++] = i;
            number = distinct;
            if (!has_nan)
                table->entries[at] = (struct entry){hash, number};
        }
        fx_set_integer(which.data, which.dtype, i, number - 1);
    }
    return distinct;
}

static fx_status unique_run(fx_call *call) {
    fx_pool *pool = &call->runtime->pool;
    const int64_t slices = call->inputs[0]->shape.dims[0];
    FX_TRY(fx_create_output(call, 1, &(fx_shape){1, {slices}}));
    fx_buffer *firsts = fx_buffer_new(pool, (size_t)slices * sizeof(int64_t));
    slice_table table = {0};
    const int bits = 64 - __builtin_clzll(2 * (uint64_t)fx_min(slices, FIRST_TABLE_SLICES) + 1);
    int64_t distinct =
        firsts && resize_table(&table, bits, pool) ? number_slices(call, &table, (int64_t *)firsts->data) : -1;
    fx_buffer_release(table.buffer, pool);
    fx_status status =
        distinct < 0 ? fx_out_of_memory() : unique_outputs(call, (const int64_t *)firsts->data, distinct);
    fx_buffer_release(firsts, pool);
    return status;
}

const fx_kernel fx_cpu_unique_kernels[] = {{&fx_op_unique, unique_run}, {0}};
