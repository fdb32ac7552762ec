#include "dim/shape.h"

#include "dim/algebra.h"

bool fx_shape_is_fixed(const fx_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (!fx_dim_is_number(shape->dims[axis]))
            return false;
    return shape->rank >= 0;
}

bool fx_shape_fits(const fx_shape *a, const fx_shape *b) {
    if (a->rank < 0 || b->rank < 0)
        return true;
    bool fits = a->rank == b->rank;
    for (int axis = 0; fits && axis < a->rank; axis++)
        fits = a->dims[axis] == b->dims[axis] || !fx_dims_are_numbers(a->dims[axis], b->dims[axis]);
    return fits;
}

fx_shape fx_shape_join(const fx_shape *a, const fx_shape *b, int scope) {
    fx_shape joined = fx_shape_of_rank(a->rank == b->rank ? a->rank : FX_UNKNOWN_RANK);
    for (int axis = 0; axis < joined.rank; axis++)
        if (a->dims[axis] == b->dims[axis] && fx_dim_scope(a->dims[axis]) <= scope)
            joined.dims[axis] = a->dims[axis];
    return joined;
}

fx_shape fx_shape_resolve(const fx_shape *shape) {
    fx_shape resolved = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        resolved.dims[axis] = fx_dim_resolve(shape->dims[axis]);
    return resolved;
}

void fx_shape_strides(const fx_shape *shape, int64_t size, int64_t *strides) {
    for (int axis = shape->rank; axis--;) {
        strides[axis] = size;
        size *= shape->dims[axis];
    }
}

fx_brief fx_shape_brief(const fx_shape *shape) {
    fx_brief brief;
    fx_text text = fx_text_into(&brief);
    fx_text_add(&text, "%s", shape->rank < 0 ? "unknown" : "[");
    for (int axis = 0; axis < shape->rank && axis < FX_MAX_RANK; axis++) {
        fx_text_add(&text, "%s", axis ? ", " : "");
        fx_dim_print(&text, shape->dims[axis]);
    }
    fx_text_add(&text, "%s", shape->rank < 0 ? "" : "]");
    return brief;
}

int64_t fx_operand_index(const fx_shape *result, const fx_shape *operand, int item_axes, int64_t index) {
    int64_t own = 0, stride = 1;
    for (int back = item_axes + 1; back <= operand->rank; back++) {
        int64_t size = operand->dims[operand->rank - back], full = result->dims[result->rank - back];
        own += size == 1 ? 0 : index % full * stride;
        stride *= size;
        index /= full;
    }
    return own;
}
