/* Kernels that make indices, or count them. */
#include <float.h>
#include <inttypes.h>

#include "cpu/kernel/carry.h"
#include "cpu/kernel/copy.h"
#include "graph/backend.h"
#include "ops/index/primitives.h"

enum { RANGE_BLOCK = 16, BLOCK_FLAGS = 64 };

/* Blocks of a fixed size become vector code. Integers are unsigned here, since a step may wrap on the way to an element
 * that fits. */
#define FILL_RANGE(Element)                                                                                            \
    do {                                                                                                               \
        const Element start = *(const Element *)call->inputs[0]->data,                                                 \
                      delta = *(const Element *)call->inputs[2]->data;                                                 \
        int64_t i = 0;                                                                                                 \
        for (; i + RANGE_BLOCK <= count; i += RANGE_BLOCK)                                                             \
            for (int lane = 0; lane < RANGE_BLOCK; lane++)                                                             \
                ((Element *)out)[i + lane] = start + ((Element)i + (Element)lane) * delta;                             \
        for (; i < count; i++)                                                                                         \
            ((Element *)out)[i] = start + (Element)i * delta;                                                          \
    } while (0)

static fx_status range_run(fx_call *call) {
    void *out = call->outputs[0]->data;
    const int64_t count = call->outputs[0]->count;
    switch (call->outputs[0]->dtype) {
    case FX_INT32: FILL_RANGE(uint32_t); break;
    case FX_INT64: FILL_RANGE(uint64_t); break;
    case FX_FLOAT32: FILL_RANGE(float); break;
    default: FILL_RANGE(double);
    }
    return FX_OK;
}

/* Packs a block of flags into bits, so that the time goes by those that are set. */
static void list_true(int64_t *out, const uint8_t *flags, int64_t count) {
    int64_t at = 0;
    for (; at + BLOCK_FLAGS <= count; at += BLOCK_FLAGS) {
        uint64_t bits = 0;
        for (int i = 0; i < BLOCK_FLAGS; i += FX_WORD_FLAGS)
            bits |= fx_flags_at(flags + at + i) * UINT64_C(0x0102040810204080) >> 56 << i;
        for (; bits; bits &= bits - 1)
            *out++ = at + __builtin_ctzll(bits);
    }
    for (; at < count; at++)
        if (flags[at])
            *out++ = at;
}

/* The flat positions go at the end of the output, where spreading them into coordinates never overtakes them. */
static fx_status nonzero_run(fx_call *call) {
    const fx_tensor *mask = call->inputs[0], *output = call->outputs[0];
    if (!output->count)
        return FX_OK;
    const int last = mask->shape.rank - 1;
    const int64_t count = output->shape.dims[0], width = mask->shape.dims[last];
    int64_t *out = output->data, *flat = out + count * last, row[FX_MAX_RANK] = {0}, row_start = 0;
    list_true(flat, mask->data, mask->count);
    for (int64_t i = 0; last && i < count; i++, out += last + 1) {
        const int64_t position = flat[i];
        if (position - row_start >= width) {
            int64_t rest = position / width;
            row_start = rest * width;
            for (int axis = last - 1; axis; rest /= mask->shape.dims[axis--])
                row[axis] = rest % mask->shape.dims[axis];
            row[0] = rest;
        }
        out[0] = row[0];
        for (int axis = 1; axis < last; axis++)
            out[axis] = row[axis];
        out[last] = position - row_start;
    }
    return FX_OK;
}

static fx_status group_run(fx_call *call) {
    const fx_tensor *ids = call->inputs[0];
    const size_t bytes = (size_t)call->output_count * sizeof(int64_t);
    FX_TRY(fx_check_indices(ids, "partitions", 0, call->output_count));
    fx_buffer *scratch = fx_buffer_new(&call->runtime->pool, bytes);
    if (!scratch)
        return fx_out_of_memory();
    int64_t *sizes = memset(scratch->data, 0, bytes);
    for (int64_t i = 0; i < ids->count; i++)
        sizes[fx_tensor_integer(ids, i)]++;
    fx_status status = FX_OK;
    for (int id = 0; !status && id < call->output_count; id++)
        status = fx_create_output(call, id, &(fx_shape){1, {sizes[id]}});
    for (int64_t i = ids->count; !status && i--;) {
        int64_t id = fx_tensor_integer(ids, i);
        ((int64_t *)call->outputs[id]->data)[--sizes[id]] = i;
    }
    fx_buffer_release(scratch, &call->runtime->pool);
    return status;
}

static inline void add_to_bin(void *bins, fx_dtype dtype, int64_t bin, const void *weights, int64_t i) {
    switch (dtype) {
    case FX_FLOAT32: ((float *)bins)[bin] += weights ? ((const float *)weights)[i] : 1; break;
    case FX_FLOAT64: ((double *)bins)[bin] += weights ? ((const double *)weights)[i] : 1; break;
    case FX_INT32: ((uint32_t *)bins)[bin] += weights ? ((const uint32_t *)weights)[i] : 1; break;
    default: ((uint64_t *)bins)[bin] += weights ? ((const uint64_t *)weights)[i] : 1;
    }
}

/* For the row of x that starts at element `first`. Returns the position of a negative element, or -1. */
static int64_t fill_bins(const fx_sums sums, fx_carry *carry, const void *weights, int64_t first) {
    for (int64_t i = 0; i < sums.rows; i++) {
        int64_t bin = fx_integer_at(sums.ids, sums.id_dtype, i);
        if (bin < 0)
            return first + i;
        if (bin >= sums.count)
            continue;
        add_to_bin(sums.data, sums.dtype, bin, weights, first + i);
        if (carry)
            fx_carry_count(carry, carry->counts, bin);
    }
    return -1;
}

static fx_status bincount_run(fx_call *call) {
    const fx_tensor *x = call->inputs[0], *out = call->outputs[0];
    const void *weights = call->inputs[2]->count ? call->inputs[2]->data : NULL;
    const int64_t length = x->shape.dims[x->shape.rank - 1], size = out->shape.dims[x->shape.rank - 1];
    const bool exact = !weights && length <= 1 << FLT_MANT_DIG;
    fx_sums sums = {memset(out->data, 0, fx_tensor_bytes(out)), out->dtype, size, 1, x->data, x->dtype, length};
    for (int64_t first = 0; first < x->count; first += length) {
        fx_carry *carry = NULL;
        if (!exact)
            FX_TRY(fx_carry_begin(&carry, &sums, &call->runtime->pool));
        const int64_t negative = fill_bins(sums, carry, weights, first);
        fx_carry_end(carry, &call->runtime->pool);
        if (negative >= 0)
            return fx_reject("input%s = %" PRId64 " is negative", FX_POSITION(&x->shape, negative),
                             fx_tensor_integer(x, negative));
        sums.data = (char *)sums.data + (size_t)size * fx_element_size(out);
        sums.ids = (const char *)sums.ids + (size_t)length * fx_element_size(x);
    }
    return FX_OK;
}

const fx_kernel fx_cpu_index_kernels[] = {{&fx_op_range, range_run},
                                          {&fx_op_nonzero, nonzero_run, .any_true_byte = true},
                                          {&fx_op_group, group_run},
                                          {&fx_op_bincount, bincount_run},
                                          {0}};
