/* Ops that repeat a whole tensor. */
#include "graph/infer.h"
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/layout/primitives.h"

static fx_dim repeat_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_value *input = output->node->inputs[0];
    if (measure == FX_ASPECT_MIN || measure == FX_ASPECT_MAX)
        return fx_assume_not_empty(b, output) ? fx_measure(b, input, measure) : FX_DIM_NONE;
    if (!fx_assume_not_empty(b, input))
        return FX_DIM_NONE;
    return fx_dim_mul(fx_measure(b, input, measure),
                      fx_dim_div(fx_shape_count(&output->shape), fx_shape_count(&input->shape)));
}

/* An axis that may or may not have size 1 usually has the size that is asked for. */
static fx_dim broadcast_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    const fx_shape *input = &output->node->inputs[0]->shape, *shape = &output->shape;
    for (int back = 1; back <= input->rank && back <= shape->rank; back++) {
        fx_dim own = fx_dim_resolve(input->dims[input->rank - back]);
        if (fx_dim_is_equal(own, 1) == FX_MAYBE)
            fx_assume(b, fx_dim_equal(own, shape->dims[shape->rank - back]));
    }
    fx_dim count = fx_dim_resolve(fx_shape_count(shape));
    if (count != FX_DIM_NONE && count == fx_dim_resolve(fx_shape_count(input)))
        return fx_measure_of_input(b, output, measure);
    return repeat_measure(b, output, measure);
}

static fx_status broadcast_shape(fx_call *call) {
    const fx_shape *input = fx_input_shape(call, 0);
    fx_shape shape = {0};
    FX_TRY(fx_append_input(call, 1, &shape));
    bool fits = shape.rank < 0 || input->rank <= shape.rank;
    for (int axis = 0; fits && axis < shape.rank; axis++) {
        int own = axis - (shape.rank - input->rank);
        const fx_dim size = input->rank < 0 ? FX_DIM_NONE : own < 0 ? 1 : input->dims[own];
        const fx_answer single = fx_dim_is_equal(size, 1);
        fits = fx_require_at_least(call, shape.dims[axis], 0) &&
               (single != FX_NO || fx_merge_size(call, &shape.dims[axis], size));
        if (fits && single == FX_MAYBE)
            fits = fx_infer_broadcast(call, size, shape.dims[axis], true) != -1;
    }
    if (!fits)
        return fx_reject("cannot broadcast %s to %s", FX_SHAPE(input), FX_SHAPE(&shape));
    return fx_set_output(call, 0, &shape);
}

static fx_value *broadcast_gradient(fx_builder *b, fx_backward *back, int input) {
    return fx_unbroadcast(b, back, back->given[0], 0, 0);
}

const fx_op fx_op_broadcast = {.name = "broadcast",
                               .flags = FX_ANY_RANK,
                               .shape = broadcast_shape,
                               .never_fails = fx_for_any_node,
                               .moves = FX_INPUT(0),
                               .measure = broadcast_measure,
                               .gradient = broadcast_gradient};

fx_value *op_broadcast(fx_builder *b, fx_value *x, fx_value *shape) {
    fx_expect_dense(b, x);
    return fx_emit(b, &fx_op_broadcast, NULL, x->dtype, FX_VALUES(x, op_index(b, shape)));
}

fx_value *op_with_leading_ones(fx_builder *b, fx_value *shape, fx_value *rank) {
    fx_value *missing = op_maximum(b, op_sub(b, op_int64(b, rank), op_size(b, shape, 0)), fx_integer(b, 0));
    return op_concat(b, 0, FX_VALUES(op_broadcast(b, op_like(b, shape, 1), missing), shape));
}

fx_value *op_filled_like(fx_builder *b, fx_value *x, double value) {
    return op_broadcast(b, op_like(b, x, value), op_shape(b, x, FX_INT64));
}

static fx_status tile_shape(fx_call *call) {
    fx_shape shape = *fx_input_shape(call, 0), multiples = {shape.rank};
    FX_TRY(fx_input_vector(call, 1, shape.rank, "multiples", multiples.dims));
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!fx_require_at_least(call, multiples.dims[axis], 0))
            return fx_reject("the multiples are %s, and must not be negative", FX_SHAPE(&multiples));
        shape.dims[axis] = fx_dim_mul(shape.dims[axis], multiples.dims[axis]);
    }
    return fx_set_output(call, 0, &shape);
}

static fx_value *tile_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_value *x = back->node->inputs[0];
    fx_value *given = back->given[0], *multiples = op_int64(b, fx_recall_input(back, 1)), *outer[FX_MAX_RANK + 1];
    const int rank = x->shape.rank;
    if (rank < 0)
        return fx_moved_gradient(b, back, input);
    outer[0] = fx_integer(b, 1);
    for (int axis = 0; axis < rank; axis++)
        outer[axis + 1] = op_mul(b, outer[axis], fx_tape_size(back->tape, back->node->outputs[0], axis));
    /* From the last axis, so that what lies within one has the input's sizes already. */
    fx_value *inner = outer[0];
    for (int axis = rank; axis--;) {
        inner = op_mul(b, inner, fx_recall_size(back, 0, axis));
        if (x->shape.dims[axis] == back->node->outputs[0]->shape.dims[axis])
            continue;
        given = op_reshape(b, given, FX_VALUES(outer[axis], op_take(b, multiples, 0, fx_integer(b, axis)), inner));
        given = op_reduce(b, FX_SUM, given, fx_one_axis(1), false);
    }
    return op_reshape(b, given, FX_VALUES(fx_recall_shape(back, 0)));
}

const fx_op fx_op_tile = {.name = "tile",
                          .shape = tile_shape,
                          .never_fails = fx_for_any_node,
                          .moves = FX_INPUT(0),
                          .measure = repeat_measure,
                          .gradient = tile_gradient};

fx_value *op_tile(fx_builder *b, fx_value *x, fx_value *multiples) {
    fx_expect_dense(b, x);
    return fx_emit(b, &fx_op_tile, NULL, x->dtype, FX_VALUES(x, op_index(b, multiples)));
}
