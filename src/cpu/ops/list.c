#include <inttypes.h>

#include "cpu/kernel/copy.h"
#include "graph/backend.h"
#include "ops/list/primitives.h"
#include "tensor/list.h"

/* What the list and the hint say of the items' shape. */
static fx_status stated_items(fx_call *call, int hint_input, fx_shape *shape) {
    const fx_list *list = fx_list_of(call->inputs[0]);
    FX_TRY(fx_read_hint(call, hint_input, shape));
    if (!fx_complete_shape(shape, &list->declared))
        return fx_reject("the list holds items of %s, not %s", FX_SHAPE(&list->declared), FX_SHAPE(shape));
    return FX_OK;
}

/* Completes a stated shape with that of the items, which must agree. With `ragged`, but for their first axis. */
static fx_status complete_from_items(fx_call *call, bool ragged, fx_shape *shape) {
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

static fx_status new_run(fx_call *call) {
    return fx_list_create(call->outputs[0], call->plan, call->outputs[0]->count, &call->runtime->pool);
}

static fx_status unstack_run(fx_call *call) {
    const fx_tensor *input = call->inputs[0];
    FX_TRY(new_run(call));
    fx_list *list = fx_list_of(call->outputs[0]);
    fx_tensor item = {.dtype = input->dtype, .shape = fx_unstacked_shape(&input->shape)};
    item.count = fx_shape_count(&item.shape);
    for (int64_t i = 0; i < list->length; i++) {
        list->items[i] = item;
        fx_tensor_view(&list->items[i], input, i * item.count);
    }
    return FX_OK;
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
    FX_TRY(stated_items(call, 2, &shape));
    if (!list->items[index].data && !fx_shape_is_fixed(&shape) &&
        *(const fx_unset_shape *)call->attributes == FX_STATED)
        return fx_reject("item %" PRId64 " is not set, and its shape is known only as %s", index, FX_SHAPE(&shape));
    if (list->items[index].data || !fx_shape_is_fixed(&shape))
        FX_TRY(complete_from_items(call, false, &shape));
    FX_TRY(fx_create_output(call, 0, &shape));
    memset(out->data, 0, fx_tensor_bytes(out));
    return FX_OK;
}

/* Ops that change a list start with this too, which takes over the input's buffer where nothing else reads it. */
static fx_status resize_run(fx_call *call) {
    return fx_list_revise(call->outputs[0], call->inputs[0], fx_owns_input(call, 0), call->outputs[0]->count,
                          &call->runtime->pool);
}

static fx_status set_run(fx_call *call) {
    fx_tensor *out = call->outputs[0];
    int64_t index = fx_tensor_integer(call->inputs[1], 0);
    FX_TRY(resize_run(call));
    FX_TRY(fx_list_check_index(fx_list_of(out), index));
    FX_TRY(fx_list_check_item(fx_input_shape(call, 2), &fx_list_of(out)->declared));
    fx_list_set(fx_list_of(out), index, call->inputs[2], &call->runtime->pool);
    return FX_OK;
}

static fx_status declare_run(fx_call *call) {
    fx_shape shape;
    FX_TRY(stated_items(call, 1, &shape));
    FX_TRY(resize_run(call));
    fx_list_of(call->outputs[0])->declared = shape;
    return FX_OK;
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
    FX_TRY(stated_items(call, 1, &item));
    FX_TRY(complete_from_items(call, false, &item));
    fx_shape shape = fx_stacked_shape(list->length, &item);
    FX_TRY(fx_create_output(call, 0, &shape));
    const size_t bytes = (size_t)fx_shape_count(&item) * fx_element_size(call->outputs[0]);
    char *out = call->outputs[0]->data;
    for (int64_t i = 0; i < list->length; i++)
        out = copy_item(out, &list->items[i], bytes);
    return FX_OK;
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
    FX_TRY(stated_items(call, 1, &shape));
    const int64_t stated_rows = shape.rank > 0 ? shape.dims[0] : FX_DIM_NONE;
    FX_TRY(complete_from_items(call, true, &shape));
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

static fx_status split_run(fx_call *call) {
    const fx_tensor *x = call->inputs[0], *lengths = call->inputs[1];
    fx_tensor item = {.dtype = x->dtype, .shape = x->shape};
    FX_TRY(fx_list_create(call->outputs[0], &(fx_shape){FX_UNKNOWN_RANK}, lengths->count, &call->runtime->pool));
    fx_list *list = fx_list_of(call->outputs[0]);
    int64_t rows = x->shape.dims[0], width = rows ? x->count / rows : 0, at = 0;
    for (int64_t i = 0; i < list->length; i++) {
        int64_t length = item.shape.dims[0] = fx_tensor_integer(lengths, i);
        if (length < 0 || length > rows - at)
            return fx_reject("lengths[%" PRId64 "] = %" PRId64 " does not fit the %" PRId64 " rows that are left", i,
                             length, rows - at);
        item.count = length * width;
        list->items[i] = item;
        fx_tensor_view(&list->items[i], x, at * width);
        at += length;
    }
    return at == rows ? FX_OK : fx_reject("lengths that sum to %" PRId64 " do not split %s", at, FX_SHAPE(&x->shape));
}

static fx_status pick_run(fx_call *call) {
    const fx_list *list = fx_list_of(call->inputs[0]);
    const fx_tensor *indices = call->inputs[1];
    FX_TRY(fx_list_create(call->outputs[0], &list->declared, indices->count, &call->runtime->pool));
    for (int64_t i = 0; i < indices->count; i++) {
        int64_t index = fx_tensor_integer(indices, i);
        FX_TRY(fx_list_check_index(list, index));
        if (list->items[index].data)
            fx_list_set(fx_list_of(call->outputs[0]), i, &list->items[index], &call->runtime->pool);
    }
    return FX_OK;
}

static fx_status put_run(fx_call *call) {
    fx_tensor *out = call->outputs[0];
    FX_TRY(resize_run(call));
    fx_list *list = fx_list_of(out);
    const fx_list *added = fx_list_of(call->inputs[2]);
    for (int64_t i = 0; i < added->length; i++) {
        int64_t index = fx_tensor_integer(call->inputs[1], i);
        FX_TRY(fx_list_check_index(list, index));
        if (!added->items[i].data)
            continue;
        FX_TRY(fx_list_check_item(&added->items[i].shape, &list->declared));
        fx_list_set(list, index, &added->items[i], &call->runtime->pool);
    }
    return FX_OK;
}

static fx_status hint_run(fx_call *call) {
    int64_t hint[FX_MAX_RANK];
    const fx_list *list = fx_list_of(call->inputs[0]);
    int64_t first = *(const bool *)call->attributes ? 0 : list->length;
    while (first < list->length && !list->items[first].data)
        first++;
    fx_shape own = fx_write_hint(first < list->length ? &list->items[first].shape : &list->declared, hint);
    FX_TRY(fx_create_output(call, 0, &own));
    memcpy(call->outputs[0]->data, hint, fx_tensor_bytes(call->outputs[0]));
    return FX_OK;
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

static fx_status clear_run(fx_call *call) {
    fx_tensor *out = call->outputs[0];
    FX_TRY(resize_run(call));
    for (int64_t i = 0; i < call->inputs[1]->count; i++) {
        int64_t index = fx_tensor_integer(call->inputs[1], i);
        FX_TRY(fx_list_check_index(fx_list_of(out), index));
        fx_tensor_release(&fx_list_of(out)->items[index], &call->runtime->pool);
    }
    return FX_OK;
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

const fx_kernel fx_cpu_list_kernels[] = {{&fx_op_list_new, new_run, .allocates = true},
                                         {&fx_op_list_unstack, unstack_run, .allocates = true},
                                         {&fx_op_list_get, get_run},
                                         {&fx_op_list_set, set_run, .allocates = true},
                                         {&fx_op_list_resize, resize_run, .allocates = true},
                                         {&fx_op_list_declare, declare_run, .allocates = true},
                                         {&fx_op_list_stack, stack_run},
                                         {&fx_op_list_concat, concat_run},
                                         {&fx_op_list_split, split_run, .allocates = true},
                                         {&fx_op_list_pick, pick_run, .allocates = true},
                                         {&fx_op_list_put, put_run, .allocates = true},
                                         {&fx_op_list_hint, hint_run},
                                         {&fx_op_list_zeros, zeros_run, .allocates = true},
                                         {&fx_op_list_clear, clear_run, .allocates = true},
                                         {&fx_op_list_places, set_places_run},
                                         {0}};
