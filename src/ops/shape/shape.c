/* Shapes as values, and checks on shapes and data. */
#include "graph/infer.h"
#include "ops/check.h"
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/index/ranges.h"
#include "ops/shape/primitives.h"

static fx_status shape_shape(fx_call *call) {
    int rank = fx_input_shape(call, 0)->rank;
    return fx_set_output(call, 0, &(fx_shape){1, {rank < 0 ? FX_DIM_NONE : rank}});
}

static fx_dim shape_element(fx_call *call, int output, int64_t axis) {
    return fx_input_shape(call, 0)->dims[axis];
}

const fx_op fx_op_shape = {.name = "shape",
                           .flags = FX_ANY_RANK | FX_NEVER_WRAPS,
                           .shape = shape_shape,
                           .shape_inputs = FX_INPUT(0),
                           .element = shape_element};

fx_value *op_shape(fx_builder *b, fx_value *x, fx_dtype dtype) {
    if (!fx_is_index(dtype))
        fx_refuse_dtype(b, dtype);
    return fx_emit(b, &fx_op_shape, NULL, dtype, FX_VALUES(x));
}

fx_value *op_rank(fx_builder *b, fx_value *x) {
    return op_count(b, op_shape(b, x, FX_INT64), fx_one_axis(0), FX_INT32);
}

static fx_status count_shape(fx_call *call) {
    const fx_shape *input = fx_input_shape(call, 0);
    fx_dim *count = call->plan;
    uint32_t mask = 0;
    *count = input->rank < 0 ? FX_DIM_NONE : 1;
    if (input->rank >= 0)
        FX_TRY(fx_axes_mask(call->attributes, input->rank, &mask));
    for (; mask; mask &= mask - 1)
        *count = fx_dim_mul(*count, input->dims[__builtin_ctz(mask)]);
    return fx_set_output(call, 0, &(fx_shape){0});
}

static fx_dim count_element(fx_call *call, int output, int64_t index) {
    return *(const fx_dim *)call->plan;
}

const fx_op fx_op_count = {.name = "count",
                           .flags = FX_ANY_RANK | FX_NEVER_WRAPS,
                           .attribute_size = sizeof(fx_axes),
                           .plan_size = sizeof(fx_dim),
                           .shape = count_shape,
                           .shape_inputs = FX_INPUT(0),
                           .element = count_element};

fx_value *op_count(fx_builder *b, fx_value *x, fx_axes axes, fx_dtype dtype) {
    if (!fx_is_index(dtype))
        fx_refuse_dtype(b, dtype);
    return fx_emit(b, &fx_op_count, &axes, dtype, FX_VALUES(x));
}

fx_status fx_scalar_shape(fx_call *call) {
    return fx_set_output(call, 0, &(fx_shape){0});
}

fx_dim fx_element_of_input(fx_call *call, int output, int64_t index) {
    return fx_input_element(call, 0, index);
}

fx_dim fx_measure_of_input(fx_builder *b, fx_value *output, fx_aspect measure) {
    return fx_measure(b, output->node->inputs[0], measure);
}

/* The shape to match is the second input's if there is one, else the attributes. */
static fx_status ensure_shape_shape(fx_call *call) {
    const fx_wanted_shape *attributes = call->attributes;
    fx_shape wanted = {(int)attributes->rank}, shape = *fx_input_shape(call, 0);
    memcpy(wanted.dims, attributes->dims, sizeof wanted.dims);
    if (call->input_count > 1)
        wanted = *fx_input_shape(call, 1);
    if (shape.rank < 0 || wanted.rank < 0)
        return fx_set_output(call, 0, shape.rank < 0 ? &wanted : &shape);
    bool fits = shape.rank == wanted.rank;
    for (int axis = 0; fits && axis < shape.rank; axis++)
        fits = wanted.dims[axis] == FX_DIM_NONE || fx_merge_size(call, &shape.dims[axis], wanted.dims[axis]);
    if (!fits)
        return fx_reject("it has an input of shape %s where %s is needed", FX_SHAPE(fx_input_shape(call, 0)),
                         FX_SHAPE(&wanted));
    return fx_set_output(call, 0, &shape);
}

const fx_op fx_op_ensure_shape = {.name = "ensure_shape",
                                  .flags = FX_ANY_RANK | FX_VIEW,
                                  .attribute_size = sizeof(fx_wanted_shape),
                                  .shape = ensure_shape_shape,
                                  .shape_inputs = FX_INPUT(1),
                                  .moves = FX_INPUT(0),
                                  .measure = fx_measure_of_input,
                                  .gradient = fx_same_gradient};

fx_value *op_ensure_shape(fx_builder *b, fx_value *x, const fx_shape *shape) {
    fx_wanted_shape wanted = {shape->rank};
    bool proved = shape->rank < 0 || x->shape.rank == shape->rank;
    for (int axis = 0; axis < shape->rank; axis++) {
        wanted.dims[axis] = fx_dim_is_number(shape->dims[axis]) ? shape->dims[axis] : FX_DIM_NONE;
        proved = proved && (wanted.dims[axis] == FX_DIM_NONE || wanted.dims[axis] == x->shape.dims[axis]);
    }
    if (proved)
        return x;
    fx_expect_dense(b, x);
    return fx_emit(b, &fx_op_ensure_shape, &wanted, x->dtype, FX_VALUES(x));
}

fx_value *op_ensure_rank(fx_builder *b, fx_value *x, int rank) {
    fx_shape shape = fx_shape_of_rank(rank);
    return op_ensure_shape(b, x, &shape);
}

fx_value *op_ensure_same_shape(fx_builder *b, fx_value *x, fx_value *other) {
    if (x->shape.rank >= 0 && fx_shape_same(&x->shape, &other->shape))
        return x;
    fx_expect_dense(b, x);
    return fx_emit(b, &fx_op_ensure_shape, &(fx_wanted_shape){0}, x->dtype, FX_VALUES(x, other));
}

static fx_status ensure_size_shape(fx_call *call) {
    const fx_wanted_size *wanted = call->attributes;
    fx_shape shape = *fx_input_shape(call, 0);
    int axis;
    FX_TRY(fx_resolve_axis(wanted->axis, shape.rank, &axis));
    FX_TRY(fx_require_rank(call, 1, 0, "a size"));
    fx_dim size = fx_input_element(call, 1, 0);
    if (fx_merge_size(call, &shape.dims[axis], size))
        return fx_set_output(call, 0, &shape);
    if (wanted->name)
        return fx_reject("%s has the shape %s, whose axis %d must have the size %s to match %s", wanted->name,
                         FX_SHAPE(&shape), axis, FX_DIM(size), wanted->other);
    return fx_reject("it has an input of shape %s, whose axis %d must have the size %s", FX_SHAPE(&shape), axis,
                     FX_DIM(size));
}

const fx_op fx_op_ensure_size = {.name = "ensure_size",
                                 .flags = FX_VIEW,
                                 .attribute_size = sizeof(fx_wanted_size),
                                 .shape = ensure_size_shape,
                                 .moves = FX_INPUT(0),
                                 .measure = fx_measure_of_input,
                                 .gradient = fx_same_gradient};

fx_value *op_ensure_size(fx_builder *b, fx_value *x, int64_t axis, fx_value *size) {
    return op_ensure_match(b, x, NULL, axis, size, NULL);
}

fx_value *op_ensure_match(fx_builder *b, fx_value *x, const char *name, int64_t axis, fx_value *size,
                          const char *other) {
    int rank = x->shape.rank;
    size = op_index(b, size);
    if (axis >= -rank && axis < rank && size->shape.rank == 0 &&
        fx_dim_resolve(x->shape.dims[axis < 0 ? axis + rank : axis]) == fx_element(b, size, 0))
        return x;
    fx_expect_dense(b, x);
    return fx_emit(b, &fx_op_ensure_size, &(fx_wanted_size){axis, name, other}, x->dtype, FX_VALUES(x, size));
}

static fx_status checked_shape(fx_call *call) {
    const fx_value *holds = call->node ? call->node->inputs[1] : NULL;
    if (holds)
        call->node->checks = true;
    for (int64_t i = 0; holds && (holds->constant || holds->elements) && i < fx_shape_count(&holds->shape); i++)
        if (!fx_infer_require(call, fx_input_element(call, 1, i)))
            return fx_reject("%s", *(const char *const *)call->attributes);
    if (holds && !holds->constant && !holds->elements)
        fx_require_all(call, 1);
    return fx_shape_as_input(call);
}

const fx_op fx_op_checked = {.name = "checked",
                             .flags = FX_ANY_RANK | FX_NEVER_WRAPS,
                             .attribute_size = sizeof(const char *),
                             .shape = checked_shape,
                             .element = fx_element_of_input,
                             .measure = fx_measure_of_input,
                             .gradient = fx_same_gradient};

fx_value *op_checked(fx_builder *b, fx_value *x, fx_value *holds, const char *message, fx_value *shown) {
    fx_expect_dense(b, x);
    fx_expect_dtype(b, holds, FX_BOOL);
    return fx_emit(b, &fx_op_checked, &message, x->dtype, FX_VALUES(x, holds, shown));
}
