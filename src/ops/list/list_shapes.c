#include "ops/list/list_shapes.h"

#include <inttypes.h>

#include "graph/infer.h"
#include "tensor/list.h"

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

fx_status fx_stated_items(fx_call *call, int hint_input, fx_shape *shape) {
    const fx_list *list = fx_list_of(call->inputs[0]);
    FX_TRY(fx_read_hint(call, hint_input, shape));
    if (!fx_complete_shape(shape, &list->declared))
        return fx_reject("the list holds items of %s, not %s", FX_SHAPE(&list->declared), FX_SHAPE(shape));
    return FX_OK;
}

fx_status fx_complete_from_items(fx_call *call, bool ragged, fx_shape *shape) {
    const fx_list *list = fx_list_of(call->inputs[0]);
    for (int64_t i = 0; i < list->length; i++) {
        const fx_tensor *item = &list->items[i];
        if (ragged && shape->rank > 0)
            shape->dims[0] = FX_DIM_NONE;
        if (item->data && (item->dtype != call->outputs[0]->dtype || !fx_complete_shape(shape, &item->shape)))
            return fx_reject("item %" PRId64 " is %s %s, but the others are %s %s", i, fx_dtype_name(item->dtype),
                             FX_SHAPE(&item->shape), fx_dtype_name(call->outputs[0]->dtype), FX_SHAPE(shape));
    }
    if (ragged)
        shape->dims[0] = 0;
    return fx_shape_is_fixed(shape) ? FX_OK
                                    : fx_reject("no item is set, and their shape is known only as %s", FX_SHAPE(shape));
}

void fx_expect_list_of(fx_builder *b, const fx_value *list, fx_dtype dtype) {
    fx_expect_dtype(b, list, FX_LIST);
    if (!fx_is_dense(dtype))
        fx_refuse_dtype(b, dtype);
    if (list->items && list->items->dtype != dtype)
        fx_build_fail(b, FX_INVALID_MODEL, "the list holds %s, not %s", fx_dtype_name(list->items->dtype),
                      fx_dtype_name(dtype));
}
