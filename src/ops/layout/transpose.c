#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/layout/primitives.h"
#include "ops/scatter.h"

static fx_status transpose_shape(fx_call *call) {
    const fx_shape *input = fx_input_shape(call, 0), *given = fx_input_shape(call, 1);
    const fx_dim rank = input->rank >= 0 ? input->rank : given->rank == 1 ? given->dims[0] : FX_DIM_NONE;
    if (!fx_dim_is_number(rank) || rank > FX_MAX_RANK)
        return fx_set_output(call, 0, &(fx_shape){FX_UNKNOWN_RANK});
    fx_shape shape = fx_shape_of_rank((int)rank), *order = call->plan;
    order->rank = shape.rank;
    FX_TRY(fx_input_vector(call, 1, shape.rank, "the permutation", order->dims));
    uint32_t seen = 0;
    for (int i = 0, axis; i < shape.rank; i++) {
        if (!fx_dim_is_number(order->dims[i])) {
            call->node->checks = true;
            continue;
        }
        FX_TRY(fx_resolve_axis(order->dims[i], shape.rank, &axis));
        if (seen >> axis & 1)
            return fx_reject("the permutation has axis %d twice", axis);
        seen |= 1U << axis;
        order->dims[i] = axis;
        shape.dims[i] = input->rank < 0 ? FX_DIM_NONE : input->dims[axis];
    }
    return fx_set_output(call, 0, &shape);
}

static fx_value *transpose_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *order = fx_recall_input(back, 1), *rank = op_size(b, order, 0), *axes = op_positions(b, rank);
    return op_permute(b, back->given[0],
                      op_scatter(b, FX_UPDATE_SET, axes, op_binary(b, FX_FLOOR_MOD, order, rank), axes));
}

const fx_op fx_op_transpose = {.name = "transpose",
                               .flags = FX_ANY_RANK,
                               .plan_size = sizeof(fx_shape),
                               .shape = transpose_shape,
                               .never_fails = fx_for_any_node,
                               .moves = FX_INPUT(0),
                               .measure = fx_measure_of_input,
                               .gradient = transpose_gradient};

fx_value *op_permute(fx_builder *b, fx_value *x, fx_value *order) {
    fx_expect_dense(b, x);
    order = op_int64(b, order);
    bool stays = order->constant && order->shape.rank == 1 && order->constant->count <= FX_MAX_RANK;
    for (int64_t i = 0; stays && i < order->constant->count; i++)
        stays = fx_tensor_integer(order->constant, i) == i;
    return stays ? op_ensure_rank(b, x, (int)order->constant->count)
                 : fx_emit(b, &fx_op_transpose, NULL, x->dtype, FX_VALUES(x, order));
}

fx_value *op_transpose(fx_builder *b, fx_value *x, fx_axes order) {
    return op_permute(b, x, fx_integers(b, (int)order.count, order.at));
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
