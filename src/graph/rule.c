/* The pieces that shape rules share. */
#include <inttypes.h>

#include "graph/infer.h"

bool fx_merge_axes(fx_call *call, fx_shape *shape, int axis, const fx_shape *other, int other_axis, int count) {
    if (axis + count > shape->rank || other_axis + count > other->rank)
        return false;
    for (int i = 0; i < count; i++)
        if (!fx_merge_size(call, &shape->dims[axis + i], other->dims[other_axis + i]))
            return false;
    return true;
}

bool fx_broadcast_shapes(fx_call *call, fx_shape *shape, const fx_shape *other) {
    int extra = other->rank - shape->rank;
    if (extra > 0) {
        for (int axis = other->rank; axis--;)
            shape->dims[axis] = axis >= extra ? shape->dims[axis - extra] : 1;
        shape->rank = other->rank;
    }
    fx_dim *sizes = shape->dims + shape->rank - other->rank;
    for (int axis = 0; axis < other->rank; axis++) {
        fx_dim a = sizes[axis], b = other->dims[axis];
        if (a == b || b == 1)
            continue;
        sizes[axis] = a == 1 ? b : fx_dims_are_numbers(a, b) ? -1 : fx_infer_broadcast(call, a, b, false);
        if (sizes[axis] == -1)
            return false;
    }
    return true;
}

fx_status fx_resolve_axis(int64_t axis, int rank, int *resolved) {
    if (axis < -rank || axis >= rank)
        return fx_reject("axis %" PRId64 " is out of range for rank %d", axis, rank);
    *resolved = (int)(axis < 0 ? axis + rank : axis);
    return FX_OK;
}

fx_status fx_require_rank(const fx_call *call, int input, int rank, const char *what) {
    const fx_shape *shape = fx_input_shape(call, input);
    if (shape->rank >= 0 && shape->rank != rank)
        return fx_reject("%s must have rank %d, but its shape is %s", what, rank, FX_SHAPE(shape));
    return FX_OK;
}

fx_status fx_require_min_rank(const fx_call *call, int input, int rank, const char *what) {
    const fx_shape *shape = fx_input_shape(call, input);
    if (shape->rank >= 0 && shape->rank < rank)
        return fx_reject("%s must have rank %d or more, but its shape is %s", what, rank, FX_SHAPE(shape));
    return FX_OK;
}

fx_status fx_input_vector(fx_call *call, int input, int count, const char *what, fx_dim *elements) {
    const fx_shape *shape = fx_input_shape(call, input);
    if (shape->rank >= 0 && (shape->rank != 1 || !fx_require_equal(call, shape->dims[0], count)))
        return fx_reject("%s must have the shape [%d], not %s", what, count, FX_SHAPE(shape));
    for (int i = 0; i < count; i++)
        elements[i] = fx_input_element(call, input, i);
    return FX_OK;
}

fx_status fx_append_input(fx_call *call, int input, fx_shape *shape) {
    const fx_shape *own = fx_input_shape(call, input);
    if (own->rank > 1)
        return fx_reject("a shape must be a vector, not a tensor of %s", FX_SHAPE(own));
    fx_dim count = fx_shape_count(own);
    if (shape->rank < 0 || !fx_dim_is_number(count)) {
        call->node->checks = true;
        shape->rank = FX_UNKNOWN_RANK;
        return FX_OK;
    }
    if (shape->rank + count > FX_MAX_RANK)
        return fx_fail(FX_UNSUPPORTED, "a rank of %" PRId64 " is past the limit of %d", shape->rank + count,
                       FX_MAX_RANK);
    for (int i = 0; i < count; i++)
        fx_shape_append(shape, fx_input_element(call, input, i));
    return FX_OK;
}

fx_status fx_set_output(fx_call *call, int output, const fx_shape *shape) {
    if (!call->node && (call->op->flags & FX_DATA_SIZED))
        return FX_OK;
    if (!call->node || shape->rank > FX_MAX_RANK || fx_shape_is_fixed(shape))
        return fx_tensor_set_shape(call->outputs[output], shape);
    for (int axis = 0; axis < shape->rank; axis++)
        if (fx_dim_is_number(shape->dims[axis]) && shape->dims[axis] < 0)
            return fx_reject("the shape %s has a negative size", FX_SHAPE(shape));
    call->outputs[output]->shape = *shape;
    return FX_OK;
}

fx_status fx_shape_as_input(fx_call *call) {
    return fx_set_output(call, 0, fx_input_shape(call, 0));
}

bool fx_for_any_node(const fx_node *node) {
    return true;
}
