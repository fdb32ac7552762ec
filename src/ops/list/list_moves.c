/* Ops that move many items of a list at once, without copying their elements. */
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/index/ranges.h"
#include "ops/list/primitives.h"

static fx_value *index_vector(fx_builder *b, fx_value *indices) {
    return op_ensure_rank(b, op_index(b, indices), 1);
}

static fx_status split_shape(fx_call *call) {
    fx_shape item = *fx_input_shape(call, 0);
    FX_TRY(fx_require_min_rank(call, 0, 1, "the input"));
    if (call->node) {
        fx_dim total = fx_infer_measure(call, 1, FX_ASPECT_SUM), longest = fx_infer_measure(call, 1, FX_ASPECT_MAX);
        if (item.rank > 0 && !fx_require_equal(call, total, item.dims[0]))
            return fx_reject("lengths that sum to %s do not split %s", FX_DIM(total), FX_SHAPE(&item));
        item.dims[0] = longest == fx_infer_measure(call, 1, FX_ASPECT_MIN) ? longest : FX_DIM_NONE;
        fx_give_items(call, (fx_items){call->inputs[0]->dtype, false, item});
    }
    return fx_set_output(call, 0, &(fx_shape){1, {fx_shape_count(fx_input_shape(call, 1))}});
}

static fx_value *split_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *lengths = fx_recall_input(back, 1), *shape = fx_recall_shape(back, 0);
    fx_value *zeros = op_list_split(b, fx_tape_zeros(back->tape, back->node->inputs[0]), lengths);
    fx_value *items = op_list_add(b, zeros, op_list_resize(b, back->given[0], op_size(b, lengths, 0)));
    fx_value *hint = op_concat(
        b, 0, FX_VALUES(fx_integers(b, 1, &(int64_t){-1}), op_slice_axis(b, shape, 0, fx_integer(b, 1), NULL)));
    return op_list_concat(b, items, back->node->inputs[0]->dtype, hint, NULL)[0];
}

const fx_op fx_op_list_split = {
    .name = "list_split", .flags = FX_ANY_RANK, .shape = split_shape, .gradient = split_gradient};

fx_value *op_list_split(fx_builder *b, fx_value *x, fx_value *lengths) {
    fx_expect_dense(b, x);
    return fx_emit(b, &fx_op_list_split, NULL, FX_LIST, FX_VALUES(x, index_vector(b, lengths)));
}

static fx_status pick_shape(fx_call *call) {
    if (call->node) {
        call->node->outputs[0]->items = call->node->inputs[0]->items;
        fx_require_indices(call, 1, (fx_index_range){0, fx_shape_count(fx_input_shape(call, 0))});
    }
    return fx_set_output(call, 0, fx_input_shape(call, 1));
}

static fx_value *pick_gradient(fx_builder *b, fx_backward *back, int input) {
    return op_list_add_at(b, fx_take_sum(back, 0), fx_recall_input(back, 1), back->given[0]);
}

const fx_op fx_op_list_pick = {.name = "list_pick", .shape = pick_shape, .gradient = pick_gradient};

fx_value *op_list_pick(fx_builder *b, fx_value *list, fx_value *indices) {
    fx_expect_dtype(b, list, FX_LIST);
    return fx_emit(b, &fx_op_list_pick, NULL, FX_LIST, FX_VALUES(list, index_vector(b, indices)));
}

static fx_dim greatest_index(fx_call *call) {
    if (call->node)
        return fx_infer_measure(call, 1, FX_ASPECT_MAX);
    const fx_tensor *indices = fx_read_input(call, 1);
    int64_t greatest = -1;
    for (int64_t i = 0; i < indices->count; i++)
        greatest = fx_max(greatest, fx_tensor_integer(indices, i));
    return fx_dim_of(greatest);
}

static fx_status put_shape(fx_call *call) {
    fx_dim length = fx_input_shape(call, 0)->dims[0];
    fx_dim places = fx_input_shape(call, 1)->dims[0], items = fx_input_shape(call, 2)->dims[0];
    if (!fx_require_equal(call, places, items))
        return fx_reject("it has %s indices for %s items", FX_DIM(places), FX_DIM(items));
    if (*(const bool *)call->attributes)
        length = fx_usual_max(call, length, fx_dim_add(greatest_index(call), 1));
    else if (call->node)
        fx_require_indices(call, 1, (fx_index_range){0, length});
    const fx_items *added = call->node ? call->node->inputs[2]->items : NULL;
    if (added)
        FX_TRY(fx_infer_added_items(call, (fx_items){added->dtype, false, fx_shape_resolve(&added->shape)}));
    return fx_set_output(call, 0, &(fx_shape){1, {length}});
}

static fx_value *put_gradient(fx_builder *b, fx_backward *back, int input) {
    return (input ? op_list_pick : op_list_clear)(b, back->given[0], fx_recall_input(back, 1));
}

const fx_op fx_op_list_put = {
    .name = "list_put", .attribute_size = sizeof(bool), .shape = put_shape, .gradient = put_gradient};

fx_value *op_list_put(fx_builder *b, fx_value *list, fx_value *indices, fx_value *items, bool grow) {
    fx_expect_dtype(b, list, FX_LIST);
    fx_expect_dtype(b, items, FX_LIST);
    if (list->items && items->items && list->items->dtype != items->items->dtype)
        fx_build_fail(b, FX_INVALID_MODEL, "the list holds %s, not %s", fx_dtype_name(list->items->dtype),
                      fx_dtype_name(items->items->dtype));
    return fx_emit(b, &fx_op_list_put, &grow, FX_LIST, FX_VALUES(list, index_vector(b, indices), items));
}

fx_value *op_hint_of(fx_builder *b, fx_shape shape) {
    int64_t hint[FX_MAX_RANK];
    fx_shape own = fx_write_hint(&shape, hint);
    return fx_constant_data(b, FX_INT64, &own, hint);
}

static fx_status hint_shape(fx_call *call) {
    return call->node ? fx_set_output(call, 0, &(fx_shape){FX_UNKNOWN_RANK}) : FX_OK;
}

const fx_op fx_op_list_hint = {
    .name = "list_hint", .flags = FX_DATA_SIZED, .attribute_size = sizeof(bool), .shape = hint_shape};

fx_value *op_list_hint(fx_builder *b, fx_value *list, bool from_items) {
    fx_expect_dtype(b, list, FX_LIST);
    return fx_emit(b, &fx_op_list_hint, &from_items, FX_INT64, FX_VALUES(list));
}
