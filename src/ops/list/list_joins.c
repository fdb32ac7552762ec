/* Ops that make one tensor of the items of a list. */
#include <inttypes.h>

#include "cpu/kernel/copy.h"
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/list.h"
#include "ops/list/list_shapes.h"
#include "tensor/list.h"

static fx_shape stacked(fx_dim length, const fx_shape *item) {
    fx_shape shape = {item->rank < 0 ? FX_UNKNOWN_RANK : 1, {length}};
    fx_shape_extend(&shape, item, 0, item->rank);
    return shape;
}

static fx_status stack_shape(fx_call *call) {
    fx_shape item;
    if (!call->node)
        return FX_OK;
    FX_TRY(fx_known_items(call, 1, &item));
    fx_shape shape = stacked(fx_shape_count(fx_input_shape(call, 0)), &item);
    return fx_set_items_output(call, &shape);
}

/* Writes an item, or that many zero bytes if it is not set. Returns the end of what it wrote. */
static char *copy_item(char *out, const fx_tensor *item, size_t bytes) {
    if (!item->data)
        memset(out, 0, bytes);
    else if (bytes)
        fx_copy_bytes(out, item->data, bytes);
    return out + bytes;
}

static fx_status stack_run(fx_call *call) {
    const fx_list *list = fx_list_of(call->inputs[0]);
    fx_shape item;
    FX_TRY(fx_stated_items(call, 1, &item));
    FX_TRY(fx_complete_from_items(call, false, &item));
    fx_shape shape = stacked(list->length, &item);
    FX_TRY(fx_create_output(call, 0, &shape));
    const size_t bytes = (size_t)fx_shape_count(&item) * fx_element_size(call->outputs[0]);
    char *out = call->outputs[0]->data;
    for (int64_t i = 0; i < list->length; i++)
        out = copy_item(out, &list->items[i], bytes);
    return FX_OK;
}

static fx_value *stack_gradient(fx_builder *b, fx_backward *back, int input) {
    return op_list_unstack(b, back->given[0], fx_integer(b, -1));
}

const fx_op fx_op_list_stack = {"list_stack", FX_ANY_RANK | FX_DATA_SIZED, 0, 0, stack_shape,
                                stack_run,    .gradient = stack_gradient};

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
    if (shape.rank > 0)
        shape.dims[0] = fx_input_count(call, 2) == 0 ? fx_dim_mul(shape.dims[0], lengths.dims[0]) : FX_DIM_NONE;
    FX_TRY(fx_set_items_output(call, &shape));
    return fx_set_output(call, 1, &lengths);
}

/* The size of the first axis, if all the items that are set have the same. */
static int64_t shared_rows(const fx_list *list) {
    int64_t rows = FX_DIM_NONE;
    for (const fx_tensor *item = list->items; item < list->items + list->length; item++) {
        if (item->data && rows != FX_DIM_NONE && rows != item->shape.dims[0])
            return FX_DIM_NONE;
        rows = item->data ? item->shape.dims[0] : rows;
    }
    return rows;
}

/* Fills output 1 with the rows of each item. `stated` is what the list and the hint say of them. */
static fx_status measure_items(fx_call *call, int64_t stated) {
    const fx_list *list = fx_list_of(call->inputs[0]);
    const fx_tensor *given = call->inputs[2];
    const int64_t usual = stated == FX_DIM_NONE ? shared_rows(list) : stated;
    fx_shape hint;
    FX_TRY(fx_read_hint(call, 1, &hint));
    FX_TRY(fx_create_output(call, 1, &(fx_shape){1, {list->length}}));
    int64_t *rows = call->outputs[1]->data;
    for (int64_t i = 0; i < list->length; i++) {
        const fx_tensor *item = &list->items[i];
        rows[i] = item->data ? item->shape.dims[0] : i < given->count ? fx_tensor_integer(given, i) : usual;
        if (rows[i] < 0)
            return fx_reject("item %" PRId64 " is not set, and its length is not known", i);
        if (item->data)
            FX_TRY(fx_list_check_item(&item->shape, &hint));
    }
    return FX_OK;
}

static fx_status concat_run(fx_call *call) {
    const fx_list *list = fx_list_of(call->inputs[0]);
    fx_shape shape;
    FX_TRY(fx_stated_items(call, 1, &shape));
    const int64_t stated_rows = shape.rank > 0 ? shape.dims[0] : FX_DIM_NONE;
    FX_TRY(fx_complete_from_items(call, true, &shape));
    if (shape.rank == 0)
        return fx_reject("scalars cannot be joined");
    FX_TRY(measure_items(call, stated_rows));
    const int64_t *rows = call->outputs[1]->data;
    for (int64_t i = 0; i < list->length; i++)
        shape.dims[0] = fx_dim_add(shape.dims[0], fx_dim_of(rows[i]));
    FX_TRY(fx_create_output(call, 0, &shape));
    const size_t row_bytes = (size_t)fx_shape_product(&shape, 1, shape.rank) * fx_element_size(call->outputs[0]);
    char *out = call->outputs[0]->data;
    for (int64_t i = 0; i < list->length; i++)
        out = copy_item(out, &list->items[i], (size_t)rows[i] * row_bytes);
    return FX_OK;
}

static fx_value *concat_gradient(fx_builder *b, fx_backward *back, int input) {
    return op_list_split(b, back->given[0], fx_recall_output(back, 1));
}

const fx_op fx_op_list_concat = {"list_concat", FX_ANY_RANK | FX_DATA_SIZED, 0, 0, concat_shape,
                                 concat_run,    .gradient = concat_gradient};

fx_value **op_list_concat(fx_builder *b, fx_value *list, fx_dtype dtype, fx_value *hint, fx_value *unset_rows) {
    fx_expect_list_of(b, list, dtype);
    unset_rows = unset_rows ? op_index(b, unset_rows) : fx_integers(b, 0, NULL);
    return fx_emit_many(b, &fx_op_list_concat, NULL, 2, (fx_dtype[]){dtype, FX_INT64},
                        FX_VALUES(list, op_index(b, hint), unset_rows));
}
