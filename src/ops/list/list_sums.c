/* Lists as gradients. */
#include "ops/check.h"
#include "ops/control.h"
#include "ops/gradient/backward.h"
#include "ops/list/primitives.h"

static fx_value *zeros_gradient(fx_builder *b, fx_backward *back, int input) {
    return NULL;
}

const fx_op fx_op_list_zeros = {.name = "list_zeros", .shape = fx_list_as_input, .gradient = zeros_gradient};

fx_value *op_list_zeros(fx_builder *b, fx_value *list) {
    fx_expect_dtype(b, list, FX_LIST);
    return fx_emit(b, &fx_op_list_zeros, NULL, FX_LIST, FX_VALUES(list));
}

static fx_value *clear_gradient(fx_builder *b, fx_backward *back, int input) {
    return op_list_clear(b, back->given[0], fx_recall_input(back, 1));
}

const fx_op fx_op_list_clear = {.name = "list_clear", .shape = fx_list_as_input, .gradient = clear_gradient};

fx_value *op_list_clear(fx_builder *b, fx_value *list, fx_value *indices) {
    return fx_emit(b, &fx_op_list_clear, NULL, FX_LIST, FX_VALUES(list, indices));
}

static fx_status set_places_shape(fx_call *call) {
    if (!call->node)
        return FX_OK;
    fx_dim count = fx_data_size(call, 0, 0, "count", 0, fx_shape_count(fx_input_shape(call, 0)));
    return fx_set_output(call, 0, &(fx_shape){1, {count}});
}

/* The indices of the items that are set. */
const fx_op fx_op_list_places = {.name = "list_places", .flags = FX_DATA_SIZED, .shape = set_places_shape};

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
