/* Ops that move elements by their position alone. Axes may count from the end. */
#pragma once

#include "ops/reduce.h"

/* Python's slicing, one entry for each element of begin, end and strides. Each mask has a bit for each entry. */
typedef struct fx_slice_masks {
    int64_t whole_begin, whole_end, ellipsis, new_axis, shrink;
} fx_slice_masks;

fx_value *op_strided_slice(fx_builder *b, fx_value *x, fx_value *begin, fx_value *end, fx_value *strides,
                           fx_slice_masks masks);

/* x, with that slice of it replaced by a value that broadcasts to the slice. It works in place where it can. */
fx_value *op_strided_update(fx_builder *b, fx_value *x, fx_value *begin, fx_value *end, fx_value *strides,
                            fx_slice_masks masks, fx_value *value);

/* x[begin:end] and x[index] along one axis. begin and end are scalars, or NULL for the axis's own. */
fx_value *op_slice_axis(fx_builder *b, fx_value *x, int64_t axis, fx_value *begin, fx_value *end);
fx_value *op_take(fx_builder *b, fx_value *x, int64_t axis, fx_value *index);

/* A box that must lie inside x. A size of -1 reaches the end. */
fx_value *op_box(fx_builder *b, fx_value *x, fx_value *begin, fx_value *size);

/* `count` parts. sizes is a vector, in which one may be -1; or NULL for equal parts. */
fx_value **op_split(fx_builder *b, fx_value *x, int64_t axis, int count, fx_value *sizes);
fx_value **op_unstack(fx_builder *b, fx_value *x, int64_t axis, int count);

fx_value *op_concat(fx_builder *b, int64_t axis, int count, fx_value *const *parts);
fx_value *op_stack(fx_builder *b, int64_t axis, int count, fx_value *const *parts);

/* Axis i of the result is axis order.at[i] of x. */
fx_value *op_transpose(fx_builder *b, fx_value *x, fx_axes order);

/* The same, by a vector. */
fx_value *op_permute(fx_builder *b, fx_value *x, fx_value *order);

/* The same bytes as another dtype. */
fx_value *op_bitcast(fx_builder *b, fx_value *x, fx_dtype dtype);

/* A shape as broadcasting extends it to a rank, if that is greater than its own. */
fx_value *op_with_leading_ones(fx_builder *b, fx_value *shape, fx_value *rank);

fx_value *op_broadcast(fx_builder *b, fx_value *x, fx_value *shape);
fx_value *op_tile(fx_builder *b, fx_value *x, fx_value *multiples);

/* A tensor of x's shape and dtype that holds one number. */
fx_value *op_filled_like(fx_builder *b, fx_value *x, double value);

typedef enum fx_pad_mode { FX_PAD_CONSTANT, FX_PAD_REFLECT, FX_PAD_SYMMETRIC } fx_pad_mode;

/* paddings is [rank, 2]. fill is a scalar, or NULL for zero. */
fx_value *op_pad(fx_builder *b, fx_value *x, fx_value *paddings, fx_pad_mode mode, fx_value *fill);

/* Moves between the spatial axes after the first, and the first or the last axis. paddings and crops are [count, 2]. */
fx_value *op_space_to_batch(fx_builder *b, fx_value *x, int count, const int64_t *block, fx_value *paddings);
fx_value *op_batch_to_space(fx_builder *b, fx_value *x, int count, const int64_t *block, fx_value *crops);
fx_value *op_space_to_depth(fx_builder *b, fx_value *x, int64_t block);
fx_value *op_depth_to_space(fx_builder *b, fx_value *x, int64_t block);

/* Between [images, channels, ...] and [images, ..., channels]. */
fx_value *op_channels_last(fx_builder *b, fx_value *x);
fx_value *op_channels_first(fx_builder *b, fx_value *x);
