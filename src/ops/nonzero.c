#include "graph/infer.h"
#include "ops/index.h"
#include "ops/map.h"

static int64_t count_true(const fx_tensor *mask) {
    const uint8_t *flags = mask->data;
    int64_t count = 0;
    for (int64_t i = 0, end = mask->count; i < end; i++)
        count += flags[i] != 0;
    return count;
}

static fx_status nonzero_shape(fx_call *call) {
    int rank = fx_input_shape(call, 0)->rank;
    fx_dim count = call->node ? fx_infer_measure(call, 0, FX_ASPECT_COUNT) : count_true(fx_read_input(call, 0));
    return fx_set_output(call, 0, &(fx_shape){2, {count, rank < 0 ? FX_DIM_NONE : rank}});
}

static fx_status nonzero_run(fx_call *call) {
    const fx_tensor *mask = call->inputs[0];
    const int rank = mask->shape.rank;
    const uint8_t *flags = mask->data;
    int64_t *out = call->outputs[0]->data, *end = out + call->outputs[0]->count, position[FX_MAX_RANK] = {0};
    /* Every position is written and only some are kept, so there is no branch on the data. */
    for (int64_t i = 0; rank == 1 && out < end; out += flags[i++] != 0)
        *out = i;
    for (; out < end; out += *flags++ ? rank : 0) {
        for (int axis = 0; axis < rank; axis++)
            out[axis] = position[axis];
        for (int axis = rank - 1; ++position[axis] == mask->shape.dims[axis] && axis; axis--)
            position[axis] = 0;
    }
    return FX_OK;
}

static const fx_op nonzero = {"nonzero", FX_ANY_RANK, 0, 0, nonzero_shape, nonzero_run};

fx_value *op_nonzero(fx_builder *b, fx_value *x) {
    return fx_emit(b, &nonzero, NULL, FX_INT64, FX_VALUES(op_cast(b, x, FX_BOOL)));
}
