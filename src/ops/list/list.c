#include "ops/list.h"

#include <inttypes.h>

#include "graph/infer.h"
#include "ops/control.h"
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/list/list_shapes.h"
#include "ops/shape.h"
#include "tensor/list.h"

static void give_items(fx_call *call, fx_items items) {
    call->node->outputs[0]->items = fx_arena_copy(call->builder->arena, &items, sizeof items);
}

static fx_status length_from_input(fx_call *call) {
    fx_dim length = fx_input_element(call, 1, 0);
    if (!fx_require_at_least(call, length, 0))
        return fx_reject("a list cannot have the length %s", FX_DIM(length));
    return fx_set_output(call, 0, &(fx_shape){1, {length}});
}

static fx_status new_shape(fx_call *call) {
    FX_TRY(fx_read_hint(call, 0, call->plan));
    if (call->node)
        give_items(call, (fx_items){*(const fx_dtype *)call->attributes, true, *(const fx_shape *)call->plan});
    return length_from_input(call);
}

static fx_status new_run(fx_call *call) {
    return fx_list_create(call->outputs[0], call->plan, call->outputs[0]->count, &call->runtime->pool);
}

/* Not merged with an equal one, so that each list is written in place. */
const fx_op fx_op_list_new = {
    "list_new", FX_ANY_RANK | FX_ALLOCATES | FX_STATEFUL, sizeof(fx_dtype), sizeof(fx_shape), new_shape, new_run};

static fx_value *scalar_index(fx_builder *b, fx_value *index) {
    return op_ensure_rank(b, op_index(b, index), 0);
}

fx_value *op_list_new(fx_builder *b, fx_dtype dtype, fx_value *hint, fx_value *length) {
    return fx_emit(b, &fx_op_list_new, &dtype, FX_LIST, FX_VALUES(op_index(b, hint), scalar_index(b, length)));
}

static fx_shape without_first_axis(const fx_shape *shape) {
    fx_shape rest = {shape->rank < 0 ? FX_UNKNOWN_RANK : 0};
    fx_shape_extend(&rest, shape, 1, shape->rank);
    return rest;
}

static fx_status unstack_shape(fx_call *call) {
    const fx_shape *input = fx_input_shape(call, 0);
    FX_TRY(fx_require_min_rank(call, 0, 1, "the input"));
    FX_TRY(fx_read_hint(call, 1, call->plan));
    fx_shape item = without_first_axis(input);
    FX_TRY(fx_list_check_item(&item, call->plan));
    if (call->node)
        give_items(call, (fx_items){call->inputs[0]->dtype, false, item});
    return fx_set_output(call, 0, &(fx_shape){1, {input->rank < 0 ? FX_DIM_NONE : input->dims[0]}});
}

static fx_status unstack_run(fx_call *call) {
    const fx_tensor *input = call->inputs[0];
    FX_TRY(new_run(call));
    fx_list *list = fx_list_of(call->outputs[0]);
    fx_tensor item = {.dtype = input->dtype, .shape = without_first_axis(&input->shape)};
    item.count = fx_shape_count(&item.shape);
    for (int64_t i = 0; i < list->length; i++) {
        list->items[i] = item;
        fx_tensor_view(&list->items[i], input, i * item.count);
    }
    return FX_OK;
}

static fx_value *unstack_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *items = op_list_resize(b, back->given[0], fx_recall_size(back, 0, 0));
    fx_value *hint = op_slice_axis(b, fx_recall_shape(back, 0), 0, fx_integer(b, 1), NULL);
    return op_list_stack(b, items, back->node->inputs[0]->dtype, hint);
}

const fx_op fx_op_list_unstack = {"list_unstack", FX_ANY_RANK | FX_ALLOCATES,  0, sizeof(fx_shape), unstack_shape,
                                  unstack_run,    .gradient = unstack_gradient};

fx_value *op_list_unstack(fx_builder *b, fx_value *x, fx_value *hint) {
    fx_expect_dense(b, x);
    return fx_emit(b, &fx_op_list_unstack, NULL, FX_LIST, FX_VALUES(x, op_index(b, hint)));
}

/* Where the shape of an item that is not set may come from. */
typedef enum { STATED, STATED_OR_SHARED } shape_source;

static fx_status get_shape(fx_call *call) {
    fx_shape shape;
    if (!call->node)
        return FX_OK;
    FX_TRY(fx_known_items(call, 2, &shape));
    return fx_set_items_output(call, &shape);
}

static fx_status get_run(fx_call *call) {
    const fx_list *list = fx_list_of(call->inputs[0]);
    int64_t index = fx_tensor_integer(call->inputs[1], 0);
    fx_tensor *out = call->outputs[0];
    FX_TRY(fx_list_check_index(list, index));
    fx_shape shape;
    if (list->items[index].data && list->items[index].dtype == out->dtype) {
        fx_tensor_share(out, &list->items[index]);
        FX_TRY(fx_read_hint(call, 2, &shape));
        return fx_list_check_item(&out->shape, &shape);
    }
    FX_TRY(fx_stated_items(call, 2, &shape));
    if (!list->items[index].data && !fx_shape_is_fixed(&shape) && *(const shape_source *)call->attributes == STATED)
        return fx_reject("item %" PRId64 " is not set, and its shape is known only as %s", index, FX_SHAPE(&shape));
    if (list->items[index].data || !fx_shape_is_fixed(&shape))
        FX_TRY(fx_complete_from_items(call, false, &shape));
    FX_TRY(fx_create_output(call, 0, &shape));
    memset(out->data, 0, fx_tensor_bytes(out));
    return FX_OK;
}

static fx_value *get_gradient(fx_builder *b, fx_backward *back, int input) {
    return op_list_add_item(b, fx_take_sum(back, 0), fx_recall_input(back, 1), back->given[0]);
}

const fx_op fx_op_list_get = {"list_get", FX_ANY_RANK | FX_DATA_SIZED, sizeof(shape_source), 0, get_shape,
                              get_run,    .gradient = get_gradient};

static fx_value *get(fx_builder *b, shape_source source, fx_value *list, fx_dtype dtype, fx_value *index,
                     fx_value *hint) {
    fx_expect_list_of(b, list, dtype);
    return fx_emit(b, &fx_op_list_get, &source, dtype, FX_VALUES(list, scalar_index(b, index), op_index(b, hint)));
}

fx_value *op_list_get(fx_builder *b, fx_value *list, fx_dtype dtype, fx_value *index, fx_value *hint) {
    return get(b, STATED_OR_SHARED, list, dtype, index, hint);
}

fx_value *op_list_get_alone(fx_builder *b, fx_value *list, fx_dtype dtype, fx_value *index, fx_value *hint) {
    return get(b, STATED, list, dtype, index, hint);
}

fx_status fx_infer_added_items(fx_call *call, fx_items items) {
    const fx_items *before = call->node->inputs[0]->items;
    fx_shape others = before ? fx_shape_resolve(&before->shape) : (fx_shape){FX_UNKNOWN_RANK};
    if (before && before->none && !fx_complete_shape(&items.shape, &others))
        return fx_list_check_item(&items.shape, &others);
    if (!before || !before->none)
        items.shape = fx_shape_join(&items.shape, &others, INT32_MAX);
    give_items(call, items);
    return FX_OK;
}

static fx_status set_shape(fx_call *call) {
    fx_dim length = fx_shape_count(fx_input_shape(call, 0));
    if (*(const bool *)call->attributes)
        length = fx_dim_max(length, fx_dim_add(fx_input_element(call, 1, 0), 1));
    if (call->node)
        FX_TRY(fx_infer_added_items(call, (fx_items){call->inputs[2]->dtype, false, *fx_input_shape(call, 2)}));
    return fx_set_output(call, 0, &(fx_shape){1, {length}});
}

static fx_status set_run(fx_call *call) {
    fx_tensor *out = call->outputs[0];
    int64_t index = fx_tensor_integer(call->inputs[1], 0);
    FX_TRY(fx_list_revise(out, call->inputs[0], fx_owns_input(call, 0), out->count, &call->runtime->pool));
    FX_TRY(fx_list_check_index(fx_list_of(out), index));
    FX_TRY(fx_list_check_item(fx_input_shape(call, 2), &fx_list_of(out)->declared));
    fx_list_set(fx_list_of(out), index, call->inputs[2], &call->runtime->pool);
    return FX_OK;
}

static fx_value *set_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *index = fx_recall_input(back, 1);
    if (!input)
        return op_list_clear(b, back->given[0], index);
    return op_list_get(b, back->given[0], back->node->inputs[input]->dtype, index, fx_recall_shape(back, input));
}

const fx_op fx_op_list_set = {"list_set", FX_ANY_RANK | FX_ALLOCATES, sizeof(bool), 0, set_shape,
                              set_run,    .gradient = set_gradient};

fx_value *op_list_set(fx_builder *b, fx_value *list, fx_value *index, fx_value *item, bool grow) {
    fx_expect_list_of(b, list, item->dtype);
    return fx_emit(b, &fx_op_list_set, &grow, FX_LIST, FX_VALUES(list, scalar_index(b, index), item));
}

static fx_status resize_shape(fx_call *call) {
    if (call->node)
        call->node->outputs[0]->items = call->node->inputs[0]->items;
    return length_from_input(call);
}

static fx_status resize_run(fx_call *call) {
    return fx_list_revise(call->outputs[0], call->inputs[0], fx_owns_input(call, 0), call->outputs[0]->count,
                          &call->runtime->pool);
}

static fx_value *resize_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *kept = op_list_resize(b, back->given[0], fx_recall_input(back, 1));
    return op_list_resize(b, kept, fx_recall_size(back, 0, 0));
}

const fx_op fx_op_list_resize = {
    "list_resize", FX_ALLOCATES, 0, 0, resize_shape, resize_run, .gradient = resize_gradient};

fx_value *op_list_resize(fx_builder *b, fx_value *list, fx_value *length) {
    fx_expect_dtype(b, list, FX_LIST);
    return fx_emit(b, &fx_op_list_resize, NULL, FX_LIST, FX_VALUES(list, scalar_index(b, length)));
}

static fx_status declare_shape(fx_call *call) {
    if (call->node)
        call->node->outputs[0]->items = call->node->inputs[0]->items;
    return fx_shape_as_input(call);
}

static fx_status declare_run(fx_call *call) {
    fx_shape shape;
    FX_TRY(fx_stated_items(call, 1, &shape));
    FX_TRY(resize_run(call));
    fx_list_of(call->outputs[0])->declared = shape;
    return FX_OK;
}

static fx_value *declare_gradient(fx_builder *b, fx_backward *back, int input) {
    return back->given[0];
}

const fx_op fx_op_list_declare = {"list_declare", FX_ANY_RANK | FX_ALLOCATES,  0, 0, declare_shape,
                                  declare_run,    .gradient = declare_gradient};

fx_value *op_list_declare(fx_builder *b, fx_value *list, fx_value *hint) {
    fx_expect_dtype(b, list, FX_LIST);
    return fx_emit(b, &fx_op_list_declare, NULL, FX_LIST, FX_VALUES(list, op_index(b, hint)));
}
