#include "kernel/copy.h"
#include "ops/layout.h"
#include "ops/shape.h"

static fx_status transpose_shape(fx_call *call) {
    const fx_axes *order = call->attributes;
    const fx_shape *input = fx_input_shape(call, 0);
    fx_shape shape = fx_shape_of_rank((int)order->count);
    FX_TRY(fx_require_rank(call, 0, shape.rank, "the input"));
    for (int axis = 0; axis < input->rank; axis++)
        shape.dims[axis] = input->dims[order->at[axis]];
    return fx_set_output(call, 0, &shape);
}

static fx_status transpose_run(fx_call *call) {
    const fx_axes *order = call->attributes;
    const fx_tensor *input = call->inputs[0];
    fx_tensor *out = call->outputs[0];
    fx_copy copy = {.size = fx_element_size(input)};
    int64_t from[FX_MAX_RANK], to[FX_MAX_RANK];
    fx_shape_strides(&input->shape, (int64_t)copy.size, from);
    fx_shape_strides(&out->shape, (int64_t)copy.size, to);
    for (int axis = 0; axis < out->shape.rank; axis++)
        fx_copy_add_axis(&copy, out->shape.dims[axis], to[axis], from[order->at[axis]]);
    if (copy.rank <= 1) /* only axes of size 1 moved */
        return fx_run_view(call);
    FX_TRY(fx_allocate_output(call, 0));
    fx_copy_run(&copy, out->data, input->data, call->runtime->threads);
    return FX_OK;
}

static const fx_op transpose = {
    "transpose", FX_ANY_RANK | FX_ALLOCATES,    sizeof(fx_axes), 0, transpose_shape, transpose_run,
    .moves = 1,  .measure = fx_measure_of_input};

fx_value *op_transpose(fx_builder *b, fx_value *x, fx_axes order) {
    uint32_t seen = 0;
    bool moves = false;
    for (int i = 0; i < order.count; i++) {
        order.at[i] = fx_axis(b, order.at[i], (int)order.count);
        if (seen >> order.at[i] & 1)
            fx_build_fail(b, FX_INVALID_ARGUMENT, "its permutation has axis %d twice", (int)order.at[i]);
        seen |= 1U << order.at[i];
        moves |= order.at[i] != i;
    }
    fx_expect_dense(b, x);
    return moves ? fx_emit(b, &transpose, &order, x->dtype, FX_VALUES(x)) : op_ensure_rank(b, x, (int)order.count);
}

static fx_value *move_axis(fx_builder *b, fx_value *x, int64_t from, int64_t to) {
    int rank = fx_rank(b, x);
    from = fx_axis(b, from, rank);
    to = fx_axis(b, to, rank);
    fx_axes order = {rank};
    for (int axis = 0, source = 0; axis < rank; axis++) {
        source += source == from;
        order.at[axis] = axis == to ? from : source++;
    }
    return op_transpose(b, x, order);
}

fx_value *op_channels_last(fx_builder *b, fx_value *x) {
    return move_axis(b, x, 1, -1);
}

fx_value *op_channels_first(fx_builder *b, fx_value *x) {
    return move_axis(b, x, -1, 1);
}
