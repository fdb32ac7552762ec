/* Reading shapes, checking them, and changing them without moving data. Sizes are values, of int32 or int64. */
#pragma once

#include "ops/reduce.h"

fx_value *op_shape(fx_builder *b, fx_value *x, fx_dtype dtype);
fx_value *op_rank(fx_builder *b, fx_value *x);

/* The product of the sizes of some axes, as a scalar. */
fx_value *op_count(fx_builder *b, fx_value *x, fx_axes axes, fx_dtype dtype);

static inline fx_value *op_size(fx_builder *b, fx_value *x, int64_t axis) {
    return op_count(b, x, fx_one_axis(axis), FX_INT64);
}

/* The new shape is the parts in a row, each a scalar or a vector. One size may be -1, for what is left. */
fx_value *op_reshape(fx_builder *b, fx_value *x, int count, fx_value *const *parts);
fx_value *op_flatten(fx_builder *b, fx_value *x);
fx_value *op_expand_dims(fx_builder *b, fx_value *x, int64_t axis);

/* With FX_EVERY_AXIS, drops each axis whose size is 1. */
fx_value *op_squeeze(fx_builder *b, fx_value *x, fx_axes axes);

/* Each returns x once it is checked, and adds no node where the check is proved. FX_DIM_NONE fits any size. */
fx_value *op_ensure_shape(fx_builder *b, fx_value *x, const fx_shape *shape);
fx_value *op_ensure_rank(fx_builder *b, fx_value *x, int rank);
fx_value *op_ensure_size(fx_builder *b, fx_value *x, int64_t axis, fx_value *size);
fx_value *op_ensure_same_shape(fx_builder *b, fx_value *x, fx_value *other);

/* op_ensure_size, whose failure calls x `name` and says what the size is to match. Both must outlive the graph. */
fx_value *op_ensure_match(fx_builder *b, fx_value *x, const char *name, int64_t axis, fx_value *size,
                          const char *other);

/* The rule of an op that gives a scalar. */
fx_status fx_scalar_shape(fx_call *call);

/* The element hook of an op that passes its first input on, and the measure hook of one that may rearrange it. */
fx_dim fx_element_of_input(fx_call *call, int output, int64_t index);
fx_dim fx_measure_of_input(fx_builder *b, fx_value *output, fx_aspect measure);
