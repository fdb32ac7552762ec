/* The shape of a list's items, from the list and a hint. */
#include "ops/list/primitives.h"

fx_status fx_read_hint(fx_call *call, int input, fx_shape *hint) {
    *hint = (fx_shape){fx_input_shape(call, input)->rank < 1 ? FX_UNKNOWN_RANK : 0};
    if (hint->rank == 0)
        FX_TRY(fx_append_input(call, input, hint));
    for (int axis = 0; axis < hint->rank; axis++)
        if (fx_dim_is_at_least(hint->dims[axis], 0) != FX_YES)
            hint->dims[axis] = FX_DIM_NONE;
    return FX_OK;
}

bool fx_complete_shape(fx_shape *shape, const fx_shape *other) {
    if (!fx_shape_fits(shape, other))
        return false;
    if (shape->rank < 0)
        *shape = *other;
    for (int axis = 0; axis < other->rank; axis++)
        if (other->dims[axis] != FX_DIM_NONE && !fx_dim_is_number(shape->dims[axis]))
            shape->dims[axis] = other->dims[axis];
    return true;
}

fx_status fx_known_items(fx_call *call, int hint_input, fx_shape *shape) {
    const fx_items *items = call->node->inputs[0]->items;
    fx_shape hint;
    FX_TRY(fx_read_hint(call, hint_input, &hint));
    *shape = items ? fx_shape_resolve(&items->shape) : hint;
    if (!fx_complete_shape(shape, &hint))
        return fx_reject("the list holds items of %s, not %s", FX_SHAPE(shape), FX_SHAPE(&hint));
    return FX_OK;
}

fx_status fx_set_items_output(fx_call *call, fx_shape *shape) {
    for (int axis = 0; axis < shape->rank && axis < FX_MAX_RANK; axis++)
        if (shape->dims[axis] == FX_DIM_NONE)
            shape->dims[axis] = fx_data_size(call, 0, axis, "item_size", 0, FX_DIM_NONE);
    return fx_set_output(call, 0, shape);
}

fx_shape fx_unstacked_shape(const fx_shape *shape) {
    fx_shape rest = {shape->rank < 0 ? FX_UNKNOWN_RANK : 0};
    fx_shape_extend(&rest, shape, 1, shape->rank);
    return rest;
}

fx_shape fx_stacked_shape(fx_dim length, const fx_shape *item) {
    fx_shape shape = {item->rank < 0 ? FX_UNKNOWN_RANK : 1, {length}};
    fx_shape_extend(&shape, item, 0, item->rank);
    return shape;
}

fx_shape fx_write_hint(const fx_shape *shape, int64_t *hint) {
    hint[0] = -1;
    for (int axis = 0; axis < shape->rank; axis++)
        hint[axis] = shape->dims[axis] < 0 ? -1 : shape->dims[axis];
    return (fx_shape){shape->rank >= 0, {shape->rank}};
}

void fx_give_items(fx_call *call, fx_items items) {
    call->node->outputs[0]->items = fx_arena_copy(call->builder->arena, &items, sizeof items);
}

fx_status fx_list_as_input(fx_call *call) {
    if (call->node)
        call->node->outputs[0]->items = call->node->inputs[0]->items;
    return fx_shape_as_input(call);
}

void fx_expect_list_of(fx_builder *b, const fx_value *list, fx_dtype dtype) {
    fx_expect_dtype(b, list, FX_LIST);
    if (!fx_is_dense(dtype))
        fx_refuse_dtype(b, dtype);
    if (list->items && list->items->dtype != dtype)
        fx_build_fail(b, FX_INVALID_MODEL, "the list holds %s, not %s", fx_dtype_name(list->items->dtype),
                      fx_dtype_name(dtype));
}
