#include <string.h>

#include "graph/infer.h"
#include "ops/index.h"
#include "ops/map.h"

enum { WORD_FLAGS = 8, BLOCK_FLAGS = 64 };

/* Eight flags as bytes that are 1 or 0. */
static inline uint64_t flags_at(const uint8_t *flags) {
    const uint64_t low = UINT64_C(0x7f7f7f7f7f7f7f7f);
    uint64_t word;
    memcpy(&word, flags, sizeof word);
    return ((((word & low) + low) | word) & ~low) >> 7;
}

static int64_t count_true(const fx_tensor *mask) {
    const uint8_t *flags = mask->data, *end = flags + mask->count;
    int64_t count = 0;
    for (; end - flags >= WORD_FLAGS; flags += WORD_FLAGS) /* the product adds up the bytes in its highest */
        count += (int64_t)(flags_at(flags) * UINT64_C(0x0101010101010101) >> 56);
    for (; flags < end; flags++)
        count += *flags != 0;
    return count;
}

/* Packs a block of flags into bits, so that the time goes by those that are set. */
static void list_true(int64_t *out, const uint8_t *flags, int64_t count) {
    int64_t at = 0;
    for (; at + BLOCK_FLAGS <= count; at += BLOCK_FLAGS) {
        uint64_t bits = 0;
        for (int i = 0; i < BLOCK_FLAGS; i += WORD_FLAGS)
            bits |= flags_at(flags + at + i) * UINT64_C(0x0102040810204080) >> 56 << i;
        for (; bits; bits &= bits - 1)
            *out++ = at + __builtin_ctzll(bits);
    }
    for (; at < count; at++)
        if (flags[at])
            *out++ = at;
}

static fx_status nonzero_shape(fx_call *call) {
    int rank = fx_input_shape(call, 0)->rank;
    fx_dim count = call->node ? fx_infer_measure(call, 0, FX_ASPECT_COUNT) : count_true(fx_read_input(call, 0));
    return fx_set_output(call, 0, &(fx_shape){2, {count, rank < 0 ? FX_DIM_NONE : rank}});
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

const fx_op fx_op_nonzero = {"nonzero", FX_ANY_RANK | FX_ANY_TRUE_BYTE, 0, 0, nonzero_shape, nonzero_run};

void fx_assume_mask_fits(fx_builder *b, const fx_value *indices, fx_dim size) {
    while (indices->node->op->run == fx_run_view)
        indices = indices->node->inputs[0];
    if (b->has_samples && indices->node->op == &fx_op_nonzero && indices->node->inputs[0]->shape.rank == 1)
        fx_assume(b, fx_dim_equal(size, fx_dim_resolve(indices->node->inputs[0]->shape.dims[0])));
}

fx_value *op_nonzero(fx_builder *b, fx_value *x) {
    return fx_emit(b, &fx_op_nonzero, NULL, FX_INT64, FX_VALUES(op_cast(b, x, FX_BOOL)));
}
