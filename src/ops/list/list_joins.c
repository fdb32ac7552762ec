/* Ops that make one tensor of the items of a list. */
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/list/primitives.h"

static fx_status stack_shape(fx_call *call) {
    fx_shape item;
    if (!call->node)
        return FX_OK;
    FX_TRY(fx_known_items(call, 1, &item));
    fx_require_shape_or_item(call, 1, 0);
    fx_require_alike_items(call, &item, 0);
    fx_shape shape = fx_stacked_shape(fx_shape_count(fx_input_shape(call, 0)), &item);
    return fx_set_items_output(call, &shape);
}

static fx_value *stack_gradient(fx_builder *b, fx_backward *back, int input) {
    return op_list_unstack(b, back->given[0], fx_integer(b, -1));
}

const fx_op fx_op_list_stack = {
    .name = "list_stack", .flags = FX_ANY_RANK | FX_DATA_SIZED, .shape = stack_shape, .gradient = stack_gradient};

fx_value *op_list_stack(fx_builder *b, fx_value *list, fx_dtype dtype, fx_value *hint) {
    fx_expect_list_of(b, list, dtype);
    return fx_emit(b, &fx_op_list_stack, NULL, dtype, FX_VALUES(list, op_index(b, hint)));
}

static fx_status concat_shape(fx_call *call) {
    fx_shape shape, lengths = {1, {fx_shape_count(fx_input_shape(call, 0))}};
    if (!call->node)
        return FX_OK;
    FX_TRY(fx_known_items(call, 1, &shape));
    if (shape.rank == 0)
        return fx_reject("scalars cannot be joined");
    fx_require_shape_or_item(call, 1, 1);
    fx_require_alike_items(call, &shape, 1);
    if (shape.rank > 0)
        shape.dims[0] = fx_input_count(call, 2) == 0 ? fx_dim_mul(shape.dims[0], lengths.dims[0]) : FX_DIM_NONE;
    FX_TRY(fx_set_items_output(call, &shape));
    return fx_set_output(call, 1, &lengths);
}

static fx_value *concat_gradient(fx_builder *b, fx_backward *back, int input) {
    return op_list_split(b, back->given[0], fx_recall_output(back, 1));
}

const fx_op fx_op_list_concat = {
    .name = "list_concat", .flags = FX_ANY_RANK | FX_DATA_SIZED, .shape = concat_shape, .gradient = concat_gradient};

fx_value **op_list_concat(fx_builder *b, fx_value *list, fx_dtype dtype, fx_value *hint, fx_value *unset_rows) {
    fx_expect_list_of(b, list, dtype);
    unset_rows = unset_rows ? op_index(b, unset_rows) : fx_integers(b, 0, NULL);
    return fx_emit_many(b, &fx_op_list_concat, NULL, 2, (fx_dtype[]){dtype, FX_INT64},
                        FX_VALUES(list, op_index(b, hint), unset_rows));
}
