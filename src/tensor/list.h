/* Tensor lists. A list is a tensor of dtype FX_LIST and shape [length], whose buffer holds an fx_list.
 * Like any tensor it is changed in place only by the holder of its one reference. */
#pragma once

#include "tensor/tensor.h"

typedef struct fx_list {
    fx_shape declared; /* what every item must fit; FX_DIM_NONE fits any size */
    int64_t length, capacity;
    fx_tensor items[]; /* one that was never set has a NULL data pointer */
} fx_list;

static inline fx_list *fx_list_of(const fx_tensor *tensor) {
    return tensor->data;
}

/* Makes a tensor that has no buffer a list of unset items. */
fx_status fx_list_create(fx_tensor *tensor, const fx_shape *declared, int64_t length, fx_pool *pool);

/* Makes a tensor that has no buffer a list that may be changed: the source's items, cut or padded to a length.
 * With `take`, the source's holder is done with it, so its buffer can be reused. */
fx_status fx_list_revise(fx_tensor *tensor, const fx_tensor *source, bool take, int64_t length, fx_pool *pool);

void fx_list_set(fx_list *list, int64_t index, const fx_tensor *item, fx_pool *pool);

fx_status fx_list_check_index(const fx_list *list, int64_t index);
fx_status fx_list_check_item(const fx_shape *item, const fx_shape *declared);
