#include "graph/infer.h"
#include "ops/index/primitives.h"
#include "ops/map.h"

int64_t fx_count_true(const fx_tensor *mask) {
    const uint8_t *flags = mask->data, *end = flags + mask->count;
    int64_t count = 0;
    for (; end - flags >= FX_WORD_FLAGS; flags += FX_WORD_FLAGS) /* the product adds up the bytes in its highest */
        count += (int64_t)(fx_flags_at(flags) * UINT64_C(0x0101010101010101) >> 56);
    for (; flags < end; flags++)
        count += *flags != 0;
    return count;
}

static fx_status nonzero_shape(fx_call *call) {
    int rank = fx_input_shape(call, 0)->rank;
    fx_dim count;
    if (call->inputs[0]->device)
        FX_TRY(fx_read_back_count(call, 0, &count));
    else
        count = call->node ? fx_infer_measure(call, 0, FX_ASPECT_COUNT) : fx_count_true(fx_read_input(call, 0));
    return fx_set_output(call, 0, &(fx_shape){2, {count, rank < 0 ? FX_DIM_NONE : rank}});
}

const fx_op fx_op_nonzero = {.name = "nonzero", .flags = FX_ANY_RANK, .shape = nonzero_shape};

void fx_assume_mask_fits(fx_builder *b, const fx_value *indices, fx_dim size) {
    while (indices->node->op->flags & FX_VIEW)
        indices = indices->node->inputs[0];
    if (b->has_samples && indices->node->op == &fx_op_nonzero && indices->node->inputs[0]->shape.rank == 1)
        fx_assume(b, fx_dim_equal(size, fx_dim_resolve(indices->node->inputs[0]->shape.dims[0])));
}

fx_value *op_nonzero(fx_builder *b, fx_value *x) {
    return fx_emit(b, &fx_op_nonzero, NULL, FX_INT64, FX_VALUES(op_cast(b, x, FX_BOOL)));
}
