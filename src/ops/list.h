/* Lists of tensors. A `hint` is what the caller knows of the items' shape: a vector with -1 for an unknown size, or the
 * scalar -1. An item that was never set reads as zeros, of the shape that the list and the hint tell, or else
 * of the one that the other items share. */
#pragma once

#include "graph/builder.h"

fx_value *op_list_new(fx_builder *b, fx_dtype dtype, fx_value *hint, fx_value *length);
fx_value *op_list_unstack(fx_builder *b, fx_value *x, fx_value *hint);
fx_value *op_list_get(fx_builder *b, fx_value *list, fx_dtype dtype, fx_value *index, fx_value *hint);

/* The same, but an item that is not set never takes its shape from the others. */
fx_value *op_list_get_alone(fx_builder *b, fx_value *list, fx_dtype dtype, fx_value *index, fx_value *hint);

/* With `grow`, an index past the end makes the list longer. */
fx_value *op_list_set(fx_builder *b, fx_value *list, fx_value *index, fx_value *item, bool grow);
fx_value *op_list_resize(fx_builder *b, fx_value *list, fx_value *length);
fx_value *op_list_stack(fx_builder *b, fx_value *list, fx_dtype dtype, fx_value *hint);

/* Two outputs: the items joined along their first axis, and the size of that axis in each, as int64.
 * `unset_rows` may be NULL, or gives that size for each of the first items, should it not be set. */
fx_value **op_list_concat(fx_builder *b, fx_value *list, fx_dtype dtype, fx_value *hint, fx_value *unset_rows);

/* A list of the pieces of x's first axis that have these lengths. */
fx_value *op_list_split(fx_builder *b, fx_value *x, fx_value *lengths);

/* A list of the items at a vector of indices. */
fx_value *op_list_pick(fx_builder *b, fx_value *list, fx_value *indices);

/* Sets the items at a vector of indices to those of another list. */
fx_value *op_list_put(fx_builder *b, fx_value *list, fx_value *indices, fx_value *items, bool grow);

/* The list, as if it had been made with this hint as well as its own. */
fx_value *op_list_declare(fx_builder *b, fx_value *list, fx_value *hint);

/* The hint that the list was made with, as int64. With `from_items`, the shape of the first item that is set, if any
 * is. */
fx_value *op_list_hint(fx_builder *b, fx_value *list, bool from_items);

/* A shape as a hint. */
fx_value *op_hint_of(fx_builder *b, fx_shape shape);

/* For gradients: zeros for each item that is set, and the sums of the items of two lists. One that is not set adds
 * nothing. */
fx_value *op_list_zeros(fx_builder *b, fx_value *list);
fx_value *op_list_add(fx_builder *b, fx_value *list, fx_value *other);

/* Add to the item at an index, and to those at a vector of indices. */
fx_value *op_list_add_item(fx_builder *b, fx_value *list, fx_value *index, fx_value *item);
fx_value *op_list_add_at(fx_builder *b, fx_value *list, fx_value *indices, fx_value *other);

/* The list, with the items at an index or a vector of them no longer set. */
fx_value *op_list_clear(fx_builder *b, fx_value *list, fx_value *indices);
