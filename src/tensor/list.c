#include "tensor/list.h"

#include <inttypes.h>
#include <string.h>

static void release_items(fx_buffer *buffer, fx_pool *pool) {
    fx_list *list = (fx_list *)buffer->data;
    for (int64_t i = 0; i < list->length; i++)
        fx_tensor_release(&list->items[i], pool);
}

static fx_status allocate(fx_tensor *tensor, const fx_shape *declared, int64_t capacity, fx_pool *pool) {
    tensor->buffer = fx_buffer_new(pool, sizeof(fx_list) + (size_t)capacity * sizeof(fx_tensor));
    if (!tensor->buffer)
        return fx_out_of_memory();
    tensor->buffer->finalize = release_items;
    tensor->data = tensor->buffer->data;
    *fx_list_of(tensor) = (fx_list){*declared, 0, capacity};
    return FX_OK;
}

static void set_length(fx_list *list, int64_t length, fx_pool *pool) {
    for (int64_t i = length; i < list->length; i++)
        fx_tensor_release(&list->items[i], pool);
    if (length > list->length)
        memset(&list->items[list->length], 0, (size_t)(length - list->length) * sizeof(fx_tensor));
    list->length = length;
}

fx_status fx_list_create(fx_tensor *tensor, const fx_shape *declared, int64_t length, fx_pool *pool) {
    FX_TRY(fx_tensor_set_shape(tensor, &(fx_shape){1, {length}}));
    FX_TRY(allocate(tensor, declared, length, pool));
    set_length(fx_list_of(tensor), length, pool);
    return FX_OK;
}

fx_status fx_list_revise(fx_tensor *tensor, const fx_tensor *source, bool take, int64_t length, fx_pool *pool) {
    const fx_list *old = fx_list_of(source);
    FX_TRY(fx_tensor_set_shape(tensor, &(fx_shape){1, {length}}));
    if (take && fx_buffer_is_unique(source->buffer) && length <= old->capacity) {
        fx_tensor_view(tensor, source, 0);
    } else {
        FX_TRY(allocate(tensor, &old->declared, length > old->length ? fx_max(length, 2 * old->length) : length, pool));
        fx_list *list = fx_list_of(tensor);
        list->length = fx_min(length, old->length);
        for (int64_t i = 0; i < list->length; i++) {
            list->items[i] = old->items[i];
            fx_buffer_retain(list->items[i].buffer);
        }
    }
    set_length(fx_list_of(tensor), length, pool);
    return FX_OK;
}

void fx_list_set(fx_list *list, int64_t index, const fx_tensor *item, fx_pool *pool) {
    fx_tensor_release(&list->items[index], pool);
    fx_tensor_share(&list->items[index], item);
}

fx_status fx_list_check_index(const fx_list *list, int64_t index) {
    if (index < 0 || index >= list->length)
        return fx_reject("index %" PRId64 " is out of range for a list of %" PRId64, index, list->length);
    return FX_OK;
}

fx_status fx_list_check_item(const fx_shape *item, const fx_shape *declared) {
    if (!fx_shape_fits(item, declared))
        return fx_reject("an item of %s does not fit a list of %s", FX_SHAPE(item), FX_SHAPE(declared));
    return FX_OK;
}
