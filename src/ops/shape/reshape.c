/* Ops that give the same elements another shape. */
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/shape/primitives.h"

static fx_status cannot_reshape(const fx_shape *input, const fx_shape *wanted) {
    return fx_reject("cannot make %s from %s", FX_SHAPE(wanted), FX_SHAPE(input));
}

static fx_status reshape_shape(fx_call *call) {
    const fx_shape *input = fx_input_shape(call, 0);
    fx_shape wanted = {0};
    for (int i = 1; i < call->input_count; i++)
        FX_TRY(fx_append_input(call, i, &wanted));
    if (wanted.rank < 0)
        return fx_set_output(call, 0, &wanted);

    fx_shape shape = wanted;
    fx_dim count = fx_input_count(call, 0), given = 1;
    int open = -1;
    bool has_open = false;
    for (int axis = 0; axis < shape.rank; axis++)
        has_open |= shape.dims[axis] == -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        fx_dim size = shape.dims[axis];
        if (size == -1 && open < 0) {
            open = axis;
            continue;
        }
        /* A computed size could be the -1, unless another one is. */
        if (!has_open && !fx_dim_is_number(size) && fx_dim_is_at_least(-1, size) != FX_YES &&
            !fx_assume_at_least(call, size, 0))
            size = shape.dims[axis] = FX_DIM_NONE;
        if (!fx_require_at_least(call, size, 0))
            return cannot_reshape(input, &wanted);
        given = fx_dim_mul(given, size);
    }
    if (open >= 0 && given == 0) {
        /* TensorFlow then leaves the empty axes out on both sides. */
        fx_dim rest = 1, others = 1;
        for (int axis = 0; axis < input->rank; axis++)
            rest = fx_dim_mul(rest, fx_dim_max(input->dims[axis], 1));
        for (int axis = 0; axis < shape.rank; axis++)
            others = fx_dim_mul(others, fx_dim_max(shape.dims[axis], 1));
        shape.dims[open] = input->rank < 0 ? FX_DIM_NONE : fx_dim_div(rest, others);
    } else if (open >= 0) {
        shape.dims[open] = fx_assume_at_least(call, given, 1) ? fx_dim_div(count, given) : FX_DIM_NONE;
    }
    if (!fx_require_equal(call, count, open >= 0 ? fx_dim_mul(given, shape.dims[open]) : given)) {
        if (call->node && open < 0)
            call->outputs[0]->shape = wanted;
        return cannot_reshape(input, &wanted);
    }
    return fx_set_output(call, 0, &shape);
}

const fx_op fx_op_reshape = {.name = "reshape",
                             .flags = FX_ANY_RANK | FX_VIEW,
                             .shape = reshape_shape,
                             .moves = FX_INPUT(0),
                             .measure = fx_measure_of_input,
                             .gradient = fx_reshaped_gradient};

fx_value *op_reshape(fx_builder *b, fx_value *x, int count, fx_value *const *parts) {
    fx_value **inputs = FX_NEW(b->arena, fx_value *, count + 1);
    fx_expect_dense(b, inputs[0] = x);
    for (int i = 0; i < count; i++)
        inputs[i + 1] = op_index(b, parts[i]);
    return fx_emit(b, &fx_op_reshape, NULL, x->dtype, count + 1, inputs);
}

fx_value *op_flatten(fx_builder *b, fx_value *x) {
    return x->shape.rank == 1 ? x : op_reshape(b, x, FX_VALUES(fx_integer(b, -1)));
}

static fx_status expand_dims_shape(fx_call *call) {
    const fx_shape *input = fx_input_shape(call, 0);
    fx_shape shape = {0};
    int axis;
    FX_TRY(fx_resolve_axis(*(const int64_t *)call->attributes, input->rank + 1, &axis));
    fx_shape_extend(&shape, input, 0, axis);
    fx_shape_append(&shape, 1);
    fx_shape_extend(&shape, input, axis, input->rank);
    return fx_set_output(call, 0, &shape);
}

static fx_value *expand_dims_gradient(fx_builder *b, fx_backward *back, int input) {
    return op_squeeze(b, back->given[0], fx_one_axis(*(const int64_t *)back->node->attributes));
}

const fx_op fx_op_expand_dims = {.name = "expand_dims",
                                 .flags = FX_VIEW,
                                 .attribute_size = sizeof(int64_t),
                                 .shape = expand_dims_shape,
                                 .moves = FX_INPUT(0),
                                 .measure = fx_measure_of_input,
                                 .gradient = expand_dims_gradient};

fx_value *op_expand_dims(fx_builder *b, fx_value *x, int64_t axis) {
    fx_expect_dense(b, x);
    return fx_emit(b, &fx_op_expand_dims, &axis, x->dtype, FX_VALUES(x));
}

static fx_status squeeze_shape(fx_call *call) {
    const fx_axes *axes = call->attributes;
    const fx_shape *input = fx_input_shape(call, 0);
    fx_shape shape = {0};
    uint32_t mask;
    FX_TRY(fx_axes_mask(axes, input->rank, &mask));
    for (int axis = 0; axis < input->rank; axis++) {
        fx_dim size = input->dims[axis];
        if (axes->count == FX_EVERY_AXIS && fx_dim_is_equal(size, 1) == FX_MAYBE)
            return fx_set_output(call, 0, &(fx_shape){FX_UNKNOWN_RANK});
        if (axes->count == FX_EVERY_AXIS ? fx_dim_is_equal(size, 1) == FX_NO : !(mask >> axis & 1))
            fx_shape_append(&shape, size);
        else if (!fx_require_equal(call, size, 1))
            return fx_reject("cannot drop axis %d of %s, whose size is not 1", axis, FX_SHAPE(input));
    }
    return fx_set_output(call, 0, &shape);
}

const fx_op fx_op_squeeze = {.name = "squeeze",
                             .flags = FX_VIEW,
                             .attribute_size = sizeof(fx_axes),
                             .shape = squeeze_shape,
                             .moves = FX_INPUT(0),
                             .measure = fx_measure_of_input,
                             .gradient = fx_reshaped_gradient};

fx_value *op_squeeze(fx_builder *b, fx_value *x, fx_axes axes) {
    fx_expect_dense(b, x);
    return fx_emit(b, &fx_op_squeeze, &axes, x->dtype, FX_VALUES(x));
}
