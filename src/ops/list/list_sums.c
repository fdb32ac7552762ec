/* Lists as gradients. */
#include "ops/check.h"
#include "ops/control.h"
#include "ops/gradient/backward.h"
#include "ops/layout.h"
#include "ops/list.h"
#include "ops/map.h"
#include "ops/shape.h"
#include "tensor/list.h"

static fx_status zeros_shape(fx_call *call) {
    if (call->node)
        call->node->outputs[0]->items = call->node->inputs[0]->items;
    return fx_shape_as_input(call);
}

static fx_status zeros_run(fx_call *call) {
    const fx_list *list = fx_list_of(call->inputs[0]);
    FX_TRY(fx_list_create(call->outputs[0], &list->declared, list->length, &call->runtime->pool));
    for (int64_t i = 0; i < list->length; i++) {
        fx_tensor *zeros = &fx_list_of(call->outputs[0])->items[i];
        if (!list->items[i].data)
            continue;
        FX_TRY(fx_tensor_create(zeros, list->items[i].dtype, &list->items[i].shape, &call->runtime->pool));
        memset(zeros->data, 0, fx_tensor_bytes(zeros));
    }
    return FX_OK;
}

static fx_value *zeros_gradient(fx_builder *b, fx_backward *back, int input) {
    return NULL;
}

const fx_op fx_op_list_zeros = {"list_zeros", FX_ALLOCATES, 0, 0, zeros_shape, zeros_run, .gradient = zeros_gradient};

fx_value *op_list_zeros(fx_builder *b, fx_value *list) {
    fx_expect_dtype(b, list, FX_LIST);
    return fx_emit(b, &fx_op_list_zeros, NULL, FX_LIST, FX_VALUES(list));
}

static fx_status clear_run(fx_call *call) {
    fx_tensor *out = call->outputs[0];
    FX_TRY(fx_list_revise(out, call->inputs[0], fx_owns_input(call, 0), out->count, &call->runtime->pool));
    for (int64_t i = 0; i < call->inputs[1]->count; i++) {
        int64_t index = fx_tensor_integer(call->inputs[1], i);
        FX_TRY(fx_list_check_index(fx_list_of(out), index));
        fx_tensor_release(&fx_list_of(out)->items[index], &call->runtime->pool);
    }
    return FX_OK;
}

static fx_value *clear_gradient(fx_builder *b, fx_backward *back, int input) {
    return op_list_clear(b, back->given[0], fx_recall_input(back, 1));
}

const fx_op fx_op_list_clear = {"list_clear", FX_ALLOCATES, 0, 0, zeros_shape, clear_run, .gradient = clear_gradient};

fx_value *op_list_clear(fx_builder *b, fx_value *list, fx_value *indices) {
    return fx_emit(b, &fx_op_list_clear, NULL, FX_LIST, FX_VALUES(list, indices));
}

static fx_status set_places_shape(fx_call *call) {
    if (!call->node)
        return FX_OK;
    fx_dim count = fx_data_size(call, 0, 0, "count", 0, fx_shape_count(fx_input_shape(call, 0)));
    return fx_set_output(call, 0, &(fx_shape){1, {count}});
}

static fx_status set_places_run(fx_call *call) {
    const fx_list *list = fx_list_of(call->inputs[0]);
    int64_t count = 0;
    for (int64_t i = 0; i < list->length; i++)
        count += list->items[i].data != NULL;
    FX_TRY(fx_create_output(call, 0, &(fx_shape){1, {count}}));
    int64_t *places = call->outputs[0]->data;
    for (int64_t i = 0; i < list->length; i++)
        if (list->items[i].data)
            *places++ = i;
    return FX_OK;
}

/* The indices of the items that are set. */
const fx_op fx_op_list_places = {"list_places", FX_DATA_SIZED, 0, 0, set_places_shape, set_places_run};

typedef struct {
    fx_value *added, *places;
    fx_value *indices; /* where each item goes, or NULL for its own place */
} addition;

enum { POSITION, SUMS, CARRIED };

static fx_value *has_more(fx_builder *b, fx_value **carried, void *context) {
    return op_less(b, carried[POSITION], op_size(b, ((const addition *)context)->places, 0));
}

/* The item that is added tells the shape of the zeros that stand for one that is not set. */
fx_value *op_list_add_item(fx_builder *b, fx_value *list, fx_value *index, fx_value *item) {
    fx_value *before = op_list_get(b, list, item->dtype, index, op_shape(b, item, FX_INT64));
    return op_list_set(b, list, index, op_add(b, before, item), false);
}

static fx_value **add_item(fx_builder *b, fx_value **carried, void *context) {
    const addition *sum = context;
    fx_value **next = FX_NEW(b->arena, fx_value *, CARRIED), *place = op_take(b, sum->places, 0, carried[POSITION]);
    fx_value *item = op_list_get(b, sum->added, sum->added->items->dtype, place, fx_integer(b, -1));
    next[POSITION] = op_add(b, carried[POSITION], fx_integer(b, 1));
    next[SUMS] = op_list_add_item(b, carried[SUMS], sum->indices ? op_take(b, sum->indices, 0, place) : place, item);
    return next;
}

static fx_value *add_items(fx_builder *b, fx_value *list, addition sum) {
    return op_while(b, FX_VALUES(fx_integer(b, 0), list), &(fx_loop_parts){has_more, add_item, &sum})[SUMS];
}

fx_value *op_list_add_at(fx_builder *b, fx_value *list, fx_value *indices, fx_value *other) {
    return add_items(b, list,
                     (addition){other, fx_emit(b, &fx_op_list_places, NULL, FX_INT64, FX_VALUES(other)), indices});
}

fx_value *op_list_add(fx_builder *b, fx_value *list, fx_value *other) {
    if (!other->items)
        fx_refuse_dtype(b, other->dtype);
    fx_value *length = op_size(b, list, 0), *other_length = op_size(b, other, 0);
    fx_value *places = fx_emit(b, &fx_op_list_places, NULL, FX_INT64, FX_VALUES(other));
    addition sum = {other, op_checked(b, places, op_equal(b, length, other_length),
                                      "the lists must be equally long, but the first has the length", length)};
    return add_items(b, list, sum);
}
