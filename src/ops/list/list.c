#include "tensor/list.h"
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/index/ranges.h"
#include "ops/list/primitives.h"
#include "ops/shape/sequence.h"

static fx_status length_from_input(fx_call *call) {
    fx_dim length = fx_input_element(call, 1, 0);
    if (!fx_require_at_least(call, length, 0))
        return fx_reject("a list cannot have the length %s", FX_DIM(length));
    return fx_set_output(call, 0, &(fx_shape){1, {length}});
}

static fx_status new_shape(fx_call *call) {
    FX_TRY(fx_read_hint(call, 0, call->plan));
    if (call->node)
        fx_give_items(call, (fx_items){*(const fx_dtype *)call->attributes, true, *(const fx_shape *)call->plan});
    return length_from_input(call);
}

/* Not merged with an equal one, so that each list is written in place. */
const fx_op fx_op_list_new = {.name = "list_new",
                              .flags = FX_ANY_RANK | FX_STATEFUL,
                              .attribute_size = sizeof(fx_dtype),
                              .plan_size = sizeof(fx_shape),
                              .shape = new_shape};

static fx_value *scalar_index(fx_builder *b, fx_value *index) {
    return op_ensure_rank(b, op_index(b, index), 0);
}

fx_value *op_list_new(fx_builder *b, fx_dtype dtype, fx_value *hint, fx_value *length) {
    return fx_emit(b, &fx_op_list_new, &dtype, FX_LIST, FX_VALUES(op_index(b, hint), scalar_index(b, length)));
}

static fx_status unstack_shape(fx_call *call) {
    const fx_shape *input = fx_input_shape(call, 0);
    FX_TRY(fx_require_min_rank(call, 0, 1, "the input"));
    FX_TRY(fx_read_hint(call, 1, call->plan));
    fx_shape item = fx_unstacked_shape(input);
    FX_TRY(fx_list_check_item(&item, call->plan));
    if (call->node)
        fx_give_items(call, (fx_items){call->inputs[0]->dtype, false, item});
    return fx_set_output(call, 0, &(fx_shape){1, {input->rank < 0 ? FX_DIM_NONE : input->dims[0]}});
}

static fx_value *unstack_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *items = op_list_resize(b, back->given[0], fx_recall_size(back, 0, 0));
    fx_value *hint = op_slice_axis(b, fx_recall_shape(back, 0), 0, fx_integer(b, 1), NULL);
    return op_list_stack(b, items, back->node->inputs[0]->dtype, hint);
}

const fx_op fx_op_list_unstack = {.name = "list_unstack",
                                  .flags = FX_ANY_RANK,
                                  .plan_size = sizeof(fx_shape),
                                  .shape = unstack_shape,
                                  .gradient = unstack_gradient};

fx_value *op_list_unstack(fx_builder *b, fx_value *x, fx_value *hint) {
    fx_expect_dense(b, x);
    return fx_emit(b, &fx_op_list_unstack, NULL, FX_LIST, FX_VALUES(x, op_index(b, hint)));
}

static fx_status get_shape(fx_call *call) {
    fx_shape shape;
    if (!call->node)
        return FX_OK;
    FX_TRY(fx_known_items(call, 2, &shape));
    fx_require_indices(call, 1, (fx_index_range){0, fx_shape_count(fx_input_shape(call, 0))});
    fx_require_shape_or_item(call, 2, 0);
    return fx_set_items_output(call, &shape);
}

/* map_fn over a range reads its positions from a list. */
static fx_dim get_element(fx_call *call, int output, int64_t index) {
    const fx_node *maker = call->node->inputs[0]->node;
    return maker->op == &fx_op_list_unstack && call->builder->reports
               ? fx_sequence_at(call->builder, maker->inputs[0], fx_input_element(call, 1, 0))
               : FX_DIM_NONE;
}

static fx_value *get_gradient(fx_builder *b, fx_backward *back, int input) {
    return op_list_add_item(b, fx_take_sum(back, 0), fx_recall_input(back, 1), back->given[0]);
}

const fx_op fx_op_list_get = {.name = "list_get",
                              .flags = FX_ANY_RANK | FX_DATA_SIZED,
                              .attribute_size = sizeof(fx_unset_shape),
                              .shape = get_shape,
                              .element = get_element,
                              .gradient = get_gradient};

static fx_value *get(fx_builder *b, fx_unset_shape source, fx_value *list, fx_dtype dtype, fx_value *index,
                     fx_value *hint) {
    fx_expect_list_of(b, list, dtype);
    return fx_emit(b, &fx_op_list_get, &source, dtype, FX_VALUES(list, scalar_index(b, index), op_index(b, hint)));
}

fx_value *op_list_get(fx_builder *b, fx_value *list, fx_dtype dtype, fx_value *index, fx_value *hint) {
    return get(b, FX_STATED_OR_SHARED, list, dtype, index, hint);
}

fx_value *op_list_get_alone(fx_builder *b, fx_value *list, fx_dtype dtype, fx_value *index, fx_value *hint) {
    return get(b, FX_STATED, list, dtype, index, hint);
}

fx_status fx_infer_added_items(fx_call *call, fx_items items) {
    const fx_items *before = call->node->inputs[0]->items;
    fx_shape others = before ? fx_shape_resolve(&before->shape) : (fx_shape){FX_UNKNOWN_RANK};
    if (before && before->none && !fx_complete_shape(&items.shape, &others))
        return fx_list_check_item(&items.shape, &others);
    if (!before || !before->none)
        items.shape = fx_shape_join(&items.shape, &others, INT32_MAX);
    fx_give_items(call, items);
    return FX_OK;
}

static fx_status set_shape(fx_call *call) {
    fx_dim length = fx_shape_count(fx_input_shape(call, 0));
    if (*(const bool *)call->attributes)
        length = fx_dim_max(length, fx_dim_add(fx_input_element(call, 1, 0), 1));
    if (call->node) {
        fx_require_indices(call, 1, (fx_index_range){0, length});
        FX_TRY(fx_infer_added_items(call, (fx_items){call->inputs[2]->dtype, false, *fx_input_shape(call, 2)}));
    }
    return fx_set_output(call, 0, &(fx_shape){1, {length}});
}

static fx_value *set_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *index = fx_recall_input(back, 1);
    if (!input)
        return op_list_clear(b, back->given[0], index);
    return op_list_get(b, back->given[0], back->node->inputs[input]->dtype, index, fx_recall_shape(back, input));
}

const fx_op fx_op_list_set = {.name = "list_set",
                              .flags = FX_ANY_RANK,
                              .attribute_size = sizeof(bool),
                              .shape = set_shape,
                              .gradient = set_gradient};

fx_value *op_list_set(fx_builder *b, fx_value *list, fx_value *index, fx_value *item, bool grow) {
    fx_expect_list_of(b, list, item->dtype);
    return fx_emit(b, &fx_op_list_set, &grow, FX_LIST, FX_VALUES(list, scalar_index(b, index), item));
}

static fx_status resize_shape(fx_call *call) {
    if (call->node)
        call->node->outputs[0]->items = call->node->inputs[0]->items;
    return length_from_input(call);
}

static fx_value *resize_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *kept = op_list_resize(b, back->given[0], fx_recall_input(back, 1));
    return op_list_resize(b, kept, fx_recall_size(back, 0, 0));
}

const fx_op fx_op_list_resize = {.name = "list_resize", .shape = resize_shape, .gradient = resize_gradient};

fx_value *op_list_resize(fx_builder *b, fx_value *list, fx_value *length) {
    fx_expect_dtype(b, list, FX_LIST);
    return fx_emit(b, &fx_op_list_resize, NULL, FX_LIST, FX_VALUES(list, scalar_index(b, length)));
}

const fx_op fx_op_list_declare = {
    .name = "list_declare", .flags = FX_ANY_RANK, .shape = fx_list_as_input, .gradient = fx_same_gradient};

fx_value *op_list_declare(fx_builder *b, fx_value *list, fx_value *hint) {
    fx_expect_dtype(b, list, FX_LIST);
    return fx_emit(b, &fx_op_list_declare, NULL, FX_LIST, FX_VALUES(list, op_index(b, hint)));
}
